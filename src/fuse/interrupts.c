// A caller cannot even be killed until its request is answered, so a waiting call must give way.
//
// The kernel reports every signal, though programs do not expect EINTR from a disk. So a call whose
// caller is dying ends at once, and any other only once it has gone on waiting for a while, and
// only if it may be repeated: EINTR for an append that did happen would have it made twice.
// A wait for a lock is the exception: programs put a time limit on it with a signal.
#include "fuse/state.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define CHECK_INTERVAL (50 * MILLISECOND)
#define PATIENCE SECOND

// The kernel gives each thread of a process that a signal will end a pending SIGKILL.
static bool caller_is_dying(const Request *request)
{
    static const char field[] = "\nSigPnd:";
    g_autofree char *path = g_strdup_printf("/proc/%d/status", fuse_req_ctx(request->handle)->pid);
    g_autofree char *status = NULL;
    const char *found =
        g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, field) : NULL;
    // One that cannot be seen, in another pid namespace, must not be left unkillable.
    if (!found)
        return request->session->reactor->clock.steady - request->interrupted_at >= 10 * PATIENCE;
    return g_ascii_strtoull(found + strlen(field), NULL, 16) & (1U << (SIGKILL - 1));
}

static bool must_give_way(const Request *request)
{
    Nanos waited = request->session->reactor->clock.steady - request->interrupted_at;
    return request->call.waits || (waited >= PATIENCE && fs_call_is_repeatable(&request->call)) ||
           caller_is_dying(request);
}

static Nanos deadline(void *context)
{
    const Session *session = context;
    return session->interrupted.length > 0 ? session->interrupt_check_at : NEVER;
}

static void check_interrupted(void *context)
{
    Session *session = context;
    session->interrupt_check_at = session->reactor->clock.steady + CHECK_INTERVAL;
    // Abandoning one call may finish others, so each is taken from the queue afresh.
    for (guint left = session->interrupted.length; left > 0 && session->interrupted.head; left--) {
        Request *request = g_queue_pop_head(&session->interrupted);
        g_queue_push_tail(&session->interrupted, request);
        if (must_give_way(request))
            fs_abandon(session->fs, &request->call, EINTR);
    }
}

void interrupts_start(Session *session)
{
    session->interrupt_check = (Timed){deadline, check_interrupted, session};
    reactor_add(session->reactor, &session->interrupt_check);
}

// libfuse holds the request's lock here, so this may not reply.
static void on_interrupt(fuse_req_t handle G_GNUC_UNUSED, void *context)
{
    Request *request = context;
    if (request->interrupted_at)
        return;
    request->interrupted_at = request->session->reactor->clock.steady;
    g_queue_push_tail(&request->session->interrupted, request);
    if (request->call.waits)
        request->session->interrupt_check_at = request->interrupted_at;
}

void interrupts_watch(Request *request)
{
    fuse_req_interrupt_func(request->handle, on_interrupt, request);
}
