#include "net/channel.h"

void channel_open(Channel *channel, int fd, const Key *key, bool dialed)
{
    *channel = (Channel){0};
    socket_open(&channel->socket, fd);
    channel->key = channel->socket.is_unix ? NULL : key;
    if (channel->key)
        socket_read_far_ahead(&channel->socket);
    channel->ours = (Preamble){WIRE_VERSIONS, .tls = channel->key != NULL, .dialed = dialed};
    uint8_t bytes[PREAMBLE_BYTES];
    preamble_encode(channel->ours, bytes);
    socket_queue(&channel->socket, bytes, sizeof bytes);
}

void channel_close(Channel *channel)
{
    // The preamble or an alert may be queued still, and tells the peer what is wrong.
    socket_flush(&channel->socket);
    g_clear_pointer(&channel->tls, tls_free);
    socket_close(&channel->socket);
}

static bool take_preamble(Channel *channel, GError **error)
{
    while (channel->received_size < PREAMBLE_BYTES) {
        size_t got = socket_read(&channel->socket, channel->received + channel->received_size,
                                 PREAMBLE_BYTES - channel->received_size);
        channel->received_size += got;
        Bytes received = {channel->received, channel->received_size};
        if (got == 0 || !preamble_check(channel->ours, received, &channel->theirs, error))
            return false;
    }
    return true;
}

bool channel_shake_hands(Channel *channel, GError **error)
{
    if (!take_preamble(channel, error))
        return false;
    if (!channel->key)
        return true;
    if (!channel->tls)
        channel->tls = tls_new(&channel->socket, channel->key, channel->ours.dialed, error);
    return channel->tls && tls_shake_hands(channel->tls, error);
}

size_t channel_read(Channel *channel, void *bytes, size_t size, GError **error)
{
    return channel->tls ? tls_read(channel->tls, bytes, size, error)
                        : socket_read(&channel->socket, bytes, size);
}

bool channel_has_fragment(const Channel *channel)
{
    return channel->tls && tls_is_within_record(channel->tls);
}

size_t channel_write(Channel *channel, const struct iovec *pieces, size_t count, GError **error)
{
    if (!socket_flush(&channel->socket))
        return 0;
    if (!channel->tls)
        return socket_write(&channel->socket, pieces, count);
    size_t taken = tls_write(channel->tls, pieces, count, error);
    socket_flush(&channel->socket);
    return taken;
}
