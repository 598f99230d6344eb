// Simulated time and chance. All that happens is an event in one queue, and all that varies comes
// from one seed, so a run repeats exactly.
#pragma once

#include "base/clock.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

// The clock of a machine that started at another time, or is set wrong.
typedef struct OwnClock {
    Clock shown;
    Nanos steady_ahead;
    int64_t wall_seconds_ahead;
} OwnClock;

typedef struct World {
    Clock clock; // no two events share a wall time, so a file's ctime names the change
    GPtrArray *own_clocks;
    GRand *random;
    GSequence *timers;
    uint64_t timers_set;
    uint64_t events;
    uint64_t events_at_this_instant;
    unsigned actor; // the one peer that this event concerns, if it says so; else 0
    FILE *trace;    // NULL for none
} World;

typedef struct Timer {
    void (*fire)(void *context);
    void *context;
    Nanos due;
    uint64_t order;
    GSequenceIter *place; // NULL unless it is set
} Timer;

typedef struct Span {
    Nanos least;
    Nanos most;
} Span;

World *world_new(uint32_t seed, FILE *trace);
void world_free(World *world);

// Runs the next event. If none is due by `limit`, moves the clock there and returns false.
bool world_step(World *world, Nanos limit);
// Marks an event that comes from outside the queue. No steady time passes.
void world_begin_event(World *world);

// Whether the peer's state may have changed in this event.
static inline bool world_concerns(const World *world, unsigned peer)
{
    return world->actor == 0 || world->actor == peer;
}

// It is kept in step until it is removed.
void world_add_clock(World *world, OwnClock *clock);
void world_remove_clock(World *world, OwnClock *clock);

// NEVER clears it. Timers that are due together fire in the order they were set.
void timer_set(World *world, Timer *timer, Nanos due);
void timer_clear(Timer *timer);

// Both ends are included.
uint64_t random_between(World *world, uint64_t least, uint64_t most);
// The same, but each order of magnitude is about as likely as the next.
uint64_t random_scale(World *world, uint64_t least, uint64_t most);
Nanos random_time(World *world, Span span);
bool random_chance(World *world, unsigned percent);
#define RANDOM_ITEM(world, array) ((array)[random_between(world, 0, G_N_ELEMENTS(array) - 1)])

void world_print(const World *world, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define TRACE(world, ...) ((world)->trace ? world_print(world, __VA_ARGS__) : (void)0)

// Says why the run has failed, and aborts.
G_NORETURN void fail_run(const char *format, ...) G_GNUC_PRINTF(1, 2);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail_run(__VA_ARGS__))
