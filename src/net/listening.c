#include "net/listening.h"

#include <errno.h>
#include <glib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAUSE_SECONDS 0.1

static void on_acceptable(struct ev_loop *loop, ev_io *watcher, int events G_GNUC_UNUSED)
{
    Intake *intake = watcher->data;
    int fd = accept4(watcher->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        intake->accepted(intake->context, fd);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        // Out of descriptors, the socket stays readable, and the loop would spin.
        ev_io_stop(loop, watcher);
        ev_timer_set(&intake->pause, PAUSE_SECONDS, 0);
        ev_timer_start(loop, &intake->pause);
    }
}

static void on_pause_over(struct ev_loop *loop, ev_timer *watcher, int events G_GNUC_UNUSED)
{
    Intake *intake = watcher->data;
    ev_io_start(loop, &intake->acceptable);
}

void intake_start(Intake *intake, struct ev_loop *loop, int fd, Accepted *accepted, void *context)
{
    *intake = (Intake){.loop = loop, .accepted = accepted, .context = context};
    ev_io_init(&intake->acceptable, on_acceptable, fd, EV_READ);
    ev_init(&intake->pause, on_pause_over);
    intake->acceptable.data = intake->pause.data = intake;
    ev_io_start(loop, &intake->acceptable);
}

void intake_stop(Intake *intake)
{
    ev_io_stop(intake->loop, &intake->acceptable);
    ev_timer_stop(intake->loop, &intake->pause);
}

// Nobody can connect before `listen`, and by then the mode is set.
bool socket_file_listen(SocketFile *file, int fd)
{
    const char *path = file->address.sun_path;
    struct stat status;
    if ((unlink(path) != 0 && errno != ENOENT) ||
        bind(fd, (struct sockaddr *)&file->address, sizeof file->address) != 0 ||
        chmod(path, 0600) != 0 || lstat(path, &status) != 0)
        return false;
    file->inode = status.st_ino;
    return listen(fd, LISTEN_BACKLOG) == 0;
}

void socket_file_remove(const SocketFile *file)
{
    struct stat status;
    if (lstat(file->address.sun_path, &status) == 0 && status.st_ino == file->inode)
        unlink(file->address.sun_path);
}
