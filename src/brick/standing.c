// What a brick says of itself: whose member it is, how far it has got, and whether to trust it.
#include "brick/state.h"

#include "base/log.h"

BrickName name_of(const Brick *brick)
{
    BrickName name = {"the new brick"};
    if (number_of(brick) != RECRUIT)
        g_snprintf(name.text, sizeof name.text, "brick %u", number_of(brick));
    return name;
}

BrickSet fellow_members(const Brick *brick)
{
    return members_numbers(&brick->ledger.members) & ~brick_bit(number_of(brick));
}

static Nanos stuck_time(const Brick *brick, const Lane *lane)
{
    return lane->jobs > 0 ? now_of(brick) - lane->moved_at : 0;
}

Health health_of_brick(const Brick *brick)
{
    const Mending *mending = &brick->mending;
    Nanos journal_stuck_for = stuck_time(brick, &brick->journal_lane);
    Nanos store_stuck_for = stuck_time(brick, &brick->store_lane);
    return (Health){
        .doubted = brick->ledger.doubted,
        .healing = is_healing(brick),
        .forsaken = mending->wanted_bytes > 0 && (mending->forsaken || !fellow_members(brick)),
        .wanted_bytes = mending->wanted_bytes,
        .healed_bytes = brick->following.healed_bytes,
        .stuck_for = MAX(journal_stuck_for, store_stuck_for),
    };
}

static void answer_hello(Brick *brick, PeerId to, BrickNumber relay, StreamId asked_of)
{
    const StreamState *asked = find_stream(brick, asked_of);
    const StreamState *stream = current_stream(brick);
    Standing standing = {
        .id = brick->config.identity.id,
        .verifier = brick->verifier,
        .stream = stream->id,
        .committed = stream->committed,
        // With its index lost it cannot tell; yet its journal may have the only copy of a block.
        .held = brick->ledger.rebuild ? stream->committed : brick->holding.gapless,
        .applied = brick->holding.applied,
        .released = brick->released,
        .kept = brick->kept,
        .ended = stream->ended,
        .finished = stream_is_finished(brick),
        .fenced = stream->fence != 0,
        .sole = is_sole_turn(stream->sole_turn),
        .has_index = has_index(brick),
        .health = health_of_brick(brick),
        .space = brick->space,
        .max_file_bytes = brick->max_file_bytes,
        .round = round_of(brick, to),
        .roll = call_roll(brick),
        .asked_end =
            asked && asked->ended ? (Position){asked->id, asked->committed} : (Position){0},
    };
    g_autoptr(GBytes) members = members_encode(&brick->ledger.members);
    brick_send(
        brick, to,
        (Message){
            .type = MESSAGE_WELCOME, .relay = relay, .standing = standing, .payload = members});
}

void send_welcome(Brick *brick, PeerId to)
{
    answer_hello(brick, to, 0, 0);
}

void on_hello(Brick *brick, PeerId from, const Message *request)
{
    answer_hello(brick, from, request->relay, request->number);
}

static void drop_sole_mark(Brick *brick)
{
    StreamState *stream = current_stream(brick);
    stream->sole_turn += is_sole_turn(stream->sole_turn);
}

void learn_members(Brick *brick, const Members *members)
{
    if (!members_are_newer(members, &brick->ledger.members))
        return;
    FOR_EACH_BRICK (fellow, members_numbers(&brick->ledger.members))
        if (!uuid_equal(&members->ids[fellow - 1], &brick->ledger.members.ids[fellow - 1]))
            brick->following.fellows[fellow - 1].heard_at = LONG_AGO;
    brick->ledger.members = *members;
    brick->syncing.wanted = true;
    inherit_leases(brick);
    drop_sole_mark(brick);
    if (current_stream(brick)->id == members->after.stream)
        learn_end(brick, members->after.block);
}

void announce_members(Brick *brick, const Members *synced)
{
    BrickConfig *config = &brick->config;
    if (identity_learn(&config->identity, synced) && config->members_changed)
        config->members_changed(config->context, &config->identity);
}

void become_doubted(Brick *brick)
{
    brick->ledger.doubted = true;
    brick->syncing.wanted = true;
    drop_sole_mark(brick);
}

void on_distrust(Brick *brick, PeerId from, const Message *request)
{
    if (request->distrust.verifier != brick->verifier)
        return;
    if (request->distrust.index_only) {
        brick->copying.index_is_suspect = true;
    } else if (!brick->ledger.doubted) {
        log_warning("%s has lost changes that it had on disk; it may be an old copy",
                    name_of(brick).text);
        become_doubted(brick);
        send_welcome(brick, from);
    }
}

void on_vouch(Brick *brick, PeerId from G_GNUC_UNUSED, const Message *request)
{
    if (request->vouch.verifier != brick->verifier || !stream_is_live(brick, request->stream) ||
        !brick->ledger.doubted)
        return;
    StreamState *stream = current_stream(brick);
    stream->sole_turn = MAX(stream->sole_turn, request->vouch.sole_turn);
    if (is_sole_turn(stream->sole_turn))
        inherit_leases(brick);
    brick->ledger.doubted = false;
    brick->syncing.wanted = true;
    send_progress(brick);
}
