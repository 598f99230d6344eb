// A connected socket that never blocks, with buffers that save system calls.
//
// Reading goes in turns. A turn takes a bounded amount from the kernel, and its reader goes on
// until it gets nothing. So no byte is left in a buffer, where the event loop could not see it.
#pragma once

#include "base/bytes.h"

#include <stdbool.h>
#include <sys/uio.h>

typedef struct Socket {
    int fd;
    bool is_unix;
    bool ended; // all that the peer sent has been read
    int error;  // an errno value, unless the peer just closed it
    uint64_t received_bytes;

    size_t turn_bytes; // what this turn may still take
    uint8_t *ahead;
    size_t ahead_capacity;
    Bytes unread; // within `ahead`

    GByteArray *queued;
    size_t queued_at;
} Socket;

// Takes `fd`.
void socket_open(Socket *socket, int fd);
void socket_close(Socket *socket);
// For a reader that asks for small pieces of a large stream. Only before the first read.
void socket_read_far_ahead(Socket *socket);
// The caller frees it.
char *socket_peer_name(const Socket *socket);

void socket_begin_turn(Socket *socket);
// 0 if this turn has no more.
size_t socket_read(Socket *socket, void *bytes, size_t size);

// Writing never fails: after an error bytes are discarded, and reading soon finds the end. What the
// peer said before it went is thus still read.

// Returns how much the kernel took. Nothing may be queued.
size_t socket_write(Socket *socket, const struct iovec *pieces, size_t count);
// Copies the bytes, for socket_flush. The caller bounds them.
void socket_queue(Socket *socket, const void *bytes, size_t size);
// Whether nothing is queued any more.
bool socket_flush(Socket *socket);

static inline size_t socket_queued_bytes(const Socket *socket)
{
    return socket->queued->len - socket->queued_at;
}
