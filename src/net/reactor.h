// The event loop that runs the core: it keeps the clock, and wakes each part at its deadline.
#pragma once

#include "base/clock.h"

#include <ev.h>
#include <glib.h>
#include <stdbool.h>

// A part of the program that has work to do at a time of its own choosing.
typedef struct Timed {
    Nanos (*deadline)(void *context);
    void (*tick)(void *context); // must move the deadline on
    void *context;
} Timed;

typedef struct Reactor {
    struct ev_loop *loop;
    Clock clock; // as of the present event
    GPtrArray *parts;
    ev_check after_sleep;
    ev_timer alarm;
    Nanos alarm_at;
    Nanos awake_until;
    ev_signal stop_signals[3];
    void (*on_stop)(void *context);
    void *stop_context;
} Reactor;

Reactor *reactor_new(void);
void reactor_free(Reactor *reactor);

// `part` must stay where it is until it is removed. A tick may add or remove any part.
void reactor_add(Reactor *reactor, Timed *part);
void reactor_remove(Reactor *reactor, Timed *part);

// For SIGTERM, SIGINT and SIGHUP.
void reactor_on_stop_signal(Reactor *reactor, void (*on_stop)(void *context), void *context);

// Polls for a moment before it next sleeps. Waking a sleeping core takes longer than serving a
// small request, and a program that has just been answered usually asks again at once.
void reactor_stay_awake(Reactor *reactor);

// Handles events until `is_over` says so.
void reactor_run_until(Reactor *reactor, bool (*is_over)(void *context), void *context);
