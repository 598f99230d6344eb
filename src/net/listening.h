// What every listening socket needs: a brick's, and a mount's control socket.
#pragma once

#include <ev.h>
#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#define LISTEN_BACKLOG 128

// Takes the socket, which does not block.
typedef void Accepted(void *context, int socket);

// Accepts the connections to a listening socket. It must stay where it is until it is stopped.
typedef struct Intake {
    struct ev_loop *loop;
    ev_io acceptable;
    ev_timer pause;
    Accepted *accepted; // may stop the intake
    void *context;
} Intake;

void intake_start(Intake *intake, struct ev_loop *loop, int fd, Accepted *accepted, void *context);
// Leaves the socket open.
void intake_stop(Intake *intake);

// The file that names a Unix socket.
typedef struct SocketFile {
    struct sockaddr_un address;
    ino_t inode;
} SocketFile;

// Replaces whatever is at `file->address` with a socket of mode 0600, and listens. Sets errno.
bool socket_file_listen(SocketFile *file, int fd);
// Unless another socket has taken the name. Call it before closing the socket: while that is open,
// no other file can have its inode number.
void socket_file_remove(const SocketFile *file);
