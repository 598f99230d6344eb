// A stream of bytes to a peer that fits: the preambles, then TLS if there is a key.
//
// The code of an error is EPROTO if the peer does not fit. Each ends the channel.
#pragma once

#include "net/tls.h"
#include "wire/preamble.h"

typedef struct Channel {
    Socket socket;
    const Key *key; // NULL for no TLS
    Tls *tls;
    Preamble ours;
    Preamble theirs;
    uint8_t received[PREAMBLE_BYTES];
    size_t received_size;
} Channel;

// Takes `fd`. The channel must stay where it is.
void channel_open(Channel *channel, int fd, const Key *key, bool dialed);
void channel_close(Channel *channel);

// Reads what it can, and queues its replies in the socket. True once data may flow.
bool channel_shake_hands(Channel *channel, GError **error);

// 0 if the socket's turn has no more, and on an error.
size_t channel_read(Channel *channel, void *bytes, size_t size, GError **error);
// Whether bytes have come that cannot be read without more.
bool channel_has_fragment(const Channel *channel);
// Returns how much it took; some of that may be left queued in the socket. No piece is empty.
size_t channel_write(Channel *channel, const struct iovec *pieces, size_t count, GError **error);
