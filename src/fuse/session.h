// The kernel's side of a mount: each request becomes a Call, and each result a reply.
#pragma once

#include "base/error.h"
#include "base/histogram.h"
#include "fs/fs.h"
#include "net/reactor.h"

typedef struct Session Session;

typedef struct SessionConfig {
    const char *mount_point;
    const char *source;
    const char *generic_options; // in libfuse's words
    bool close_wait;
} SessionConfig;

typedef enum SessionState {
    SESSION_STARTING, // mounted, but the kernel has yet to say hello
    SESSION_SERVING,
    SESSION_UNMOUNTED,
} SessionState;

typedef struct SessionCounters {
    uint64_t requests;
    uint64_t writes;
} SessionCounters;

Session *session_mount(Reactor *reactor, Fs *fs, const SessionConfig *config, GError **error);
// The session must be quiet, and have no call waiting. With `unmount` false it only hangs up.
void session_free(Session *session, bool unmount);

SessionState session_state(const Session *session);
// False while a notice to the kernel is under way, which may need requests to be served.
bool session_is_quiet(const Session *session);
SessionCounters session_counters(const Session *session);
// For each of KERNEL_CALL_TYPES: the time from reading the request to answering it.
const Histogram *session_latencies(const Session *session);
