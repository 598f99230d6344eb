#include "ctl/likeness.h"

#include "rescue/gluster.h"

#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#define SAMPLE_FILES 1000

bool is_mostly_a_copy(const char *directory, const char *mount_point)
{
    FTS *walk = fts_open((char *[]){(char *)directory, NULL},
                         FTS_COMFOLLOW | FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, NULL);
    if (!walk)
        return false;
    unsigned files = 0;
    unsigned alike = 0;
    for (FTSENT *entry; files < SAMPLE_FILES && (entry = fts_read(walk));) {
        if (entry->fts_level == 1 && gluster_owns_name(entry->fts_name))
            fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info != FTS_F)
            continue;
        g_autofree char *twin = g_strconcat(mount_point, entry->fts_path + strlen(directory), NULL);
        struct stat status;
        files++;
        alike += lstat(twin, &status) == 0 && status.st_size == entry->fts_statp->st_size;
    }
    fts_close(walk);
    return alike > files / 2;
}
