#include "fuse/state.h"

static void on_done(Call *call)
{
    Request *request = (Request *)call;
    Session *session = request->session;
    if (session->submitting == request)
        session->submitting = NULL;
    if (request->interrupted_at)
        g_queue_remove(&session->interrupted, request);
    if (request->link.data)
        g_queue_unlink(&session->waiting, &request->link);
    inodes_note_pages(request);

    if (!call->error) {
        request->reply(request);
    } else {
        reply_error(request);
        if (call->changed)
            notify_unknown_outcome(session, call);
    }
    histogram_add(&session->latencies[call->type], clock_steady() - request->read_at);
    g_free(request);
}

Request *request_new(fuse_req_t handle, CallType type, fuse_ino_t id, Reply *reply)
{
    const struct fuse_ctx *caller = fuse_req_ctx(handle);
    Request *request = g_new(Request, 1);
    *request = (Request){
        .call = {.type = type,
                 .caller = {.uid = caller->uid, .gid = caller->gid, .umask = caller->umask},
                 .id = id,
                 .done = on_done},
        .session = fuse_req_userdata(handle),
        .handle = handle,
        .reply = reply,
    };
    return request;
}

Request *request_through(fuse_req_t handle, CallType type, fuse_ino_t id,
                         const struct fuse_file_info *file, Reply *reply)
{
    Request *request = request_new(handle, type, id, reply);
    if (file) {
        request->file = *file;
        request->call.handle = file->fh;
    }
    return request;
}

static void begin_waiting(Request *request)
{
    if (!request->call.waits) {
        request->link.data = request;
        g_queue_push_tail_link(&request->session->waiting, &request->link);
    }
    drops_note_waiting(request);
    interrupts_watch(request);
}

void request_submit(Request *request)
{
    Session *session = request->session;
    session->submitting = request;
    request->read_at = session->reactor->clock.steady;
    // A write's pages are in the cache already.
    if (request->call.type == CALL_WRITE)
        inodes_note_pages(request);
    fs_submit(session->fs, &request->call);
    if (session->submitting)
        begin_waiting(g_steal_pointer(&session->submitting));
}

static void distrust_offset(Call *call)
{
    call->at_end = call->type == CALL_WRITE && (call->flags & WRITE_APPENDS);
}

void distrust_sizes(Session *session)
{
    if (session->sizes_may_be_stale)
        return;
    session->sizes_may_be_stale = true;
    if (session->submitting)
        distrust_offset(&session->submitting->call);
    for (const GList *link = session->waiting.head; link; link = link->next)
        distrust_offset(link->data);
}
