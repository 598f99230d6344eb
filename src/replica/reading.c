// Reads go to the best-ranked brick, and on to the next if that one fails or stays silent.
#include "replica/state.h"

#include <errno.h>

// A brick drops answers that its queue cannot take, so further reads wait here.
#define MAX_ASKED_BYTES (8 * MIB)
#define MAX_ASKED_BY_ALL_MOUNTS (32 * MIB)
#define LIST_ANSWER_BYTES (64 * KIB)

struct Read {
    GList link;
    Question question;
    ReadDone *done;
    void *context;
    uint64_t mark;
    BrickNumber only; // the one brick that may answer, or 0
    BrickNumber brick;
    uint64_t bytes; // its part of `asked_bytes`; 0 until it is first sent
    uint64_t turn;  // a brick answers in this order
    Nanos asked_at; // or when the brick last answered an earlier read
    BrickSet asked;
    BrickSet unable;
};

void reading_init(Replica *replica)
{
    replica->reading.by_tag = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    replica->reading.check_at = NEVER;
}

void reading_clear(Replica *replica)
{
    g_hash_table_unref(replica->reading.by_tag);
}

static bool has_room(const Replica *replica)
{
    uint64_t share = MAX_ASKED_BY_ALL_MOUNTS / MAX(replica->tenants.count, 1);
    return replica->reading.asked_bytes < MIN(share, MAX_ASKED_BYTES);
}

static bool take_room(Replica *replica, Read *read)
{
    const Query *query = &read->question.query;
    uint64_t bytes = query->type == QUERY_READ ? MAX(query->limit, 1) : LIST_ANSWER_BYTES;
    if (read->bytes == 0 && has_room(replica)) {
        read->bytes = bytes;
        replica->reading.asked_bytes += bytes;
    }
    return read->bytes > 0;
}

static bool may_get_bricks_back(const Replica *replica)
{
    FOR_EACH_BRICK (brick, replica->numbers)
        if (replica->members[brick - 1].state != MEMBER_FAILED)
            return true;
    return false;
}

// False if no brick can answer.
static bool ask_next_brick(Replica *replica, Read *read)
{
    BrickSet able = replica->in_service & ~read->unable;
    if (read->only && replica->state != REPLICA_OPENING) {
        able &= brick_bit(read->only) & replica->routed;
        if (!able)
            return false;
    }
    // While every able brick's link is down, the read waits for one to come back.
    if (replica->state == REPLICA_OPENING ||
        (able ? !(able & replica->routed) || !take_room(replica, read)
              : !read->unable && may_get_bricks_back(replica))) {
        read->brick = 0;
        return true;
    }
    able &= replica->routed;
    if ((able & ~read->asked) == 0)
        read->asked = 0;
    for (unsigned i = 0; i < replica->ranking.count; i++) {
        BrickNumber brick = replica->ranking.bricks[i];
        if (!(able & ~read->asked & brick_bit(brick)))
            continue;
        read->brick = brick;
        read->turn = ++replica->reading.last_turn;
        read->asked |= brick_bit(brick);
        read->asked_at = replica->clock->steady;
        replica->reading.check_at =
            MIN(replica->reading.check_at, read->asked_at + replica->config.brick_timeout);
        send_to(replica, brick,
                &(Message){.type = MESSAGE_QUERY,
                           .stream = replica->terms.id,
                           .question = read->question});
        return true;
    }
    return false;
}

Read *replica_read(Replica *replica, BrickNumber only, const Query *query, ReadDone *done,
                   void *context)
{
    Reading *reading = &replica->reading;
    Read *read = g_new(Read, 1);
    *read = (Read){
        .link.data = read,
        .question = {++reading->last_tag, replica->positions.released, *query},
        .mark = reading->mark,
        .only = only,
        .done = done,
        .context = context,
    };
    g_queue_push_tail_link(&reading->reads, &read->link);
    g_hash_table_insert(reading->by_tag, &read->question.tag, read);
    if (!ask_next_brick(replica, read))
        reading->check_at = replica->clock->steady;
    return read;
}

void replica_cancel_read(Replica *replica, Read *read)
{
    if (!has_room(replica))
        replica->reading.check_at = replica->clock->steady;
    replica->reading.asked_bytes -= read->bytes;
    g_queue_unlink(&replica->reading.reads, &read->link);
    g_hash_table_remove(replica->reading.by_tag, &read->question.tag);
    if (replica->reading.reads.length == 0)
        replica->reading.check_at = NEVER;
}

static void finish(Replica *replica, Read *read, GBytes *answer)
{
    read->done(read->context, &read->question.query, answer);
    replica_cancel_read(replica, read);
}

// On a slow link answers queue up. Those behind one that has come are not late.
static void note_answer(Replica *replica, BrickNumber from, const Read *answered)
{
    Nanos now = replica->positions.answered_at = replica->clock->steady;
    for (GList *link = answered->link.next; link && from == answered->brick; link = link->next) {
        Read *read = link->data;
        if (read->brick == from && read->turn > answered->turn)
            read->asked_at = now;
    }
}

void on_answer(Replica *replica, BrickNumber from, const Message *message)
{
    Read *read = g_hash_table_lookup(replica->reading.by_tag, &message->answer.tag);
    member_of(replica, from)->has_late_read = false;
    if (!read)
        return;
    if (message->answer.error == 0 && message->payload) {
        note_answer(replica, from, read);
        finish(replica, read, message->payload);
        return;
    }
    // A brick that has yet to apply enough is asked again when its time is up, if no other can be.
    if (message->answer.error != EAGAIN || read->only)
        read->unable |= brick_bit(from);
    else if ((replica->routed & ~read->unable & ~read->asked) == 0)
        return;
    if (from == read->brick && !ask_next_brick(replica, read))
        finish(replica, read, NULL);
}

void reroute_reads(Replica *replica)
{
    Reading *reading = &replica->reading;
    reading->check_at = NEVER;
    for (GList *link = reading->reads.head, *next; link; link = next) {
        next = link->next;
        Read *read = link->data;
        Nanos due = read->asked_at + replica->config.brick_timeout;
        bool served = read->brick && (replica->routed & brick_bit(read->brick));
        if (served && replica->clock->steady < due) {
            reading->check_at = MIN(reading->check_at, due);
            continue;
        }
        if (served)
            member_of(replica, read->brick)->has_late_read = true;
        read->unable = 0; // they may have healed meanwhile
        if (!ask_next_brick(replica, read))
            finish(replica, read, NULL);
    }
}

void restart_reads(Replica *replica)
{
    for (GList *link = replica->reading.reads.head; link; link = link->next) {
        Read *read = link->data;
        read->question.needs = read->brick = read->asked = read->unable = 0;
    }
    reroute_reads(replica);
}

void replica_mark_reads(Replica *replica, uint64_t mark)
{
    replica->reading.mark = mark;
}

uint64_t replica_oldest_mark(const Replica *replica)
{
    const GList *oldest = replica->reading.reads.head;
    return oldest ? ((const Read *)oldest->data)->mark : replica->reading.mark;
}

uint64_t replica_last_read(const Replica *replica)
{
    return replica->reading.last_tag;
}

uint64_t replica_oldest_read(const Replica *replica)
{
    const GList *oldest = replica->reading.reads.head;
    return oldest ? ((const Read *)oldest->data)->question.tag : replica->reading.last_tag + 1;
}
