#include "ctl/target.h"

#include "base/path.h"
#include "ctl/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

MountEntry *target_find(const char *path, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *canonical = canonical_mount_point(path, &failure);
    if (!canonical) {
        if (failure->code == ENOENT)
            fail(error, ENOENT, "%s does not exist; mwfsctl status lists the mounts", path);
        else
            g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    MountEntry *mount = mount_table_find(0, canonical);
    if (mount)
        return mount;

    g_autoptr(GPtrArray) mounts = mount_table_list(0);
    for (unsigned i = mounts->len; i-- > 0;) {
        const char *above = ((const MountEntry *)mounts->pdata[i])->mount_point;
        if (g_str_equal(canonical, above))
            fail(error, EINVAL, "%s is covered by another mount; unmount that first", canonical);
        else if (path_is_within(canonical, above))
            fail(error, EINVAL, "%s is inside an mwfs mount; name its mount point, %s", canonical,
                 above);
        else
            continue;
        return NULL;
    }
    fail(error, EINVAL, "%s is not an mwfs mount; mwfsctl status lists those that are", canonical);
    return NULL;
}

bool target_is_ours(const MountEntry *mount)
{
    return geteuid() == 0 || geteuid() == mount->owner;
}

// The errno of a stat that reaches the daemon, 0 if it works, or ETIMEDOUT. A child makes the call,
// because a frozen daemon can hold its caller beyond the reach of any signal.
static int probe(const char *mount_point)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    pid_t child = fork();
    if (child == 0) {
        // Whoever reads our output must not wait for this process.
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
            if (fd != ends[1])
                close(fd);
        }
        struct statx status;
        _exit(statx(AT_FDCWD, mount_point, AT_STATX_FORCE_SYNC, STATX_MODE, &status) ? errno : 0);
    }
    close(ends[1]);
    int result = ETIMEDOUT;
    if (child > 0) {
        struct pollfd ended = {.fd = ends[0]};
        int status = 0;
        if (poll(&ended, 1, CONTROL_PATIENCE / MILLISECOND) != 1)
            kill(child, SIGKILL);
        else if (waitpid(child, &status, 0) == child && WIFEXITED(status))
            result = WEXITSTATUS(status);
    }
    close(ends[0]);
    return result;
}

// A missing socket does not prove it: a logout removes /run/user/UID under a running daemon.
static bool is_dead(const MountEntry *mount, int connect_error)
{
    int result = probe(mount->mount_point);
    // The kernel lets not even root into another user's mount. A socket left behind tells then.
    return result == ENOTCONN || result == ECONNABORTED ||
           (result == EACCES && connect_error == ECONNREFUSED);
}

ControlClient *target_connect(const MountEntry *mount, GError **error)
{
    const char *path = mount->mount_point;
    if (!target_is_ours(mount)) {
        fail(error, EACCES, "%s belongs to user %u; run this as that user or as root", path,
             mount->owner);
        return NULL;
    }
    g_autoptr(GError) failure = NULL;
    ControlClient *client = control_connect(mount->owner, mount->device, &failure);
    if (client)
        return client;

    g_autofree char *quoted = g_shell_quote(path);
    if (failure->code == ETIMEDOUT)
        fail(error, ETIMEDOUT, "%s: %s", path, failure->message);
    else if (is_dead(mount, failure->code))
        fail(error, ENOTCONN,
             "%s is a dead mount: its daemon has ended; run fusermount3 -u %s, then mount again",
             path, quoted);
    else
        fail(error, EHOSTUNREACH,
             "%s: %s; for a new socket run sync %s, then fusermount3 -u %s, and mount again", path,
             failure->message, quoted, quoted);
    return NULL;
}

json_t *target_request(const MountEntry *mount, const json_t *request, GError **error)
{
    g_autoptr(ControlClient) client = target_connect(mount, error);
    if (!client)
        return NULL;
    json_t *result = control_send(client, request, error)
                         ? control_receive(client, CONTROL_PATIENCE, error)
                         : NULL;
    if (!result)
        g_prefix_error(error, "%s: ", mount->mount_point);
    return result;
}

json_t *target_ask(const MountEntry *mount, const char *command, GError **error)
{
    g_autoptr(json_t) request = json_pack("{ss}", "command", command);
    return target_request(mount, request, error);
}

json_t *target_find_and_ask(const char *path, const char *command, GError **error)
{
    g_autoptr(MountEntry) mount = target_find(path, error);
    return mount ? target_ask(mount, command, error) : NULL;
}
