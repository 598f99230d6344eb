// Opening and closing files, and how the kernel is to cache and flush each.
#include "fuse/state.h"

#include <fcntl.h>

typedef struct Unclaimed {
    ObjectId id;
    Handle handle;
} Unclaimed;

static bool goes_past_cache(const Session *session, ObjectId id, int flags)
{
    // Past the page cache a write is one request whatever its alignment, and is copied once less.
    // Such a file loses nothing by that, since it cannot be mapped. But where the kernel would
    // leave stale pages behind, only an append is worth it.
    if ((flags & O_ACCMODE) == O_WRONLY)
        return direct_writes_drop_pages(session) || (flags & O_APPEND);
    // Through the cache an append is split at a page's edge, and is kept where the file had ended.
    bool is_shared = fs_is_shared(session->fs), can_map = can_map_direct_files(session);
    if ((flags & O_ACCMODE) == O_RDWR && (flags & O_APPEND))
        return can_map || is_shared;
    // What another mount has changed once it is likely to change again, each time after a sweep.
    const KernelInode *file = is_shared && can_map ? inodes_find(session, id) : NULL;
    return file && file->dropped_at;
}

// Only a FLUSH says whose locks a close ends, but it costs a request.
static bool needs_flush(const Session *session, ObjectId id, int flags)
{
    int access = flags & O_ACCMODE;
    return access == O_RDWR || (access == O_WRONLY && session->close_wait) ||
           fs_has_locks(session->fs, id);
}

static const struct fuse_file_info *opened_file(Request *request, ObjectId id)
{
    struct fuse_file_info *file = &request->file;
    file->fh = request->call.handle;
    file->direct_io = goes_past_cache(request->session, id, file->flags);
    file->keep_cache = true;
    file->noflush = !needs_flush(request->session, id, file->flags);
    return file;
}

// The kernel will never release a file that it did not take, and a call's `done` may not.
static void release_later(const Request *request, ObjectId id)
{
    Unclaimed unclaimed = {id, request->call.handle};
    g_queue_push_tail(&request->session->unclaimed, g_memdup2(&unclaimed, sizeof unclaimed));
}

static Nanos deadline(void *context)
{
    const Session *session = context;
    return session->unclaimed.length > 0 ? 0 : NEVER;
}

static void release_unclaimed(void *context)
{
    Session *session = context;
    g_autofree Unclaimed *unclaimed = g_queue_pop_head(&session->unclaimed);
    fs_release(session->fs, unclaimed->id, unclaimed->handle);
}

void opening_start(Session *session)
{
    session->unclaimed_check = (Timed){deadline, release_unclaimed, session};
    reactor_add(session->reactor, &session->unclaimed_check);
}

static void reply_open(Request *request)
{
    if (fuse_reply_open(request->handle, opened_file(request, request->call.id)) != 0)
        release_later(request, request->call.id);
}

void on_open(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file)
{
    Request *request = request_new(handle, CALL_OPEN, id, reply_open);
    request->file = *file;
    request_submit(request);
}

static void reply_create(Request *request)
{
    struct fuse_entry_param entry = give_entry(request);
    if (fuse_reply_create(request->handle, &entry, opened_file(request, entry.ino)) != 0) {
        release_later(request, entry.ino);
        inodes_forget(request->session, entry.ino, 1);
    }
}

void on_create(fuse_req_t handle, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *file)
{
    Request *request = request_new(handle, CALL_MAKE, parent, reply_create);
    request->call.name = name;
    request->call.make.mode = S_IFREG | (mode & ALLPERMS);
    request->call.opens = true;
    request->file = *file;
    request_submit(request);
}

void on_flush(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file)
{
    const Session *session = fuse_req_userdata(handle);
    fs_clear_locks(session->fs, id, file->lock_owner);
    if (session->close_wait)
        request_submit(request_through(handle, CALL_FLUSH, id, file, reply_ok));
    else
        fuse_reply_err(handle, 0);
}

void on_release(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file)
{
    const Session *session = fuse_req_userdata(handle);
    fs_release(session->fs, id, file->fh);
    fuse_reply_err(handle, 0);
}
