#include "base/process.h"

#include "base/log.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#define HELPER_USAGE 1
#define HELPER_FAILURE 32

void process_begin(void)
{
    // Otherwise a brick's file could get the number, and be written to as the log.
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
        if (fcntl(standard, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != standard)
            exit(EXIT_FAILURE);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    // While it is ignored, no child's exit status can be read.
    signal(SIGCHLD, SIG_DFL);
}

void process_prepare(void)
{
    log_begin_daemon();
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

bool kernel_is_at_least(const char *release)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, release) >= 0;
}

bool process_is_called(const char *prefix)
{
    return g_str_has_prefix(program_invocation_short_name, prefix);
}

int helper_exit_status(int status)
{
    if (status == EXIT_SUCCESS)
        return status;
    return status == EXIT_USAGE ? HELPER_USAGE : HELPER_FAILURE;
}
