// Tells the kernel to drop what it has cached. Such a notice can block until other requests are
// answered, so it goes from a thread of its own.
#include "fuse/state.h"

#include <string.h>

typedef struct Notice {
    ObjectId id;
    char name[]; // in directory `id`; empty for the object itself
} Notice;

static void send_notice(void *context, void *item)
{
    const Session *session = context;
    const Notice *notice = item;
    if (*notice->name)
        fuse_lowlevel_notify_inval_entry(session->fuse, notice->id, notice->name,
                                         strlen(notice->name));
    fuse_lowlevel_notify_inval_inode(session->fuse, notice->id, 0, 0);
}

static void on_sent(void *context G_GNUC_UNUSED, void *item)
{
    g_free(item);
}

Worker *notifier_new(Session *session)
{
    WorkerConfig config = {.name = "notifier",
                           .run = send_notice,
                           .done = on_sent,
                           .discard = g_free,
                           .context = session};
    return worker_new(session->reactor->loop, &config);
}

static void notify(Session *session, ObjectId id, const char *name)
{
    size_t size = strlen(name) + 1;
    Notice *notice = g_malloc(sizeof(Notice) + size);
    notice->id = id;
    memcpy(notice->name, name, size);
    worker_submit(session->notifier, notice);
}

void notify_object(Session *session, ObjectId id)
{
    notify(session, id, "");
}

void notify_unknown_outcome(Session *session, const Call *call)
{
    session->sizes_may_be_stale = true;
    bool names_xattr = call->type == CALL_SETXATTR || call->type == CALL_REMOVEXATTR;
    notify(session, call->id, call->name && !names_xattr ? call->name : "");
    if (call->other)
        notify(session, call->other, call->other_name ? call->other_name : "");
}
