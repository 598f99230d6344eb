#include "world.h"

#include <stdlib.h>

#define FIRST_INSTANT (1000 * SECOND)
#define WALL_AHEAD (1700000000 * SECOND)
#define MAX_EVENTS_AT_ONE_INSTANT 1000000

World *world_new(uint32_t seed, FILE *trace)
{
    World *world = g_new0(World, 1);
    world->clock.steady = FIRST_INSTANT;
    world->random = g_rand_new_with_seed(seed);
    world->timers = g_sequence_new(NULL);
    world->own_clocks = g_ptr_array_new();
    world->trace = trace;
    world_begin_event(world);
    return world;
}

void world_free(World *world)
{
    g_assert(g_sequence_is_empty(world->timers));
    g_sequence_free(world->timers);
    g_ptr_array_unref(world->own_clocks);
    g_rand_free(world->random);
    g_free(world);
}

static void set_own_clock(const World *world, OwnClock *clock)
{
    clock->shown = world->clock;
    clock->shown.steady += clock->steady_ahead;
    clock->shown.wall.seconds += clock->wall_seconds_ahead;
}

void world_add_clock(World *world, OwnClock *clock)
{
    set_own_clock(world, clock);
    g_ptr_array_add(world->own_clocks, clock);
}

void world_remove_clock(World *world, OwnClock *clock)
{
    g_ptr_array_remove(world->own_clocks, clock);
}

void world_begin_event(World *world)
{
    REQUIRE(++world->events_at_this_instant < MAX_EVENTS_AT_ONE_INSTANT,
            "time stands still: a deadline never moves on");
    world->actor = 0;
    Nanos wall = WALL_AHEAD + world->clock.steady + (Nanos)++world->events;
    world->clock.wall = (Timestamp){wall / SECOND, (uint32_t)(wall % SECOND)};
    for (unsigned i = 0; i < world->own_clocks->len; i++)
        set_own_clock(world, world->own_clocks->pdata[i]);
}

static void advance(World *world, Nanos time)
{
    if (time > world->clock.steady) {
        world->clock.steady = time;
        world->events_at_this_instant = 0;
    }
    world_begin_event(world);
}

bool world_step(World *world, Nanos limit)
{
    GSequenceIter *first = g_sequence_get_begin_iter(world->timers);
    Timer *timer = g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
    if (!timer || timer->due > limit) {
        advance(world, limit);
        return false;
    }
    advance(world, timer->due);
    timer_clear(timer);
    timer->fire(timer->context);
    return true;
}

static int compare_timers(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    const Timer *a = left;
    const Timer *b = right;
    if (a->due != b->due)
        return a->due < b->due ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

void timer_set(World *world, Timer *timer, Nanos due)
{
    due = MAX(due, world->clock.steady);
    if (timer->place && timer->due == due)
        return;
    timer_clear(timer);
    if (due == NEVER)
        return;
    timer->due = due;
    timer->order = world->timers_set++;
    timer->place = g_sequence_insert_sorted(world->timers, timer, compare_timers, NULL);
}

void timer_clear(Timer *timer)
{
    g_clear_pointer(&timer->place, g_sequence_remove);
}

uint64_t random_between(World *world, uint64_t least, uint64_t most)
{
    uint64_t high = g_rand_int(world->random);
    return least + (high << 32 | g_rand_int(world->random)) % (most - least + 1);
}

uint64_t random_scale(World *world, uint64_t least, uint64_t most)
{
    uint64_t bits = random_between(world, g_bit_storage(least), g_bit_storage(most));
    uint64_t top = (UINT64_C(1) << bits) - 1;
    return random_between(world, MAX(least, top / 2), MIN(most, top));
}

Nanos random_time(World *world, Span span)
{
    return (Nanos)random_scale(world, (uint64_t)span.least, (uint64_t)span.most);
}

bool random_chance(World *world, unsigned percent)
{
    return percent > 0 && random_between(world, 0, 99) < percent;
}

void world_print(const World *world, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(world->trace, "%11.6f %s\n", (double)(world->clock.steady - FIRST_INSTANT) / SECOND,
            line);
}

void fail_run(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "%s\n", reason);
    abort();
}
