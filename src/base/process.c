#include "base/process.h"

#include "base/units.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

void process_prepare(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    // Blocks come and go at the speed of the writer; giving each back costs a page fault a page.
    mallopt(M_MMAP_THRESHOLD, 8 * MIB);
    mallopt(M_TRIM_THRESHOLD, 32 * MIB);
}
