// A link goes SHAKING (preambles and TLS) -> AGREEING (the first frame) -> OPEN -> ENDED.
//
// Events are raised only from its two entry points, on_ready and tick, which never nest. The owner
// may free the link from an event; that ends it at once, and the entry point frees the memory.
// Sending only queues. The tick writes before the loop sleeps, so that all that one round of events
// has sent shares its records and system calls.
#include "net/link_dialed.h"

#include "net/channel.h"
#include "net/link_speed.h"
#include "net/outbox.h"

#include <errno.h>

#define PING_INTERVAL (250 * MILLISECOND)
#define WRITE_TURN_BYTES (512 * KIB)
#define PIECES_AT_ONCE 256
// What messages with no block or payload may take, once the queue is full.
#define MAX_BARE_BYTES (8 * MIB)
// How far a greeting may overfill it: more than all other messages can.
#define GREETING_ROOM_BYTES (2 * MAX_PAYLOAD_BYTES)

typedef enum LinkState {
    STATE_SHAKING,
    STATE_AGREEING,
    STATE_OPEN,
    STATE_ENDED,
} LinkState;

struct Link {
    LinkConfig config;
    LinkState state;
    bool entered;
    bool freed;
    char *peer_name;
    Channel channel;
    ev_io readable;
    ev_io writable; // active while there is more to write than a turn took
    Timed timed;

    FrameReader reader;
    size_t bulk_limit;
    Nanos open_by;
    Nanos heard_at;
    bool was_closed_by_peer;
    uint32_t receipts_owed;

    Outbox outbox;
    LinkSpeed speed;
    bool wants_write;
    Nanos wrote_at;
};

static Nanos now(const Link *link)
{
    return link->config.reactor->clock.steady;
}

static void shut(Link *link)
{
    link->state = STATE_ENDED;
    Reactor *reactor = link->config.reactor;
    reactor_remove(reactor, &link->timed);
    ev_io_stop(reactor->loop, &link->readable);
    ev_io_stop(reactor->loop, &link->writable);
    channel_close(&link->channel);
    frame_reader_clear(&link->reader);
    outbox_clear(&link->outbox);
    link_speed_clear(&link->speed);
}

static void destroy(Link *link)
{
    g_free(link->peer_name);
    g_free(link);
}

static void queue_frame(Link *link, const Frame *frame)
{
    outbox_add(&link->outbox, frame);
    link->wants_write = true;
}

static void queue_receipt(Link *link)
{
    if (link->receipts_owed == 0 || link->outbox.has_receipt)
        return;
    outbox_add(&link->outbox, &(Frame){.kind = FRAME_RECEIPT, .receipts = link->receipts_owed});
    link->receipts_owed = 0;
}

static bool has_unwritten(const Link *link)
{
    return !outbox_is_empty(&link->outbox) || link->receipts_owed > 0 ||
           socket_queued_bytes(&link->channel.socket) > 0;
}

static void write_some(Link *link, GError **error)
{
    link->wants_write = false;
    link->wrote_at = now(link);
    bool has_room = socket_flush(&link->channel.socket);
    for (size_t written = 0; has_room && written < WRITE_TURN_BYTES && !*error;) {
        queue_receipt(link);
        struct iovec pieces[PIECES_AT_ONCE];
        size_t count = outbox_peek(&link->outbox, pieces, G_N_ELEMENTS(pieces));
        size_t taken = count > 0 ? channel_write(&link->channel, pieces, count, error) : 0;
        outbox_consume(&link->outbox, taken);
        written += taken;
        has_room = taken > 0;
    }
    if (has_unwritten(link))
        ev_io_start(link->config.reactor->loop, &link->writable);
    else
        ev_io_stop(link->config.reactor->loop, &link->writable);
}

static bool refuse_frame(FrameStatus status, GError **error)
{
    if (status == FRAME_OVERSIZED)
        return fail(error, EMSGSIZE, "it sent an oversized frame");
    if (status == FRAME_BAD_CHECKSUM)
        return fail(error, EBADMSG, "a frame from it has a bad checksum");
    return fail(error, EBADMSG, "it sent a malformed frame");
}

// The preamble travels in the clear, so it is believed only once it is repeated under the key.
static void take_first_frame(Link *link, const Frame *frame, GError **error)
{
    Versions claimed = link->channel.theirs.versions;
    if (frame->kind != FRAME_VERSIONS) {
        refuse_frame(FRAME_MALFORMED, error);
    } else if (frame->versions.lowest != claimed.lowest ||
               frame->versions.highest != claimed.highest) {
        fail(error, EBADMSG, "its protocol versions were changed on the way");
    } else {
        link->state = STATE_OPEN;
        link->config.events.opened(link->config.events.context, link);
    }
}

