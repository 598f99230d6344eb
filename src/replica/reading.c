// Reads go to the best-ranked brick, and on to the next if that one fails or stays silent.
#include "replica/state.h"

#include <errno.h>

struct Read {
    GList link;
    Question question;
    ReadDone *done;
    void *context;
    BrickNumber brick;
    Nanos asked_at;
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

// False if no brick can answer.
static bool ask_next_brick(Replica *replica, Read *read)
{
    BrickSet able = replica->in_service & ~read->unable;
    // While every able brick's link is down, the read waits for one to come back.
    if (able && !(able & replica->routed)) {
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

Read *replica_read(Replica *replica, const Query *query, ReadDone *done, void *context)
{
    Reading *reading = &replica->reading;
    Read *read = g_new(Read, 1);
    *read = (Read){
        .link.data = read,
        .question = {++reading->last_tag, replica->positions.released, *query},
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

void on_answer(Replica *replica, BrickNumber from, const Message *message)
{
    Read *read = g_hash_table_lookup(replica->reading.by_tag, &message->answer.tag);
    if (!read)
        return;
    if (message->answer.error == 0 && message->payload) {
        finish(replica, read, message->payload);
        return;
    }
    // A brick that has yet to apply enough is asked again when its time is up, if no other can be.
    if (message->answer.error != EAGAIN)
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
        if (served && replica->clock->steady < due)
            reading->check_at = MIN(reading->check_at, due);
        else if (!ask_next_brick(replica, read))
            finish(replica, read, NULL);
    }
}

BlockNumber replica_read_floor(const Replica *replica)
{
    const GList *oldest = replica->reading.reads.head;
    return oldest ? ((const Read *)oldest->data)->question.needs : replica->positions.released;
}
