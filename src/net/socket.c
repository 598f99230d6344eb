#include "net/socket.h"

#include "base/units.h"
#include "net/endpoint.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#define TURN_BYTES (256 * KIB)
// Many small frames, yet little of a large one, which is better read straight into its own memory.
#define NEAR_AHEAD_BYTES (4 * KIB)
#define FAR_AHEAD_BYTES (160 * KIB)
// Enough to keep a fast link busy between two turns of the loop. The rest waits where it is seen.
#define KERNEL_UNSENT_BYTES (256 * KIB)

void socket_open(Socket *socket, int fd)
{
    int family = AF_UNSPEC;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    *socket = (Socket){.fd = fd,
                       .is_unix = family == AF_UNIX,
                       .ahead_capacity = NEAR_AHEAD_BYTES,
                       .queued = g_byte_array_new()};
    if (!socket->is_unix) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){KERNEL_UNSENT_BYTES}, sizeof(int));
    }
}

void socket_close(Socket *socket)
{
    // With so much as a ping unread, closing would reset the connection.
    uint8_t unwanted[NEAR_AHEAD_BYTES];
    recv(socket->fd, unwanted, sizeof unwanted, MSG_DONTWAIT);
    close(socket->fd);
    g_free(socket->ahead);
    g_byte_array_unref(socket->queued);
}

void socket_read_far_ahead(Socket *socket)
{
    g_assert(!socket->ahead);
    socket->ahead_capacity = FAR_AHEAD_BYTES;
}

char *socket_peer_name(const Socket *socket)
{
    Endpoint peer = {.size = sizeof peer.storage};
    if (getpeername(socket->fd, &peer.any, &peer.size) != 0)
        return g_strdup("a peer that has gone");
    if (!socket->is_unix || peer.local.sun_path[0] != '\0')
        return endpoint_to_text(&peer);
    struct ucred process = {0};
    getsockopt(socket->fd, SOL_SOCKET, SO_PEERCRED, &process, &(socklen_t){sizeof process});
    return g_strdup_printf("local process %d", process.pid);
}

static bool must_wait(void)
{
    return errno == EAGAIN || errno == EINTR;
}

void socket_begin_turn(Socket *socket)
{
    socket->turn_bytes = socket->ended ? 0 : TURN_BYTES;
}

static size_t receive(Socket *socket, void *bytes, size_t size)
{
    if (!socket->ahead)
        socket->ahead = g_malloc(socket->ahead_capacity);
    size = MIN(size, socket->turn_bytes);
    struct iovec pieces[] = {{bytes, size}, {socket->ahead, socket->ahead_capacity}};
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = G_N_ELEMENTS(pieces)};
    ssize_t result = recvmsg(socket->fd, &message, MSG_DONTWAIT);
    if (result <= 0) {
        socket->turn_bytes = 0;
        socket->ended = result == 0 || !must_wait();
        if (result < 0 && socket->ended)
            socket->error = errno;
        return 0;
    }
    size_t got = (size_t)result;
    bool kernel_is_empty = got < size + socket->ahead_capacity;
    socket->turn_bytes -= kernel_is_empty ? socket->turn_bytes : MIN(got, socket->turn_bytes);
    socket->received_bytes += got;
    socket->unread = (Bytes){socket->ahead, got - MIN(got, size)};
    return MIN(got, size);
}

size_t socket_read(Socket *socket, void *bytes, size_t size)
{
    Bytes *unread = &socket->unread;
    if (unread->size == 0)
        return socket->turn_bytes > 0 ? receive(socket, bytes, size) : 0;
    size = MIN(size, unread->size);
    memcpy(bytes, unread->data, size);
    *unread = (Bytes){unread->data + size, unread->size - size};
    return size;
}

static size_t transmit(Socket *socket, const struct iovec *pieces, size_t count)
{
    struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = count};
    ssize_t sent = sendmsg(socket->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0 || must_wait())
        return (size_t)MAX(sent, 0);
    if (errno != EPIPE)
        socket->error = errno;
    shutdown(socket->fd, SHUT_RDWR);
    size_t discarded = 0;
    for (size_t i = 0; i < count; i++)
        discarded += pieces[i].iov_len;
    return discarded;
}

size_t socket_write(Socket *socket, const struct iovec *pieces, size_t count)
{
    g_assert(socket_queued_bytes(socket) == 0);
    return transmit(socket, pieces, count);
}

void socket_queue(Socket *socket, const void *bytes, size_t size)
{
    g_byte_array_append(socket->queued, bytes, (guint)size);
}

bool socket_flush(Socket *socket)
{
    if (socket_queued_bytes(socket) == 0)
        return true;
    struct iovec rest = {socket->queued->data + socket->queued_at, socket_queued_bytes(socket)};
    socket->queued_at += transmit(socket, &rest, 1);
    if (socket_queued_bytes(socket) > 0)
        return false;
    g_byte_array_set_size(socket->queued, 0);
    socket->queued_at = 0;
    return true;
}
