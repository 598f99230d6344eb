// Commits. One sync runs at a time and covers all that came before it, so requests that arrive
// meanwhile share the next one.
#include "brick/state.h"

void note_marks(Brick *brick, Marks marks)
{
    StreamState *stream = current_stream(brick);
    if (!stream->ended)
        stream->committed = MAX(stream->committed, marks.committed);
    brick->released = MAX(brick->released, marks.released);
    if (position_within(brick->kept, marks.kept))
        brick->kept = marks.kept;
}

void want_durable(Brick *brick, BlockNumber through)
{
    Syncing *syncing = &brick->syncing;
    syncing->last = MAX(syncing->last, through);
    if (syncing->first <= brick->durable)
        syncing->first = syncing->last;
}

void want_durable_now(Brick *brick)
{
    if (!brick->syncing.running && brick->holding.whole > brick->durable)
        brick->syncing.wanted = true;
}

void promise(Brick *brick, PeerId to, Message message)
{
    brick->syncing.wanted = true;
    // A peer that asks again, as it does while a disk hangs, needs only the newest reply.
    for (GList *link = brick->syncing.promises.head; link; link = link->next) {
        Postponed *earlier = link->data;
        if (earlier->to == to && earlier->message->type == message.type) {
            message_free(earlier->message);
            earlier->message = message_copy(&message);
            return;
        }
    }
    if (brick->syncing.promises.length == MAX_PROMISES)
        postponed_free(g_queue_pop_head(&brick->syncing.promises));
    g_queue_push_tail(&brick->syncing.promises, postponed_new(to, &message));
}

void drop_promises(Brick *brick)
{
    g_queue_clear_full(&brick->syncing.promises, postponed_free);
    g_queue_clear_full(&brick->syncing.kept, postponed_free);
}

void note_round(Brick *brick, PeerId from, uint64_t round)
{
    Visitor *visitor = visitor_at(brick, from);
    if (visitor)
        visitor->round = MAX(visitor->round, round);
}

uint64_t round_of(Brick *brick, PeerId mount)
{
    const Visitor *visitor = visitor_at(brick, mount);
    return visitor ? visitor->round : 0;
}

Progress progress_of(Brick *brick, PeerId mount)
{
    return (Progress){
        .verifier = brick->verifier,
        .held = brick->holding.gapless,
        .durable = brick->durable,
        .applied = brick->applying.reported,
        .space = brick->space,
        .unreachable = links_down(brick->config.links, fellow_members(brick)),
        .round = round_of(brick, mount),
        .sole_turn = brick->synced.sole_turn,
        .health = health_of_brick(brick),
    };
}

// Past a fence the brick may hold a sealer's copies, which the old mount must not count. And before
// the stream and its owner are in its journal, a restart would make the brick forget them.
bool send_progress_to(Brick *brick, PeerId mount, GBytes *gaps)
{
    StreamId stream = current_stream(brick)->id;
    if (!stream_is_live(brick, stream) || brick->synced.id != stream ||
        brick->synced.owner != current_stream(brick)->owner || number_of(brick) == RECRUIT)
        return false;
    brick_send(brick, mount,
               (Message){.type = MESSAGE_PROGRESS,
                         .stream = stream,
                         .progress = progress_of(brick, mount),
                         .payload = gaps});
    return true;
}

void send_progress(Brick *brick)
{
    send_progress_to(brick, brick->mount, NULL);
}

static void answer_probe(Brick *brick, PeerId mount, BlockNumber sent)
{
    g_autoptr(GBytes) gaps = holding_list_gaps(&brick->holding, sent, MAX_GAPS_NAMED);
    send_progress_to(brick, mount, gaps);
    measure_space(brick);
}

static void take_sole_turn(Brick *brick, uint64_t turn)
{
    StreamState *stream = current_stream(brick);
    if (turn <= stream->sole_turn || members_count(&brick->ledger.members) != 2 ||
        (is_sole_turn(turn) && (brick->ledger.doubted || is_healing(brick))))
        return;
    stream->sole_turn = turn;
    if (is_sole_turn(turn))
        inherit_leases(brick);
    brick->syncing.wanted = true;
}

void on_commit(Brick *brick, PeerId from, const Message *request)
{
    const Commit *commit = &request->commit;
    // Also from a later stream: the round shows the mount that this brick has gone back.
    if (request->stream >= current_stream(brick)->id)
        note_round(brick, from, commit->round);
    if (!stream_is_live(brick, request->stream)) {
        refuse(brick, from, request);
        return;
    }
    if (commit->only_asks) {
        answer_probe(brick, from, 0);
        return;
    }
    Syncing *syncing = &brick->syncing;
    brick->mount = from;
    brick->following.fed_at = now_of(brick);
    take_sole_turn(brick, commit->sole_turn);
    note_marks(brick, commit->marks);
    want_durable(brick, commit->through);
    const StreamState *written =
        syncing->running ? ledger_newest(&syncing->ledger) : &brick->synced;
    if (commit->apply && written->committed < commit->marks.committed)
        syncing->wanted = true;
    if (commit->apply)
        brick->applying.awaited = MAX(brick->applying.awaited, commit->marks.committed);
    if (commit->probe)
        answer_probe(brick, from, commit->sent);
}

void sync_if_needed(Brick *brick)
{
    Syncing *syncing = &brick->syncing;
    bool can_meet_request =
        syncing->first > brick->durable && syncing->first <= brick->holding.whole;
    if (syncing->running || !(syncing->wanted || can_meet_request))
        return;
    syncing->running = true;
    syncing->wanted = false;
    syncing->through = brick->holding.whole;
    syncing->ledger = brick->ledger;
    syncing->kept = syncing->promises;
    g_queue_init(&syncing->promises);
    brick_submit(brick, (Job){.type = JOB_SYNC, .ledger = &syncing->ledger});
}

void on_synced(Brick *brick, const Job *job G_GNUC_UNUSED)
{
    Syncing *syncing = &brick->syncing;
    uint64_t turn_before = brick->synced.sole_turn;
    syncing->running = false;
    brick->synced = *ledger_newest(&syncing->ledger);
    brick->synced_tenants = syncing->ledger.tenants;
    bool gains = brick->synced.id == current_stream(brick)->id && syncing->through > brick->durable;
    if (gains) {
        brick->durable = syncing->through;
        want_durable(brick, syncing->last);
    }
    if (gains || brick->synced.sole_turn != turn_before)
        send_progress(brick);
    announce_members(brick, &syncing->ledger.members);
    for (Postponed *kept; (kept = g_queue_pop_head(&syncing->kept)); postponed_free(kept))
        brick_send(brick, kept->to, *kept->message);
}
