#include "fuse/sweeper.h"

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

// libfuse's log has no context. While mounting, its last line is kept for our own message.
static bool mounting;
static char *last_complaint;

G_GNUC_PRINTF(2, 0)
static void on_libfuse_log(enum fuse_log_level level, const char *format, va_list arguments)
{
    g_autofree char *line = g_strchomp(g_strdup_vprintf(format, arguments));
    if (mounting) {
        g_free(last_complaint);
        last_complaint = g_steal_pointer(&line);
    } else {
        log_line(level <= FUSE_LOG_ERR ? LEVEL_ERROR : LEVEL_INFO, "%s", line);
    }
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events G_GNUC_UNUSED)
{
    Session *session = watcher->data;
    int size = fuse_session_receive_buf(session->fuse, &session->buffer);
    if (size > 0) {
        session->counters.requests++;
        // After the request was made, so that a file's times are never before the call's.
        clock_refresh(&session->reactor->clock);
        SessionState before = session->state;
        fuse_session_process_buf(session->fuse, &session->buffer);
        if (before == SESSION_STARTING && session->state == SESSION_SERVING)
            timeouts_start(session);
        reactor_stay_awake(session->reactor);
    }
    if (fuse_session_exited(session->fuse) || (size <= 0 && size != -EAGAIN && size != -EINTR)) {
        ev_io_stop(loop, watcher);
        session->state = SESSION_UNMOUNTED;
    }
}

static struct fuse_session *new_fuse_session(Session *session, const SessionConfig *config)
{
    g_autofree char *fsname = g_strconcat("fsname=", config->source, NULL);
    char *options = NULL;
    fuse_opt_add_opt(&options, config->generic_options);
    fuse_opt_add_opt(&options, "subtype=mwfs");
    fuse_opt_add_opt_escaped(&options, fsname);
    char *words[] = {"mwfs", "-o", options, NULL};
    struct fuse_args arguments = FUSE_ARGS_INIT(3, words);
    struct fuse_session *fuse =
        fuse_session_new(&arguments, &operations, sizeof operations, session);
    fuse_opt_free_args(&arguments);
    free(options);
    return fuse;
}

static bool mount_in_kernel(Session *session, const SessionConfig *config, GError **error)
{
    mounting = true;
    fuse_set_log_func(on_libfuse_log);
    session->fuse = new_fuse_session(session, config);
    bool mounted = session->fuse && fuse_session_mount(session->fuse, config->mount_point) == 0;
    bool hooked = mounted && install_handshake_hook(session);
    mounting = false;
    g_autofree char *complaint = g_steal_pointer(&last_complaint);
    if (hooked)
        return true;
    if (mounted)
        fuse_session_unmount(session->fuse);
    g_clear_pointer(&session->fuse, fuse_session_destroy);
    return fail(error, EIO, "cannot mount on %s: %s", config->mount_point,
                complaint ? complaint : "fusermount3 refused");
}

Session *session_mount(Reactor *reactor, Fs *fs, const SessionConfig *config, GError **error)
{
    Session *session = g_new(Session, 1);
    *session = (Session){.reactor = reactor, .fs = fs, .close_wait = config->close_wait};
    if (!mount_in_kernel(session, config, error)) {
        g_free(session);
        return NULL;
    }
    int device = fuse_session_fd(session->fuse);
    fcntl(device, F_SETFL, fcntl(device, F_GETFL) | O_NONBLOCK);
    ev_io_init(&session->readable, on_readable, device, EV_READ);
    session->readable.data = session;
    ev_io_start(reactor->loop, &session->readable);
    session->listings = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    inodes_start(session);
    opening_start(session);
    interrupts_start(session);
    drops_start(session);
    session->write_sweeper = sweeper_new(session, reply_swept_write);
    notifier_start(session);
    return session;
}

// libfuse frees its copy of the mount point only in fuse_session_unmount, and that leaves the mount
// point alone if the device polls as failed, as a pipe with no reader does.
static bool end_connection(const Session *session)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    bool has_ended = dup3(ends[1], fuse_session_fd(session->fuse), O_CLOEXEC) >= 0;
    close(ends[0]);
    close(ends[1]);
    return has_ended;
}

void session_free(Session *session, bool unmount)
{
    ev_io_stop(session->reactor->loop, &session->readable);
    reactor_remove(session->reactor, &session->interrupt_check);
    reactor_remove(session->reactor, &session->unclaimed_check);
    drops_stop(session);
    sweeper_free(session->write_sweeper);
    notifier_stop(session);
    if (unmount || session->state == SESSION_UNMOUNTED || end_connection(session))
        fuse_session_unmount(session->fuse);
    fuse_session_destroy(session->fuse);
    free(session->buffer.mem);
    g_hash_table_unref(session->listings);
    g_hash_table_unref(session->inodes);
    g_queue_clear_full(&session->unclaimed, g_free);
    g_free(session);
}

SessionState session_state(const Session *session)
{
    return session->state;
}

bool session_is_quiet(const Session *session)
{
    return worker_is_idle(session->notifier) && drops_are_over(session) &&
           sweeper_is_idle(session->write_sweeper);
}

SessionCounters session_counters(const Session *session)
{
    return session->counters;
}

const Histogram *session_latencies(const Session *session)
{
    return session->latencies;
}
