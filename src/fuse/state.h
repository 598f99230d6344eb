// What the parts of src/fuse share.
#pragma once

#define FUSE_USE_VERSION 314

#include "fuse/session.h"
#include "net/worker.h"

#include <fuse_lowlevel.h>

struct Session {
    Reactor *reactor;
    Fs *fs;
    bool close_wait;
    struct fuse_session *fuse;
    struct fuse_buf buffer; // the request in hand, as the kernel sent it
    ev_io readable;
    SessionState state;
    SessionCounters counters;
    Histogram latencies[KERNEL_CALL_TYPES];

    uint64_t offered_flags; // in the kernel's INIT
    bool awaits_init_reply;

    GHashTable *listings; // each open directory's Cookie limit, by its handle
    uint64_t last_listing;

    struct FuseRequest *submitting; // until it is answered
    GQueue interrupted;
    Timed interrupt_check;
    Nanos interrupt_check_at;
    Worker *notifier;
    bool sizes_may_be_stale; // in the kernel, since a change that it took for failed was made
};

typedef struct FuseRequest Request;
typedef void Reply(Request *request);

struct FuseRequest {
    Call call; // first, so that a Call is its Request
    Session *session;
    fuse_req_t handle;
    Reply *reply; // on success
    size_t reply_limit;
    struct fuse_file_info file;
    Nanos read_at;
    Nanos interrupted_at; // 0 if it has not been
};

// operations.c
extern const struct fuse_lowlevel_ops operations;

// request.c
Request *request_new(fuse_req_t handle, CallType type, fuse_ino_t id, Reply *reply);
// The request is answered and freed, now or later.
void request_submit(Request *request);

// replies.c
Reply reply_ok, reply_entry, reply_create, reply_attributes, reply_data, reply_written,
    reply_offset, reply_xattr, reply_names, reply_names_plus;
void reply_error(Request *request);
void reply_space(fuse_req_t handle, Space space);
// Chooses how the kernel is to cache and flush a file that is being opened.
void set_open_flags(const Session *session, struct fuse_file_info *file);

// handshake.c
void negotiate(void *context, struct fuse_conn_info *connection);
bool install_handshake_hook(Session *session);
// Whether the WRITE in hand must clear set-id bits.
bool write_drops_set_id(const Session *session);

// interrupts.c
void interrupts_start(Session *session);
void interrupts_watch(Request *request);

// notifier.c
Worker *notifier_new(Session *session);
// Makes the kernel ask again about all that a call may have changed.
void notify_unknown_outcome(Session *session, const Call *call);
