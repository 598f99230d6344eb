#include "net/reactor.h"

#include <sched.h>
#include <signal.h>

#define POLL_TIME (50 * MICROSECOND)

static void on_wake(struct ev_loop *loop G_GNUC_UNUSED, ev_check *watcher, int events G_GNUC_UNUSED)
{
    Reactor *reactor = watcher->data;
    clock_refresh(&reactor->clock);
}

static void on_alarm(struct ev_loop *loop G_GNUC_UNUSED, ev_timer *watcher,
                     int events G_GNUC_UNUSED)
{
    Reactor *reactor = watcher->data;
    reactor->alarm_at = NEVER;
}

Reactor *reactor_new(void)
{
    Reactor *reactor = g_new0(Reactor, 1);
    reactor->loop = ev_loop_new(EVFLAG_NOENV);
    if (!reactor->loop)
        g_error("cannot make an event loop");
    reactor->parts = g_ptr_array_new();
    reactor->alarm_at = NEVER;
    clock_refresh(&reactor->clock);
    ev_check_init(&reactor->after_sleep, on_wake);
    ev_set_priority(&reactor->after_sleep, EV_MAXPRI);
    ev_init(&reactor->alarm, on_alarm);
    reactor->after_sleep.data = reactor->alarm.data = reactor;
    ev_check_start(reactor->loop, &reactor->after_sleep);
    return reactor;
}

void reactor_free(Reactor *reactor)
{
    for (size_t i = 0; i < G_N_ELEMENTS(reactor->stop_signals); i++)
        ev_signal_stop(reactor->loop, &reactor->stop_signals[i]);
    ev_loop_destroy(reactor->loop);
    g_ptr_array_unref(reactor->parts);
    g_free(reactor);
}

void reactor_add(Reactor *reactor, Timed *part)
{
    g_ptr_array_add(reactor->parts, part);
}

void reactor_remove(Reactor *reactor, Timed *part)
{
    g_ptr_array_remove(reactor->parts, part);
}

// One part's tick may give another work, so this goes round until none is due. That also makes up
// for a part that is skipped because a tick removed another. Returns the next deadline.
static Nanos tick_all_due(Reactor *reactor)
{
    for (;;) {
        Nanos earliest = NEVER;
        for (guint i = 0; i < reactor->parts->len; i++) {
            const Timed *part = reactor->parts->pdata[i];
            Nanos deadline = part->deadline(part->context);
            if (deadline <= reactor->clock.steady)
                part->tick(part->context);
            earliest = MIN(earliest, deadline);
        }
        if (earliest > reactor->clock.steady)
            return earliest;
    }
}

// An alarm that comes early does no harm, so it is moved only to bring it forward.
static void set_alarm(Reactor *reactor, Nanos deadline)
{
    if (deadline >= reactor->alarm_at)
        return;
    reactor->alarm_at = deadline;
    ev_timer_stop(reactor->loop, &reactor->alarm);
    ev_timer_set(&reactor->alarm, (double)(deadline - reactor->clock.steady) / SECOND, 0);
    ev_timer_start(reactor->loop, &reactor->alarm);
}

static void on_signal(struct ev_loop *loop G_GNUC_UNUSED, ev_signal *watcher,
                      int events G_GNUC_UNUSED)
{
    const Reactor *reactor = watcher->data;
    reactor->on_stop(reactor->stop_context);
}

static bool is_under_nohup(void)
{
    struct sigaction action;
    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void reactor_on_stop_signal(Reactor *reactor, void (*on_stop)(void *context), void *context)
{
    const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    reactor->on_stop = on_stop;
    reactor->stop_context = context;
    for (size_t i = 0; i < G_N_ELEMENTS(reactor->stop_signals); i++) {
        ev_signal *watcher = &reactor->stop_signals[i];
        ev_signal_init(watcher, on_signal, numbers[i]);
        watcher->data = reactor;
        if (numbers[i] != SIGHUP || !is_under_nohup())
            ev_signal_start(reactor->loop, watcher);
    }
}

void reactor_stay_awake(Reactor *reactor)
{
    reactor->awake_until = reactor->clock.steady + POLL_TIME;
}

void reactor_run_until(Reactor *reactor, bool (*is_over)(void *context), void *context)
{
    clock_refresh(&reactor->clock);
    for (;;) {
        set_alarm(reactor, tick_all_due(reactor));
        if (is_over(context))
            return;
        bool polls = reactor->clock.steady < reactor->awake_until;
        if (polls)
            sched_yield(); // the program may be waiting for this very core
        ev_run(reactor->loop, polls ? EVRUN_NOWAIT : EVRUN_ONCE);
    }
}
