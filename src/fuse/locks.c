// fcntl and flock locks. The kernel cannot hand over locks that it keeps, so even a lone mount's go
// through the core.
#include "fuse/state.h"

#include <fcntl.h>
#include <sys/file.h>

#define LAST_BYTE ((uint64_t)INT64_MAX)

// The kernel has made the range absolute, and its length positive or 0.
static Lock lock_of(const struct flock *asked, const struct fuse_file_info *file)
{
    return (Lock){
        .type = asked->l_type == F_WRLCK   ? LOCK_EXCLUSIVE
                : asked->l_type == F_RDLCK ? LOCK_SHARED
                                           : LOCK_NONE,
        .first = (uint64_t)asked->l_start,
        .last = asked->l_len ? (uint64_t)asked->l_start + (uint64_t)asked->l_len - 1 : LAST_BYTE,
        .owner = file->lock_owner,
        .pid = (uint32_t)asked->l_pid,
    };
}

static void reply_lock(Request *request)
{
    static const short types[] = {
        [LOCK_NONE] = F_UNLCK, [LOCK_SHARED] = F_RDLCK, [LOCK_EXCLUSIVE] = F_WRLCK};
    const Lock *lock = &request->call.lock;
    struct flock found = {
        .l_type = types[lock->type],
        .l_start = (off_t)lock->first,
        .l_len = lock->last >= LAST_BYTE ? 0 : (off_t)(lock->last - lock->first + 1),
        .l_pid = (pid_t)lock->pid,
    };
    fuse_reply_lock(request->handle, &found);
}

void on_getlk(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file, struct flock *asked)
{
    Request *request = request_through(handle, CALL_TEST_LOCK, id, file, reply_lock);
    request->call.lock = lock_of(asked, file);
    request_submit(request);
}

static void set_lock(fuse_req_t handle, fuse_ino_t id, const struct fuse_file_info *file, Lock lock,
                     bool waits)
{
    Request *request = request_through(handle, CALL_LOCK, id, file, reply_ok);
    request->call.lock = lock;
    request->call.waits = waits && lock.type != LOCK_NONE;
    request_submit(request);
}

void on_setlk(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file, struct flock *asked,
              int waits)
{
    set_lock(handle, id, file, lock_of(asked, file), waits);
}

void on_flock(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file, int operation)
{
    Lock lock = {
        .type = operation & LOCK_EX   ? LOCK_EXCLUSIVE
                : operation & LOCK_SH ? LOCK_SHARED
                                      : LOCK_NONE,
        .is_flock = true,
        .last = LAST_BYTE,
        .owner = file->lock_owner,
        .pid = (uint32_t)fuse_req_ctx(handle)->pid,
    };
    set_lock(handle, id, file, lock, !(operation & LOCK_NB));
}
