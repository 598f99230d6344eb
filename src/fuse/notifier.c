// Tells the kernel to drop what it has cached. Such a notice can block until other requests are
// answered, so it goes from a thread of its own. At most one waits for each object or name.
#include "fuse/state.h"

#include <string.h>

typedef struct Notice {
    ObjectId id;
    bool is_due_again; // it was asked for when the kernel may have had it already
    char name[];       // in directory `id`; empty for the object itself
} Notice;

static guint hash_notice(const void *item)
{
    const Notice *notice = item;
    return hash_id(&notice->id) ^ g_str_hash(notice->name);
}

static gboolean is_same_notice(const void *a, const void *b)
{
    const Notice *left = a, *right = b;
    return left->id == right->id && strcmp(left->name, right->name) == 0;
}

static void send_notice(void *context, void *item)
{
    const Session *session = context;
    const Notice *notice = item;
    if (*notice->name)
        fuse_lowlevel_notify_inval_entry(session->fuse, notice->id, notice->name,
                                         strlen(notice->name));
    fuse_lowlevel_notify_inval_inode(session->fuse, notice->id, 0, 0);
}

static void on_sent(void *context, void *item)
{
    Session *session = context;
    Notice *notice = item;
    if (notice->is_due_again) {
        notice->is_due_again = false;
        worker_submit(session->notifier, notice);
    } else {
        g_hash_table_remove(session->notices, notice);
        g_free(notice);
    }
}

void notifier_start(Session *session)
{
    WorkerConfig config = {.name = "notifier",
                           .run = send_notice,
                           .done = on_sent,
                           .discard = g_free,
                           .context = session};
    session->notifier = worker_new(session->reactor->loop, &config);
    session->notices = g_hash_table_new(hash_notice, is_same_notice);
}

void notifier_stop(Session *session)
{
    g_hash_table_unref(session->notices);
    worker_free(session->notifier);
}

static void notify(Session *session, ObjectId id, const char *name)
{
    size_t size = strlen(name) + 1;
    g_autofree Notice *notice = g_malloc0(sizeof(Notice) + size);
    notice->id = id;
    memcpy(notice->name, name, size);
    Notice *earlier = g_hash_table_lookup(session->notices, notice);
    if (earlier) {
        earlier->is_due_again = true;
        return;
    }
    g_hash_table_add(session->notices, notice);
    worker_submit(session->notifier, g_steal_pointer(&notice));
}

void notify_object(Session *session, ObjectId id)
{
    notify(session, id, "");
}

void notify_unknown_outcome(Session *session, const Call *call)
{
    distrust_sizes(session);
    bool names_xattr = call->type == CALL_SETXATTR || call->type == CALL_REMOVEXATTR;
    notify(session, call->id, call->name && !names_xattr ? call->name : "");
    if (call->other)
        notify(session, call->other, call->other_name ? call->other_name : "");
}
