// Stands in for system calls, so that each run sees the same disk and time, and none waits. The
// disk is small, so that a senseless record cannot reserve much of the real one.
#include "base/clock.h"

#include <glib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define DISK_BYTES (4 * MIB)
#define DISK_BLOCK_BYTES (4 * KIB)

int fsync(int fd G_GNUC_UNUSED)
{
    return 0;
}

int fdatasync(int fildes G_GNUC_UNUSED)
{
    return 0;
}

int syncfs(int fd G_GNUC_UNUSED)
{
    return 0;
}

int fstatvfs(int fildes G_GNUC_UNUSED, struct statvfs *buf)
{
    *buf = (struct statvfs){.f_frsize = DISK_BLOCK_BYTES,
                            .f_blocks = DISK_BYTES / DISK_BLOCK_BYTES,
                            .f_bavail = DISK_BYTES / DISK_BLOCK_BYTES / 2};
    return 0;
}

// A journal segment records its own inode and birth.
int statx(int dirfd G_GNUC_UNUSED, const char *path G_GNUC_UNUSED, int flags G_GNUC_UNUSED,
          unsigned mask, struct statx *buf)
{
    *buf = (struct statx){.stx_mask = mask, .stx_ino = 1, .stx_btime.tv_sec = 1};
    return 0;
}

Nanos clock_steady(void)
{
    return 0;
}
