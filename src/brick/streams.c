// A brick's part in opening, sealing and ending streams: it is an acceptor in single-decree Paxos,
// and the value agreed on is a stream's last block, with any change of members that follows it.
#include "brick/state.h"

#include <string.h>

StreamState *current_stream(Brick *brick)
{
    return ledger_newest(&brick->ledger);
}

StreamState *find_stream(Brick *brick, StreamId id)
{
    for (uint32_t i = 0; i < brick->ledger.stream_count; i++)
        if (brick->ledger.streams[i].id == id)
            return &brick->ledger.streams[i];
    return NULL;
}

bool stream_is_live(Brick *brick, StreamId id)
{
    const StreamState *stream = current_stream(brick);
    return id != 0 && stream->id == id && stream->fence == 0 && !stream->ended;
}

bool stream_is_finished(Brick *brick)
{
    return has_index(brick) && brick->applying.closed == current_stream(brick)->id;
}

void learn_end(Brick *brick, BlockNumber end)
{
    StreamState *stream = current_stream(brick);
    if (stream->id == 0 || stream->ended || end < stream->committed)
        return;
    stream->ended = true;
    stream->committed = end;
    brick->syncing.wanted = true;
}

static void begin_stream(Brick *brick, StreamState stream)
{
    Ledger *ledger = &brick->ledger;
    if (ledger->stream_count == LEDGER_STREAMS) {
        ledger->stream_count--;
        memmove(ledger->streams, ledger->streams + 1, ledger->stream_count * sizeof(StreamState));
    }
    ledger->streams[ledger->stream_count++] = stream;
    if (ledger->members.after.stream == stream.id)
        learn_end(brick, ledger->members.after.block);
    holding_clear(&brick->holding);
    holding_init(&brick->holding, 0);
    brick->durable = brick->released = brick->syncing.first = brick->syncing.last = 0;
    brick->applying.reported = brick->applying.awaited = 0;
    brick->mount = brick->ender = 0;
    restart_pulls(brick);
}

StreamState *find_or_begin_stream(Brick *brick, StreamId id)
{
    const StreamState *before = current_stream(brick);
    if (id != before->id + 1 || !stream_is_finished(brick) ||
        identity_is_retired(&brick->config.identity))
        return find_stream(brick, id);
    begin_stream(brick, (StreamState){.id = id, .sole_turn = is_sole_turn(before->sole_turn)});
    return current_stream(brick);
}

void leap_to_stream(Brick *brick, StreamId id)
{
    brick->ledger.stream_count = 0;
    begin_stream(brick, (StreamState){.id = id});
    brick->adrift = true;
    brick->syncing.wanted = true;
}

static Message reply_to(const Message *request, MessageType type)
{
    return (Message){.type = type, .stream = request->stream, .ballot = request->ballot};
}

// A brick that has yet to reach the stream says where it is instead.
void refuse(Brick *brick, PeerId to, const Message *request)
{
    if (request->stream > current_stream(brick)->id) {
        send_welcome(brick, to);
        return;
    }
    const StreamState *stream = find_stream(brick, request->stream);
    Message reply = reply_to(request, MESSAGE_REFUSED);
    reply.fence = stream ? stream->fence : 0;
    brick_send(brick, to, reply);
}

void on_open_stream(Brick *brick, PeerId from, const Message *request)
{
    StreamState *stream = find_or_begin_stream(brick, request->stream);
    if (!stream_is_live(brick, request->stream) ||
        (stream->owner != 0 && stream->owner != request->tenants.owner) ||
        request->tenants.stream != request->stream ||
        (stream->owner == 0 && would_drop_tenant(brick, &request->tenants))) {
        refuse(brick, from, request);
        return;
    }
    stream->owner = request->tenants.owner;
    take_tenants(brick, &request->tenants);
    brick->mount = from;
    Message reply = reply_to(request, MESSAGE_OPENED);
    reply.progress = progress_of(brick, from);
    reply.progress.sole_turn = stream->sole_turn;
    promise(brick, from, reply);
}

// Raises the fence to the request's ballot, or refuses it. An ended stream needs no fence.
static StreamState *admit_sealer(Brick *brick, PeerId from, const Message *request)
{
    StreamState *stream = find_or_begin_stream(brick, request->stream);
    if (!stream || request->ballot == 0 || (!stream->ended && request->ballot < stream->fence)) {
        refuse(brick, from, request);
        return NULL;
    }
    stream->fence = MAX(stream->fence, request->ballot);
    return stream;
}

void on_fence(Brick *brick, PeerId from, const Message *request)
{
    const StreamState *stream = admit_sealer(brick, from, request);
    if (!stream)
        return;
    bool current = stream == current_stream(brick);
    g_autoptr(GBytes) held = current ? holding_list(&brick->holding) : NULL;
    Message reply = reply_to(request, MESSAGE_FENCED);
    reply.fenced = (Fenced){*stream, current ? brick->holding.applied : stream->committed,
                            brick->ledger.members.after.stream, brick->ledger.doubted};
    reply.payload = held;
    promise(brick, from, reply);
}

void on_fetch(Brick *brick, PeerId from, const Message *request)
{
    if (admit_sealer(brick, from, request))
        look_up_block(brick, from, request);
}

// After a refusal the sealer starts again, and then learns the end or copies what is missing. The
// fence must be the sealer's own: a brick that has lost that promise has lost its list too.
void on_accept(Brick *brick, PeerId from, const Message *request)
{
    StreamState *stream = current_stream(brick);
    if (request->stream != stream->id || request->ballot == 0 || request->ballot != stream->fence ||
        stream->ended || brick->holding.whole < request->proposal.end) {
        refuse(brick, from, request);
        return;
    }
    stream->accepted_ballot = request->ballot;
    stream->accepted_end = request->proposal.end;
    stream->accepted_change = request->proposal.change;
    Message reply = reply_to(request, MESSAGE_ACCEPTED);
    reply.doubted = brick->ledger.doubted;
    promise(brick, from, reply);
}

// An end that stands is a fact, so no fence keeps it out.
void on_end(Brick *brick, PeerId from, const Message *request)
{
    StreamState *stream = find_stream(brick, request->stream);
    if (stream && (stream != current_stream(brick) || stream_is_finished(brick))) {
        brick_send(brick, from, (Message){.type = MESSAGE_FINISHED, .stream = request->stream});
        return;
    }
    if (!stream || request->number > brick->holding.whole || request->number < stream->committed) {
        refuse(brick, from, request);
        return;
    }
    brick->ender = from;
    learn_end(brick, request->number);
    want_durable(brick, request->number);
}
