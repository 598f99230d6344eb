#include "ctl/utab.h"

#include <libmount.h>
#include <unistd.h>

// With no `mount`, it removes the line of `mount_point`.
static void update_table(const char *mount_point, struct libmnt_fs *mount)
{
    struct libmnt_update *update = geteuid() == 0 ? mnt_new_update() : NULL;
    if (update && mnt_update_set_fs(update, 0, mount ? NULL : mount_point, mount) == 0)
        mnt_update_table(update, NULL);
    mnt_free_update(update);
}

void utab_add(const char *source, const char *mount_point, bool is_remote)
{
    utab_remove(mount_point); // a daemon that is killed leaves its line
    struct libmnt_fs *mount = mnt_new_fs();
    mnt_fs_set_source(mount, source);
    mnt_fs_set_target(mount, mount_point);
    mnt_fs_set_fstype(mount, "fuse.mwfs");
    mnt_fs_set_options(mount, is_remote ? "x-mwfs,_netdev" : "x-mwfs");
    update_table(mount_point, mount);
    mnt_unref_fs(mount);
}

void utab_remove(const char *mount_point)
{
    update_table(mount_point, NULL);
}
