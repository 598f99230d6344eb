// Sharing the brick's uplink between the blocks that it passes on and the answers to large reads.
//
// Read-ahead keeps many answers on their way, and a block that queues behind them holds its writer
// up. So while blocks have to wait, large answers to other mounts are spaced out.
#include "brick/state.h"

#define CROWDED_TIME (200 * MILLISECOND)
// The answers get one part of the uplink in this many. Passing on a full stream takes two in three.
#define UPLINK_PARTS 4
// On a slow uplink, a longer gap could make a reader give up on the brick.
#define LONGEST_GAP (50 * MILLISECOND)
// If a reader's link is so many times as fast as the crowded one, the fellow is what is slow.
#define CLEARLY_FASTER 4
#define MAX_YIELDED_BYTES (32 * MIB)

static size_t bulk_of(const Message *answer)
{
    return bytes_of(answer->payload).size;
}

void note_crowded_uplink(Brick *brick, uint64_t bytes_per_second)
{
    brick->yielding.crowded_until = now_of(brick) + CROWDED_TIME;
    brick->yielding.bytes_per_second = bytes_per_second;
}

static Nanos gap_after(const Brick *brick, const Message *answer)
{
    const Yielding *yielding = &brick->yielding;
    if (now_of(brick) >= yielding->crowded_until)
        return 0;
    uint64_t gap = UPLINK_PARTS * bulk_of(answer) * SECOND / yielding->bytes_per_second;
    return MIN((Nanos)gap, LONGEST_GAP);
}

static bool crowds_blocks(const Brick *brick, PeerId to, const Message *answer)
{
    return to != brick->mount && bulk_of(answer) >= LARGE_BULK_BYTES &&
           links_health(brick->config.links, to).bytes_per_second <
               CLEARLY_FASTER * brick->yielding.bytes_per_second;
}

void send_yielding(Brick *brick, PeerId to, Message answer)
{
    Yielding *yielding = &brick->yielding;
    bool has_to_wait = yielding->answers.length > 0 || now_of(brick) < yielding->crowded_until;
    if (!has_to_wait || !crowds_blocks(brick, to, &answer) ||
        yielding->bytes >= MAX_YIELDED_BYTES) {
        brick_send(brick, to, answer);
        return;
    }
    yielding->bytes += bulk_of(&answer);
    g_queue_push_tail(&yielding->answers, postponed_new(to, &answer));
}

static PeerId turns_until(const Yielding *yielding, const Postponed *answer)
{
    return answer->to - yielding->last_served - 1; // wraps around
}

// The mounts take turns, so that one's read does not wait for all of another's read-ahead.
static Postponed *take_next(Yielding *yielding)
{
    Postponed *next = g_queue_peek_head(&yielding->answers);
    for (GList *link = yielding->answers.head; link; link = link->next)
        if (turns_until(yielding, link->data) < turns_until(yielding, next))
            next = link->data;
    g_queue_remove(&yielding->answers, next);
    yielding->last_served = next->to;
    return next;
}

void send_yielded(Brick *brick)
{
    Yielding *yielding = &brick->yielding;
    while (now_of(brick) >= yielding_deadline(brick)) {
        Postponed *answer = take_next(yielding);
        yielding->bytes -= bulk_of(answer->message);
        yielding->next_at = now_of(brick) + gap_after(brick, answer->message);
        brick_send(brick, answer->to, *answer->message);
        postponed_free(answer);
    }
}

Nanos yielding_deadline(const Brick *brick)
{
    return brick->yielding.answers.length > 0 ? brick->yielding.next_at : NEVER;
}
