#include "mount/mount_point.h"

#include "base/path.h"
#include "ctl/address.h"
#include "ctl/mount_table.h"
#include "net/address.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool check_directory(const char *path, GError **error)
{
    g_autoptr(MountEntry) mounted = mount_table_find(0, path);
    g_autofree char *quoted = strpbrk(path, " \t'\"$&;()*?") ? g_shell_quote(path) : g_strdup(path);
    if (mounted)
        return fail(error, EBUSY,
                    "%s is a mwfs mount already, of %s; unmount it first with `fusermount3 -u %s`",
                    path, mounted->source, quoted);
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(error, "cannot use the mount point %s", path);
    if (!S_ISDIR(status.st_mode))
        return fail(error, ENOTDIR, "the mount point %s is not a directory; name one that is",
                    path);
    if (g_str_equal(path, "/"))
        return fail(error, EINVAL, "the mount point cannot be /; name another directory");
    if (geteuid() != 0 && access(path, W_OK) != 0)
        return fail(error, EACCES, "you may not write to the mount point %s; use one that you own",
                    path);
    return true;
}

static bool can_be_made(const char *directory)
{
    g_autofree char *parent = g_path_get_dirname(directory);
    return faccessat(AT_FDCWD, directory, W_OK, AT_EACCESS) == 0 ||
           faccessat(AT_FDCWD, parent, W_OK, AT_EACCESS) == 0;
}

// The daemon would wait for its own answer.
static bool check_control_directories(const char *path, GError **error)
{
    g_auto(GStrv) directories = control_directories(geteuid());
    for (char **directory = directories; *directory; directory++) {
        if (path_is_within(*directory, path))
            return fail(error, EINVAL,
                        "a mount at %s would cover %s, which is for its control socket; name "
                        "another directory",
                        path, *directory);
        if (can_be_made(*directory))
            break;
    }
    return true;
}

static bool check_device(GError **error)
{
    if (faccessat(AT_FDCWD, "/dev/fuse", R_OK | W_OK, AT_EACCESS) == 0)
        return true;
    return fail(error, errno, "cannot open /dev/fuse (%s); %s", g_strerror(errno),
                errno == ENOENT ? "run `modprobe fuse` as root" : "ask root to give it mode 0666");
}

char *mount_point_check(const char *path, GError **error)
{
    g_autofree char *canonical = canonical_mount_point(path, error);
    if (!canonical || !check_directory(canonical, error) ||
        !check_control_directories(canonical, error) || !check_device(error))
        return NULL;
    return g_steal_pointer(&canonical);
}

bool mount_point_covers_socket(const char *mount_point, const char *brick)
{
    const char *socket = brick_name_socket(brick);
    g_autofree char *path = socket ? g_canonicalize_filename(socket, "/") : NULL;
    return path && path_is_within(path, mount_point);
}

bool mount_point_check_bricks(const char *mount_point, char *const *bricks, GError **error)
{
    for (char *const *brick = bricks; *brick; brick++) {
        const char *given = brick_name_is_address(*brick) ? brick_name_socket(*brick) : *brick;
        if (!given)
            continue;
        g_autofree char *real = realpath(given, NULL);
        const char *path = real ? real : given;
        if (path_is_within(path, mount_point) || path_is_within(mount_point, path))
            return fail(error, EINVAL,
                        "brick %s and the mount point %s lie one inside the other; keep them apart",
                        *brick, mount_point);
    }
    return true;
}