static void take_frame(Link *link, const Frame *frame, GError **error)
{
    if (link->state == STATE_AGREEING) {
        take_first_frame(link, frame, error);
    } else if (frame->kind == FRAME_MESSAGE) {
        if (frame_bulk(frame).size >= LARGE_BULK_BYTES) {
            link->receipts_owed++;
            link->wants_write = true;
        }
        link->config.events.received(link->config.events.context, link, &frame->message);
    } else if (frame->kind == FRAME_RECEIPT) {
        if (!link_speed_note_receipt(&link->speed, frame->receipts, now(link)))
            refuse_frame(FRAME_MALFORMED, error);
    } else if (frame->kind != FRAME_PING) {
        refuse_frame(FRAME_MALFORMED, error);
    }
}

static void read_frames(Link *link, GError **error)
{
    while (link->state != STATE_ENDED && !*error) {
        size_t size = 0;
        uint8_t *room = frame_reader_room(&link->reader, &size);
        size = channel_read(&link->channel, room, size, error);
        if (size == 0)
            return;
        Frame frame;
        FrameStatus status = frame_reader_advance(&link->reader, size, &frame);
        if (status == FRAME_COMPLETE) {
            take_frame(link, &frame, error);
            frame_clear(&frame);
        } else if (status != FRAME_INCOMPLETE) {
            refuse_frame(status, error);
        } else if (link->reader.bulk && link->reader.header.bulk_bytes > link->bulk_limit) {
            refuse_frame(FRAME_OVERSIZED, error);
        }
    }
}

static void shake_hands(Link *link, GError **error)
{
    link->wants_write = true;
    if (!channel_shake_hands(&link->channel, error))
        return;
    link->state = STATE_AGREEING;
    queue_frame(link, &(Frame){.kind = FRAME_VERSIONS, .versions = link->channel.ours.versions});
}

static bool explain_end(const Link *link, GError **error)
{
    int code = link->channel.socket.error;
    if (code != 0)
        return fail(error, ECONNRESET, "the connection broke: %s", g_strerror(code));
    if (link->state != STATE_OPEN)
        return fail(error, ECONNRESET, "it closed the connection during the handshake");
    if (!frame_reader_is_between_frames(&link->reader) || channel_has_fragment(&link->channel))
        return fail(error, ECONNRESET, "it closed the connection, leaving a truncated frame");
    return fail(error, EPIPE, "it closed the connection");
}

static void read_some(Link *link, GError **error)
{
    Socket *socket = &link->channel.socket;
    uint64_t received_before = socket->received_bytes;
    socket_begin_turn(socket);
    if (link->state == STATE_SHAKING)
        shake_hands(link, error);
    if (link->state != STATE_SHAKING)
        read_frames(link, error);
    if (link->state == STATE_ENDED || *error)
        return;
    if (socket->received_bytes > received_before)
        link->heard_at = now(link);
    if (!socket->ended)
        return;
    link->was_closed_by_peer = (socket->error == 0 || socket->error == ECONNRESET) &&
                               now(link) - link->heard_at < link->config.silence / 2;
    explain_end(link, error);
}

static LinkEnd end_of(const GError *error)
{
    if (error->code == EPROTO)
        return LINK_INCOMPATIBLE;
    return error->code == EPIPE ? LINK_HUNG_UP : LINK_BROKEN;
}

// The last thing that an entry point does.
static void leave(Link *link, const GError *error)
{
    if (error && link->state != STATE_ENDED) {
        shut(link);
        link->config.events.closed(link->config.events.context, link, end_of(error),
                                   error->message);
    }
    link->entered = false;
    if (link->freed)
        destroy(link);
}

static void on_ready(struct ev_loop *loop G_GNUC_UNUSED, ev_io *watcher, int events G_GNUC_UNUSED)
{
    Link *link = watcher->data;
    g_autoptr(GError) error = NULL;
    link->entered = true;
    if (watcher == &link->readable)
        read_some(link, &error);
    else
        write_some(link, &error);
    leave(link, error);
}

static Nanos give_up_at(const Link *link)
{
    return link->state == STATE_OPEN ? link->heard_at + link->config.silence : link->open_by;
}

static Nanos write_at(const Link *link)
{
    if (ev_is_active(&link->writable))
        return NEVER;
    if (link->wants_write)
        return 0;
    return link->state == STATE_OPEN ? link->wrote_at + PING_INTERVAL : NEVER;
}

