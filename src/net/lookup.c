#include "net/lookup.h"

#include "net/worker.h"

#include <errno.h>
#include <stdatomic.h>

// Of the whole process. A thread lasts until the resolver answers, even if nobody waits for it.
static atomic_uint threads;

// The loop and the thread each hold a reference.
struct Lookup {
    atomic_uint references; // not GLib's, which ThreadSanitizer cannot see
    Address address;
    LookedUp *done;
    void *context;
    ev_async finished;

    pthread_mutex_t lock; // over the rest
    struct ev_loop *loop; // NULL once the owner has lost interest
    Endpoints endpoints;
    GError *error;
};

static void lookup_unref(Lookup *lookup)
{
    if (atomic_fetch_sub(&lookup->references, 1) > 1)
        return;
    g_clear_error(&lookup->error);
    pthread_mutex_destroy(&lookup->lock);
    g_free(lookup);
}

static void *resolve(void *argument)
{
    Lookup *lookup = argument;
    Endpoints endpoints;
    GError *error = NULL;
    endpoints_resolve(&lookup->address, &endpoints, &error);
    atomic_fetch_sub(&threads, 1);

    pthread_mutex_lock(&lookup->lock);
    lookup->endpoints = endpoints;
    lookup->error = error;
    if (lookup->loop)
        ev_async_send(lookup->loop, &lookup->finished);
    pthread_mutex_unlock(&lookup->lock);
    lookup_unref(lookup);
    return NULL;
}

static void on_finished(struct ev_loop *loop G_GNUC_UNUSED, ev_async *watcher,
                        int events G_GNUC_UNUSED)
{
    Lookup *lookup = watcher->data;
    pthread_mutex_lock(&lookup->lock);
    Endpoints endpoints = lookup->endpoints;
    g_autoptr(GError) error = g_steal_pointer(&lookup->error);
    pthread_mutex_unlock(&lookup->lock);
    lookup->done(lookup->context, &endpoints, error);
}

Lookup *lookup_new(struct ev_loop *loop, const Address *address, LookedUp *done, void *context)
{
    Lookup *lookup = g_new(Lookup, 1);
    *lookup = (Lookup){.address = *address, .done = done, .context = context, .loop = loop};
    atomic_init(&lookup->references, 1);
    pthread_mutex_init(&lookup->lock, NULL);
    ev_async_init(&lookup->finished, on_finished);
    lookup->finished.data = lookup;
    ev_async_start(loop, &lookup->finished);
    if (atomic_load(&threads) >= MAX_LOOKUPS) {
        fail(&lookup->error, EAGAIN, "cannot resolve the name %s: the resolver does not answer",
             address->host);
        ev_async_send(loop, &lookup->finished);
        return lookup;
    }
    atomic_fetch_add(&threads, 1);
    atomic_fetch_add(&lookup->references, 1);
    pthread_detach(thread_start("lookup", resolve, lookup));
    return lookup;
}

void lookup_free(Lookup *lookup)
{
    pthread_mutex_lock(&lookup->lock);
    ev_async_stop(lookup->loop, &lookup->finished);
    lookup->loop = NULL;
    pthread_mutex_unlock(&lookup->lock);
    lookup_unref(lookup);
}
