#include "fuse/sweeper.h"

#define MAX_THREADS 32

struct Sweeper {
    Session *session;
    void (*swept)(Session *session, const Sweep *sweep);
    Worker *threads[MAX_THREADS]; // each is started when it is first needed
    GQueue waiting;
    unsigned unfinished;
    Nanos moved_at;
};

static void run_sweep(void *context, void *item)
{
    const Sweeper *sweeper = context;
    const Sweep *sweep = item;
    for (guint i = 0; i < sweep->ranges->len; i++) {
        Range range = g_array_index(sweep->ranges, Range, i);
        fuse_lowlevel_notify_inval_inode(sweeper->session->fuse, sweep->id, (off_t)range.offset,
                                         (off_t)range.length);
    }
}

static void sweep_free(void *item)
{
    Sweep *sweep = item;
    g_array_unref(sweep->ranges);
    g_free(sweep);
}

static void dispatch(Sweeper *sweeper);

static void on_swept(void *context, void *item)
{
    Sweeper *sweeper = context;
    Sweep *sweep = item;
    sweeper->unfinished--;
    dispatch(sweeper);
    if (sweep->owner)
        sweeper->swept(sweeper->session, sweep);
    sweep_free(sweep);
}

static void dispatch(Sweeper *sweeper)
{
    const Reactor *reactor = sweeper->session->reactor;
    WorkerConfig config = {.name = "sweeper",
                           .run = run_sweep,
                           .done = on_swept,
                           .discard = sweep_free,
                           .context = sweeper};
    for (unsigned i = 0; i < MAX_THREADS && sweeper->waiting.length > 0; i++) {
        if (!sweeper->threads[i])
            sweeper->threads[i] = worker_new(reactor->loop, &config);
        if (worker_is_idle(sweeper->threads[i])) {
            Sweep *sweep = g_queue_pop_head(&sweeper->waiting);
            sweep->began_at = sweeper->moved_at = reactor->clock.steady;
            worker_submit(sweeper->threads[i], sweep);
        }
    }
}

Sweeper *sweeper_new(Session *session, void (*swept)(Session *session, const Sweep *sweep))
{
    Sweeper *sweeper = g_new(Sweeper, 1);
    *sweeper = (Sweeper){.session = session, .swept = swept};
    return sweeper;
}

void sweeper_free(Sweeper *sweeper)
{
    for (unsigned i = 0; i < MAX_THREADS && sweeper->threads[i]; i++)
        worker_free(sweeper->threads[i]);
    g_free(sweeper);
}

Sweep *sweeper_submit(Sweeper *sweeper, ObjectId id, GArray *ranges, void *owner)
{
    Sweep *sweep = g_new(Sweep, 1);
    *sweep = (Sweep){.id = id, .ranges = ranges, .owner = owner};
    sweeper->unfinished++;
    g_queue_push_tail(&sweeper->waiting, sweep);
    dispatch(sweeper);
    return sweep;
}

bool sweeper_is_idle(const Sweeper *sweeper)
{
    return sweeper->unfinished == 0;
}

Nanos sweeper_moved_at(const Sweeper *sweeper)
{
    return sweeper->moved_at;
}
