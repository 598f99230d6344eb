// A thread for work that blocks. Items are run in order, and come back to the loop in order.
#pragma once

#include <ev.h>
#include <pthread.h>
#include <stdbool.h>

typedef struct Worker Worker;

typedef struct WorkerConfig {
    const char *name;
    void (*run)(void *context, void *item);  // on the worker's thread
    void (*done)(void *context, void *item); // on the loop's
    void (*discard)(void *item);             // instead of `done`, once the worker is being freed
    void *context;
    int niceness;  // added to the thread's
    bool runs_all; // also the items that are still waiting when it stops
    // Whether an item that has run may be done along with the next. May be NULL.
    bool (*may_wait)(const void *item);
} WorkerConfig;

Worker *worker_new(struct ev_loop *loop, const WorkerConfig *config);
// No item comes back after this. It does not wait.
void worker_stop(Worker *worker);
// Waits for the item that is being run, and discards the rest. Once the worker has been stopped,
// any thread may do this, for as long as the loop exists.
void worker_free(Worker *worker);

void worker_submit(Worker *worker, void *item);
// Whether every item has come back.
bool worker_is_idle(const Worker *worker);

// A bare thread, for work that nobody will wait for. It takes no signals.
pthread_t thread_start(const char *name, void *(*run)(void *argument), void *argument);
