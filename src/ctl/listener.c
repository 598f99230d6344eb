#include "ctl/listener.h"

#include "ctl/address.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

static void lock_directory(const ControlListener *listener)
{
    while (flock(listener->directory_fd, LOCK_EX) != 0 && errno == EINTR) {
    }
}

static bool listen_in(ControlListener *listener, const char *directory, dev_t device,
                      GError **error)
{
    *listener = (ControlListener){.file.address = control_address(directory, device)};
    listener->directory_fd = control_directory_open(directory, error);
    if (listener->directory_fd < 0)
        return false;
    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    lock_directory(listener);
    if (listener->fd < 0 || !socket_file_listen(&listener->file, listener->fd)) {
        fail_errno(error, "cannot listen at %s", listener->file.address.sun_path);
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
    lock_directory(listener);
    socket_file_remove(&listener->file);
    close(listener->directory_fd);
    if (listener->fd >= 0)
        close(listener->fd);
}
