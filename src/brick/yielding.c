// Sharing the brick's uplink between the blocks that it passes on and the answers to large reads.
//
// Read-ahead keeps many answers on their way, and a block that queues behind them holds its writer
// up. So once blocks have had to wait, each mount has one large answer on its way at a time.
#include "brick/state.h"

#define CROWDED_TIME SECOND
// The links do not say when an answer has arrived.
#define LOOK_INTERVAL MILLISECOND
#define MAX_YIELDED_BYTES (16 * MIB)

static size_t bulk_of(const Message *answer)
{
    return bytes_of(answer->payload).size;
}

void note_crowded_uplink(Brick *brick)
{
    brick->yielding.crowded_until = now_of(brick) + CROWDED_TIME;
}

static bool must_yield(const Brick *brick, PeerId mount)
{
    return now_of(brick) < brick->yielding.crowded_until &&
           links_health(brick->config.links, mount).backlog_bytes > 0;
}

void send_yielding(Brick *brick, PeerId to, Message answer)
{
    Yielding *yielding = &brick->yielding;
    if (bulk_of(&answer) < LARGE_BULK_BYTES || yielding->bytes >= MAX_YIELDED_BYTES ||
        (yielding->answers.length == 0 && !must_yield(brick, to))) {
        brick_send(brick, to, answer);
        return;
    }
    yielding->bytes += bulk_of(&answer);
    g_queue_push_tail(&yielding->answers, postponed_new(to, &answer));
    yielding->look_at = now_of(brick);
}

void send_yielded(Brick *brick)
{
    Yielding *yielding = &brick->yielding;
    if (now_of(brick) < yielding->look_at)
        return;
    yielding->look_at = now_of(brick) + LOOK_INTERVAL;
    for (GList *link = yielding->answers.head, *next; link; link = next) {
        next = link->next;
        Postponed *answer = link->data;
        if (must_yield(brick, answer->to))
            continue;
        yielding->bytes -= bulk_of(answer->message);
        brick_send(brick, answer->to, *answer->message);
        postponed_free(answer);
        g_queue_delete_link(&yielding->answers, link);
    }
}

Nanos yielding_deadline(const Brick *brick)
{
    return brick->yielding.answers.length > 0 ? brick->yielding.look_at : NEVER;
}
