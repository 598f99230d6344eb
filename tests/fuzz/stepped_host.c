#include "stepped_host.h"

#include "base/random.h"
#include "net/reactor.h"
#include "net/worker.h"

struct Worker {
    WorkerConfig config;
    GQueue waiting;
    GQueue done;
};

static Worker workers[WORKERS];
static unsigned worker_count;

Worker *worker_new(struct ev_loop *loop G_GNUC_UNUSED, const WorkerConfig *config)
{
    g_assert(worker_count < WORKERS);
    workers[worker_count] = (Worker){.config = *config};
    return &workers[worker_count++];
}

void worker_stop(Worker *worker G_GNUC_UNUSED)
{
}

void worker_free(Worker *worker)
{
    g_queue_clear_full(&worker->waiting, worker->config.discard);
    g_queue_clear_full(&worker->done, worker->config.discard);
    worker_count--;
}

void worker_submit(Worker *worker, void *item)
{
    g_queue_push_tail(&worker->waiting, item);
}

bool worker_is_idle(const Worker *worker)
{
    return worker->waiting.length == 0 && worker->done.length == 0;
}

bool run_next_item(unsigned worker)
{
    const WorkerConfig *config = &workers[worker].config;
    void *item = g_queue_pop_head(&workers[worker].waiting);
    if (item) {
        config->run(config->context, item);
        g_queue_push_tail(&workers[worker].done, item);
    }
    return item != NULL;
}

bool give_back_next_item(unsigned worker)
{
    const WorkerConfig *config = &workers[worker].config;
    void *item = g_queue_pop_head(&workers[worker].done);
    if (item)
        config->done(config->context, item);
    return item != NULL;
}

void reactor_add(Reactor *reactor G_GNUC_UNUSED, Timed *part G_GNUC_UNUSED)
{
}

void reactor_remove(Reactor *reactor G_GNUC_UNUSED, Timed *part G_GNUC_UNUSED)
{
}

uint64_t random_u64(void)
{
    return 0;
}
