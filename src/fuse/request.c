#include "fuse/state.h"

static void on_done(Call *call)
{
    Request *request = (Request *)call;
    Session *session = request->session;
    if (session->submitting == request)
        session->submitting = NULL;
    if (request->interrupted_at)
        g_queue_remove(&session->interrupted, request);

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

void request_submit(Request *request)
{
    Session *session = request->session;
    session->submitting = request;
    request->read_at = session->reactor->clock.steady;
    fs_submit(session->fs, &request->call);
    if (session->submitting)
        interrupts_watch(g_steal_pointer(&session->submitting));
}
