#include "net/link_speed.h"

#define MAX_FLIGHTS 65536
#define MIN_EVIDENCE_FRAMES 3
#define EVIDENCE_LIFE (5 * SECOND)
// What each receipt leaves of the sums. Five bring a tenfold change to within a factor of two.
#define KEPT_SHARE 0.6

typedef struct Flight {
    uint64_t bytes;
    Nanos sent_at;
} Flight;

void link_speed_clear(LinkSpeed *speed)
{
    g_queue_clear_full(&speed->flights, g_free);
    *speed = (LinkSpeed){0};
}

bool link_speed_is_full(const LinkSpeed *speed)
{
    return speed->flights.length >= MAX_FLIGHTS;
}

static bool is_stale(const LinkSpeed *speed, Nanos now)
{
    return speed->flights.length == 0 && now - speed->receipt_at >= EVIDENCE_LIFE;
}

static double busy_time_of(const LinkSpeed *speed, const Flight *flight, Nanos now)
{
    return (double)(now - MAX(flight->sent_at, speed->receipt_at));
}

void link_speed_note_sent(LinkSpeed *speed, uint64_t bytes, Nanos now)
{
    if (is_stale(speed, now))
        link_speed_clear(speed);
    Flight flight = {bytes, now};
    g_queue_push_tail(&speed->flights, g_memdup2(&flight, sizeof flight));
    speed->backlog_bytes += bytes;
}

bool link_speed_note_receipt(LinkSpeed *speed, uint32_t frames, Nanos now)
{
    if (frames == 0 || frames > speed->flights.length)
        return false;
    // Receipts that are read together are one sample, or the later would seem to take no time.
    if (now > speed->receipt_at) {
        speed->bytes *= KEPT_SHARE;
        speed->busy_time *= KEPT_SHARE;
    }
    for (uint32_t i = 0; i < frames; i++) {
        g_autofree Flight *flight = g_queue_pop_head(&speed->flights);
        speed->backlog_bytes -= flight->bytes;
        speed->bytes += (double)flight->bytes;
        speed->busy_time += busy_time_of(speed, flight, now);
        speed->receipt_at = now;
    }
    speed->frames += frames;
    return true;
}

static uint64_t rate(double bytes, double time)
{
    return MAX(1, (uint64_t)(bytes * SECOND / MAX(time, MICROSECOND)));
}

uint64_t link_speed_bytes_per_second(const LinkSpeed *speed, Nanos now)
{
    if (speed->frames < MIN_EVIDENCE_FRAMES || is_stale(speed, now))
        return 0;
    uint64_t measured = rate(speed->bytes, speed->busy_time);
    if (speed->flights.length == 0)
        return measured;
    // The best that the oldest frame can still show is a receipt at this very moment.
    const Flight *oldest = speed->flights.head->data;
    uint64_t at_best = rate(speed->bytes * KEPT_SHARE + (double)oldest->bytes,
                            speed->busy_time * KEPT_SHARE + busy_time_of(speed, oldest, now));
    return MIN(measured, at_best);
}
