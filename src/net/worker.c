#include "net/worker.h"

#include <glib.h>
#include <signal.h>
#include <sys/resource.h>

struct Worker {
    WorkerConfig config;
    struct ev_loop *loop;
    ev_async wake_loop;
    pthread_t thread;
    unsigned outstanding;

    pthread_mutex_t lock; // over the rest
    pthread_cond_t has_work;
    GQueue waiting;
    GQueue finished;
    bool stopping;
};

static void *work(void *argument)
{
    Worker *worker = argument;
    // On Linux this is the thread's alone.
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + worker->config.niceness);
    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping || (worker->config.runs_all && worker->waiting.length > 0)) {
        GList *link = g_queue_pop_head_link(&worker->waiting);
        if (!link) {
            pthread_cond_wait(&worker->has_work, &worker->lock);
            continue;
        }
        pthread_mutex_unlock(&worker->lock);
        worker->config.run(worker->config.context, link->data);
        bool may_wait = worker->config.may_wait && worker->config.may_wait(link->data);
        pthread_mutex_lock(&worker->lock);
        g_queue_push_tail_link(&worker->finished, link);
        if (may_wait && worker->waiting.length > 0 && worker->finished.length == 1)
            continue;
        pthread_mutex_unlock(&worker->lock);
        ev_async_send(worker->loop, &worker->wake_loop);
        pthread_mutex_lock(&worker->lock);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void on_finished(struct ev_loop *loop G_GNUC_UNUSED, ev_async *watcher,
                        int events G_GNUC_UNUSED)
{
    Worker *worker = watcher->data;
    pthread_mutex_lock(&worker->lock);
    GQueue finished = worker->finished;
    g_queue_init(&worker->finished);
    pthread_mutex_unlock(&worker->lock);
    for (void *item; (item = g_queue_pop_head(&finished));) {
        worker->outstanding--;
        worker->config.done(worker->config.context, item);
    }
}

pthread_t thread_start(const char *name, void *(*run)(void *argument), void *argument)
{
    // Signals are the loop's business, so the thread starts with all of them blocked.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        g_error("cannot start a thread: %s", g_strerror(error));
    pthread_setname_np(thread, name);
    return thread;
}

Worker *worker_new(struct ev_loop *loop, const WorkerConfig *config)
{
    Worker *worker = g_new0(Worker, 1);
    worker->config = *config;
    worker->loop = loop;
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->has_work, NULL);
    ev_async_init(&worker->wake_loop, on_finished);
    worker->wake_loop.data = worker;
    ev_async_start(loop, &worker->wake_loop);
    worker->thread = thread_start(config->name, work, worker);
    return worker;
}

void worker_stop(Worker *worker)
{
    ev_async_stop(worker->loop, &worker->wake_loop);
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->has_work);
}

void worker_free(Worker *worker)
{
    if (!worker->stopping)
        worker_stop(worker);
    pthread_join(worker->thread, NULL);
    g_queue_clear_full(&worker->finished, worker->config.discard);
    g_queue_clear_full(&worker->waiting, worker->config.discard);
    pthread_cond_destroy(&worker->has_work);
    pthread_mutex_destroy(&worker->lock);
    g_free(worker);
}

void worker_submit(Worker *worker, void *item)
{
    worker->outstanding++;
    pthread_mutex_lock(&worker->lock);
    g_queue_push_tail(&worker->waiting, item);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->has_work);
}

bool worker_is_idle(const Worker *worker)
{
    return worker->outstanding == 0;
}
