// A caller cannot even be killed until its request is answered, so a waiting call must give way.
//
// The kernel reports every signal, though programs do not expect EINTR from a disk. So a call whose
// caller is dying ends at once. Any other ends only for a signal that asks the caller to stop, once
// it has gone on waiting for a while, and if it may be repeated: EINTR for an append that did
// happen would have it made twice, and a database takes a failed fsync for lost data.
// A wait for a lock is the exception: programs put a time limit on it with a signal.
#include "fuse/state.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define CHECK_INTERVAL (50 * MILLISECOND)
#define PATIENCE SECOND

#define SIGNAL_BIT(number) ((uint64_t)1 << ((number)-1))
#define STOP_SIGNALS (SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTERM))
// By default these do not end a process.
#define MILD_SIGNALS                                                                               \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) |       \
     SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

typedef struct Signals {
    uint64_t pending;
    uint64_t fatal; // of those
} Signals;

static uint64_t signals_in(const char *status, const char *field)
{
    const char *found = strstr(status, field);
    return found ? g_ascii_strtoull(found + strlen(field), NULL, 16) : 0;
}

// False if the caller cannot be seen, being in another pid namespace.
static bool read_signals(const Request *request, Signals *signals)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", fuse_req_ctx(request->handle)->pid);
    g_autofree char *status = NULL;
    if (!g_file_get_contents(path, &status, NULL, NULL))
        return false;
    signals->pending = (signals_in(status, "\nSigPnd:") | signals_in(status, "\nShdPnd:")) &
                       ~signals_in(status, "\nSigBlk:");
    // The kernel turns most into a SIGKILL, but not one that dumps core or comes after another.
    signals->fatal = signals->pending & ~MILD_SIGNALS & ~signals_in(status, "\nSigCgt:") &
                     ~signals_in(status, "\nSigIgn:");
    if (!strstr(status, "\nTracerPid:\t0\n")) // a debugger may swallow any other
        signals->fatal &= SIGNAL_BIT(SIGKILL);
    return true;
}

// A close cannot be made again, and a page that fails to load kills a program that has mapped it.
static bool may_fail_harmlessly(const Request *request)
{
    CallType type = request->call.type;
    return type != CALL_FSYNC && type != CALL_SYNC && type != CALL_FLUSH &&
           !(type == CALL_READ && request->pages.length > 0) &&
           fs_call_is_repeatable(&request->call);
}

static bool must_give_way(const Request *request)
{
    Nanos waited = request->session->reactor->clock.steady - request->interrupted_at;
    Signals signals;
    if (request->call.waits)
        return true;
    if (!read_signals(request, &signals))
        return waited >= 10 * PATIENCE; // it must not be left unkillable
    return signals.fatal ||
           ((signals.pending & STOP_SIGNALS) && waited >= PATIENCE && may_fail_harmlessly(request));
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

void interrupts_unwatch(Request *request)
{
    fuse_req_interrupt_func(request->handle, NULL, NULL);
}
