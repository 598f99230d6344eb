#include "ctl/listener.h"

#include "ctl/address.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define BACKLOG 128

static void lock_directory(const ControlListener *listener)
{
    while (flock(listener->directory_fd, LOCK_EX) != 0 && errno == EINTR) {
    }
}

static bool take_name(ControlListener *listener)
{
    const char *path = listener->address.sun_path;
    struct stat status;
    if ((unlink(path) != 0 && errno != ENOENT) ||
        bind(listener->fd, (struct sockaddr *)&listener->address, sizeof listener->address) != 0 ||
        chmod(path, 0600) != 0 || lstat(path, &status) != 0)
        return false;
    listener->inode = status.st_ino;
    return listen(listener->fd, BACKLOG) == 0;
}

static bool listen_in(ControlListener *listener, const char *directory, dev_t device,
                      GError **error)
{
    *listener = (ControlListener){.address = control_address(directory, device)};
    listener->directory_fd = control_directory_open(directory, error);
    if (listener->directory_fd < 0)
        return false;
    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    lock_directory(listener);
    if (listener->fd < 0 || !take_name(listener)) {
        fail_errno(error, "cannot listen at %s", listener->address.sun_path);
        control_listener_close(listener);
        return false;
    }
    flock(listener->directory_fd, LOCK_UN);
    return true;
}

bool control_listener_open(ControlListener *listener, dev_t device, GError **error)
{
    g_auto(GStrv) directories = control_directories(geteuid());
    for (char **directory = directories; *directory; directory++) {
        bool is_last = !directory[1];
        if (listen_in(listener, *directory, device, is_last ? error : NULL))
            return true;
    }
    return false;
}

void control_listener_close(ControlListener *listener)
{
    // While the socket is open, no other file can have its inode number.
    lock_directory(listener);
    struct stat status;
    if (lstat(listener->address.sun_path, &status) == 0 && status.st_ino == listener->inode)
        unlink(listener->address.sun_path);
    close(listener->directory_fd);
    if (listener->fd >= 0)
        close(listener->fd);
}