static Nanos deadline(void *context)
{
    return MIN(give_up_at(context), write_at(context));
}

static void check_silence(Link *link, GError **error)
{
    // It may be this process that was stopped, and the peer's bytes are waiting.
    read_some(link, error);
    if (link->state == STATE_ENDED || *error || now(link) < give_up_at(link))
        return;
    if (link->state == STATE_OPEN)
        fail(error, ETIMEDOUT, "it has been silent for %.3g s",
             (double)link->config.silence / SECOND);
    else
        fail(error, ETIMEDOUT, "it did not finish the handshake within %d s",
             (int)(HANDSHAKE_TIME / SECOND));
}

static void tick(void *context)
{
    Link *link = context;
    g_autoptr(GError) error = NULL;
    link->entered = true;
    if (now(link) >= give_up_at(link)) {
        check_silence(link, &error);
    } else {
        if (!link->wants_write)
            queue_frame(link, &(Frame){.kind = FRAME_PING});
        write_some(link, &error);
    }
    leave(link, error);
}

static Link *link_new(const LinkConfig *config, int socket, bool dialed, Nanos open_by)
{
    g_assert(config->silence >= SECOND);
    Link *link = g_new0(Link, 1);
    link->config = *config;
    link->config.silence = MIN(config->silence, NEVER / 2);
    link->bulk_limit = MAX_PAYLOAD_BYTES;
    link->open_by = open_by;
    link->heard_at = now(link);
    link->wants_write = true;
    channel_open(&link->channel, socket, config->key, dialed);
    link->peer_name = socket_peer_name(&link->channel.socket);
    ev_io_init(&link->readable, on_ready, socket, EV_READ);
    ev_io_init(&link->writable, on_ready, socket, EV_WRITE);
    link->readable.data = link->writable.data = link;
    ev_io_start(config->reactor->loop, &link->readable);
    link->timed = (Timed){deadline, tick, link};
    reactor_add(config->reactor, &link->timed);
    return link;
}

Link *link_accept(const LinkConfig *config, int socket)
{
    return link_new(config, socket, false, config->reactor->clock.steady + HANDSHAKE_TIME);
}

Link *link_dialed(const LinkConfig *config, int socket, Nanos open_by)
{
    return link_new(config, socket, true, open_by);
}

void link_free(Link *link)
{
    if (link->state != STATE_ENDED) {
        g_autoptr(GError) ignored = NULL;
        write_some(link, &ignored); // a last word usually fits
        shut(link);
    }
    link->freed = true;
    if (!link->entered)
        destroy(link);
}

static bool has_room_for(const Link *link, const Message *message)
{
    // These bring news of addresses over a busy link, and are not repeated.
    if (message->type == MESSAGE_PRESENT || message->type == MESSAGE_JOIN)
        return link->outbox.bytes < link->config.queue_bytes + GREETING_ROOM_BYTES;
    bool full = link->outbox.bytes >= link->config.queue_bytes;
    if (message->block || message->payload)
        return !full && !link_speed_is_full(&link->speed);
    return !full || link->outbox.bare_bytes < MAX_BARE_BYTES;
}

void link_send(Link *link, const Message *message)
{
    g_assert(link->state >= STATE_OPEN);
    if (link->state == STATE_ENDED || !has_room_for(link, message))
        return;
    Frame frame = {.kind = FRAME_MESSAGE, .message = *message};
    if (bytes_of(message->payload).size > MAX_PAYLOAD_BYTES) {
        // A peer can ask for more than a frame holds, and is better told than left waiting.
        if (message->type != MESSAGE_ANSWER)
            return;
        frame.message.payload = NULL;
        frame.message.answer.error = EIO;
    }
    queue_frame(link, &frame);
    size_t bulk_bytes = frame_bulk(&frame).size;
    if (bulk_bytes >= LARGE_BULK_BYTES)
        link_speed_note_sent(&link->speed, bulk_bytes, now(link));
}

void link_set_silence(Link *link, Nanos silence)
{
    link->config.silence = silence;
}

void link_set_bulk_limit(Link *link, size_t bytes)
{
    link->bulk_limit = bytes;
}

LinkHealth link_health(const Link *link)
{
    return (LinkHealth){.remote = true,
                        .down = link->state != STATE_OPEN,
                        .bytes_per_second = link_speed_bytes_per_second(&link->speed, now(link)),
                        .backlog_bytes = link->speed.backlog_bytes};
}

bool link_was_closed_by_peer(const Link *link)
{
    return link->was_closed_by_peer;
}

const char *link_peer_name(const Link *link)
{
    return link->peer_name;
}
