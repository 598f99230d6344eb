// The kernel's unmount returns at once and tells nobody whether the daemon drained. So this syncs
// while a failure can still leave the mount in place, asks for the daemon's verdict before the
// unmount takes the socket's name away, and waits for the process itself.
#include "ctl/commands.h"

#include "base/log.h"
#include "ctl/protocol.h"
#include "ctl/target.h"
#include "ctl/utab.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

// A busy disk makes a process slow to end.
#define ENDING_PATIENCE (60 * SECOND)

static bool fail_busy(const char *path, GError **error)
{
    g_autofree char *quoted = g_shell_quote(path);
    return fail(error, EBUSY,
                "%s is busy and stays mounted; close what uses it (fuser -vm %s lists that), then "
                "try again",
                path, quoted);
}

static bool detach_as_user(const char *path, int flags, GError **error)
{
    const char *command[] = {"fusermount3", flags & MNT_DETACH ? "-uz" : "-u", "--", path, NULL};
    g_autofree char *complaint = NULL;
    g_autoptr(GError) failure = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
                      &complaint, &status, &failure))
        return fail(error, ENOENT, "cannot run fusermount3 (%s); install fuse3", failure->message);
    if (status == 0)
        return true;
    if (strstr(complaint, strerror(EBUSY)))
        return fail_busy(path, error);
    return fail(error, EIO, "cannot unmount %s: %s", path, g_strstrip(complaint));
}

static bool detach(const char *path, int flags, GError **error)
{
    if (geteuid() != 0)
        return detach_as_user(path, flags, error);
    if (umount2(path, flags | UMOUNT_NOFOLLOW) != 0)
        return errno == EBUSY ? fail_busy(path, error)
                              : fail_errno(error, "cannot unmount %s", path);
    utab_remove(path);
    return true;
}

// Another place where the same daemon is mounted, or NULL.
static char *other_mount_point(const MountEntry *mount)
{
    g_autoptr(GPtrArray) mounts = mount_table_list(0);
    for (unsigned i = 0; i < mounts->len; i++) {
        const MountEntry *other = mounts->pdata[i];
        if (other->device == mount->device && !g_str_equal(other->mount_point, mount->mount_point))
            return g_strdup(other->mount_point);
    }
    return NULL;
}

// With no descriptor (an old kernel, or another PID namespace) the verdict has to do.
static bool has_ended(int process_fd, Nanos patience)
{
    struct pollfd ended = {.fd = process_fd, .events = POLLIN};
    return process_fd < 0 || poll(&ended, 1, (int)(patience / MILLISECOND)) == 1;
}

static bool await_end(ControlClient *waiter, int process_fd, const char *path, GError **error)
{
    pid_t pid = control_daemon_pid(waiter);
    if (!control_has_hung_up(waiter, CONTROL_PATIENCE))
        log_info("%s is unmounted; waiting for its daemon (pid %d), which is draining or is still "
                 "mounted in another mount namespace",
                 path, pid);
    g_autoptr(GError) failure = NULL;
    g_autoptr(json_t) verdict = control_receive(waiter, ENDING_PATIENCE, &failure);
    if (json_is_true(json_object_get(verdict, "lingers"))) {
        log_warning("%s is unmounted and drained, but a brick's disk hangs, and the daemon (pid "
                    "%d) stays until that answers",
                    path, pid);
        return true;
    }
    bool is_silent = !verdict && failure->code == ETIMEDOUT;
    bool ended = !is_silent && has_ended(process_fd, ENDING_PATIENCE);
    if (!verdict)
        return fail(error, EIO, "%s is unmounted, but did not drain: %s", path, failure->message);
    if (!ended)
        return fail(error, ETIMEDOUT,
                    "%s is unmounted and drained, but its daemon (pid %d) does not end; check the "
                    "bricks' disks",
                    path, pid);
    return true;
}

static bool detach_and_wait(const MountEntry *mount, GError **error)
{
    const char *path = mount->mount_point;
    g_autoptr(ControlClient) waiter = target_connect(mount, error);
    if (!waiter)
        return false;
    // An answer after this proves that the pid was still the daemon's.
    int process_fd = (int)syscall(SYS_pidfd_open, control_daemon_pid(waiter), 0);
    g_autoptr(json_t) registered = control_ask(waiter, "wait", error);
    if (!registered)
        g_prefix_error(error, "%s stays mounted: ", path);
    bool done = registered && detach(path, 0, error) && await_end(waiter, process_fd, path, error);
    if (process_fd >= 0)
        close(process_fd);
    return done;
}

static bool clear_dead_mount(const char *path, GError **error)
{
    if (!detach(path, 0, error))
        return false;
    log_warning("%s was a dead mount; the next mount recovers all that was confirmed", path);
    return true;
}

static bool unmount(const MountEntry *mount, GError **error)
{
    const char *path = mount->mount_point;
    g_autoptr(GError) failure = NULL;
    g_autoptr(json_t) synced = target_ask(mount, "sync", &failure);
    if (!synced && failure->code == ENOTCONN)
        return clear_dead_mount(path, error);
    if (!synced && failure->code == EREMOTE)
        return fail(error, EIO, "%s; it stays mounted, and fusermount3 -u unmounts it regardless",
                    failure->message);
    if (!synced)
        return fail(error, failure->code, "%s", failure->message);

    g_autofree char *other = other_mount_point(mount);
    if (!other)
        return detach_and_wait(mount, error);
    if (!detach(path, 0, error))
        return false;
    log_info("%s is synced and unmounted; its daemon goes on serving %s", path, other);
    return true;
}

int command_unmount(Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(MountEntry) mount = target_find(arguments->path, &error);
    if (!mount || !unmount(mount, &error)) {
        log_error("%s", error->message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

// With -l or -f nothing is waited for, as with any filesystem. The daemon drains all the same.
int unmount_helper(int argc, char **argv)
{
    int flags = 0;
    int flag;
    while ((flag = getopt(argc, argv, ":flnrvt:")) != -1 && flag != '?' && flag != ':')
        flags |= (flag == 'l' ? MNT_DETACH : 0) | (flag == 'f' ? MNT_FORCE : 0);
    if (flag != -1 || argc - optind != 1) {
        log_error("usage: umount.fuse.mwfs MOUNTPOINT [-flnrv]");
        return helper_exit_status(EXIT_USAGE);
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(MountEntry) mount = target_find(argv[optind], &error);
    if (mount && (flags ? detach(mount->mount_point, flags, &error) : unmount(mount, &error)))
        return EXIT_SUCCESS;
    log_error("%s", error->message);
    return helper_exit_status(EXIT_FAILURE);
}
