#include "commons.h"

#include "peek.h"
#include "tally.h"

#include <errno.h>

// NOLINTBEGIN(bugprone-macro-parentheses): `kernel` is being declared
#define FOR_EACH_KERNEL(kernel, commons) FOR_EACH_POINTER (Kernel, kernel, (commons)->kernels)
// NOLINTEND(bugprone-macro-parentheses)

static bool is_about_locks(const Call *call)
{
    return call->type == CALL_LOCK || call->type == CALL_TEST_LOCK;
}

static bool is_blocked(const Syscall *syscall)
{
    FOR_EACH_KERNEL (kernel, syscall->kernel->commons) {
        if (kernel->is_out)
            continue;
        Lock lock = syscall->asked.lock;
        lock.owner = kernel == syscall->kernel ? lock.owner : 0;
        FOR_EACH_POINTER (OpenFile, file, kernel->files) {
            if (file->id == syscall->asked.id && open_file_blocks(file, lock))
                return true;
        }
    }
    return false;
}

// Giving a lock up takes no lease, so a refusal need only have been right at some time in the call.
void commons_note_call(Syscall *syscall)
{
    if (is_about_locks(&syscall->asked))
        *(is_blocked(syscall) ? &syscall->was_blocked : &syscall->was_free) = true;
}

void commons_locks_changed(Commons *commons)
{
    FOR_EACH_KERNEL (kernel, commons) {
        FOR_EACH_POINTER (Syscall, syscall, kernel->waiting)
            commons_note_call(syscall);
    }
}

static void write_off(Kernel *kernel)
{
    const Mount *mount = kernel->mount;
    TRACE(mount->cluster->world, "mount %u is out", mount->peer);
    REQUIRE(kernel->commons->may_drop || !kernel_is_serving(kernel) || kernel->is_suspect,
            "mount %u is dropped for no reason", mount->peer);
    if (kernel_is_serving(kernel))
        tally(TALLY_DROP);
    kernel->is_out = true;
    if (history_cut(kernel->history)) {
        REQUIRE(!kernel->has_closed, "mount %u has unmounted, and loses changes", mount->peer);
        tally(TALLY_LOSS);
        chronicle_undo_lost(kernel->commons->chronicle);
    }
    FOR_EACH_POINTER (OpenFile, file, kernel->files) {
        file->must_fail |= history_has_lost(kernel->history, file->id);
        file->is_old = true;
    }
    commons_locks_changed(kernel->commons);
}

// Until now the mount has only let calls wait. So a lock that was given up meanwhile covered all
// that was done under it.
static void lose_locks(Kernel *kernel)
{
    FOR_EACH_POINTER (OpenFile, file, kernel->files) {
        file->must_fail |= open_file_has_locks(file);
        open_file_lose_locks(file);
    }
}

// One that is listed as new is still asked for its leases, and is out only once it knows.
static bool is_left_out(const Kernel *kernel, const Tenants *tenants)
{
    int at = tenants_find(tenants, kernel->mount->token);
    return at < 0 || (tenants->list[at].since != kernel->since && tenants->list[at].lease_ms == 0);
}

void commons_follow(Kernel *kernel)
{
    const Fs *fs = kernel->mount->fs;
    if (!fs)
        return;
    if (kernel->history && peek_times_dropped(fs) != kernel->times_dropped) {
        if (!kernel->is_out)
            write_off(kernel);
        lose_locks(kernel);
        kernel_begin_again(kernel);
    }
    kernel->times_dropped = peek_times_dropped(fs);
    kernel->since = peek_since(fs);
    const Tenants *tenants = peek_tenants(fs);
    FOR_EACH_KERNEL (other, kernel->commons) {
        if (other != kernel && other->history && !other->is_out &&
            tenants->stream > other->history->stream && is_left_out(other, tenants))
            write_off(other);
    }
}

void commons_check_change(Syscall *syscall)
{
    const Kernel *author = syscall->kernel;
    const Touched *touched = &syscall->change->touched;
    REQUIRE_OF(syscall, !author->is_out && !(syscall->file && syscall->file->must_fail),
               "mount %u makes it, though it has been dropped", author->mount->peer);
    FOR_EACH_KERNEL (kernel, author->commons) {
        for (unsigned i = 0; i < touched->count && kernel != author; i++)
            REQUIRE_OF(syscall, !kernel_cache_has(kernel->cache, touched->ids[i]),
                       "kernel %u still keeps 0x%" PRIx64, kernel->mount->peer, touched->ids[i]);
    }
}

static bool is_open(const Kernel *kernel, ObjectId id)
{
    FOR_EACH_POINTER (OpenFile, file, kernel->files) {
        if (file->id == id && !file->is_old)
            return true;
    }
    return false;
}

static bool may_be_gone(const Kernel *kernel, ObjectId id)
{
    const Node *node = volume_find(kernel->history->volume, id);
    return id != 0 && (!node || (node->attributes.links == 0 && !is_open(kernel, id)));
}

// flock lets go before it converts.
static void refuse_lock(Syscall *syscall)
{
    Lock lock = syscall->asked.lock;
    lock.type = LOCK_NONE;
    if (lock.is_flock)
        open_file_set_lock(syscall->file, lock);
    commons_locks_changed(syscall->kernel->commons);
}

// An fsync reports lost changes even if the file was not open.
static bool may_show_loss(const Syscall *syscall)
{
    const Kernel *kernel = syscall->kernel;
    if (syscall->history != kernel->history)
        return true;
    if (syscall->file && syscall->file->is_old)
        return true;
    return kernel->times_dropped > 0 &&
           (syscall->asked.type == CALL_FSYNC || syscall->asked.type == CALL_SYNC);
}

static bool needs_lease(const Syscall *syscall)
{
    const Call *call = &syscall->asked;
    return !syscall->change && call->type != CALL_FLUSH && call->type != CALL_FSYNC &&
           call->type != CALL_SYNC && !(call->type == CALL_LOCK && call->lock.type == LOCK_NONE);
}

bool commons_excuses(Syscall *syscall, int error)
{
    const Kernel *kernel = syscall->kernel;
    const Call *asked = &syscall->asked;
    if (error == EIO && may_show_loss(syscall))
        return true;
    if (error == ESTALE && (may_be_gone(kernel, asked->id) || may_be_gone(kernel, asked->other))) {
        tally(TALLY_STALE);
        return true;
    }
    // Its arguments may be looked at before an object is found to be gone.
    if ((error == EOPNOTSUPP || error == EINVAL || error == ENAMETOOLONG) &&
        model_refusal(kernel->history->volume, asked, MAX_FILE_BYTES) == ESTALE)
        return true;
    if (error == EAGAIN && asked->type == CALL_LOCK && !asked->waits && syscall->was_blocked) {
        refuse_lock(syscall);
        return true;
    }
    if (error == 0 && kernel->is_out)
        REQUIRE_OF(syscall, !needs_lease(syscall), "mount %u answers, though it has been dropped",
                   kernel->mount->peer);
    else if (error == 0 && syscall->file)
        REQUIRE_OF(syscall, !syscall->file->must_fail, "%s",
                   "it succeeds, though changes or locks of its file are lost");
    return false;
}

static void check_lock(Syscall *syscall, const Call *call)
{
    const Lock *asked = &syscall->asked.lock;
    if (call->type == CALL_LOCK) {
        REQUIRE_OF(syscall, !is_blocked(syscall), "%s", "it is granted, though another is held");
        if (syscall->was_blocked)
            tally(TALLY_LOCK_WAIT);
        open_file_set_lock(syscall->file, *asked);
        commons_locks_changed(syscall->kernel->commons);
    } else if (call->lock.type == LOCK_NONE) {
        REQUIRE_OF(syscall, syscall->was_free, "%s", "it misses a lock");
    } else {
        bool is_in_the_way = call->lock.first <= asked->last && asked->first <= call->lock.last &&
                             (call->lock.type == LOCK_EXCLUSIVE || asked->type == LOCK_EXCLUSIVE);
        REQUIRE_OF(syscall, syscall->was_blocked && is_in_the_way, "%s",
                   "it finds a lock that is not in its way");
    }
}

static void show(Kernel *kernel, ObjectId id)
{
    chronicle_note_seen(kernel->commons->chronicle, id, kernel->mount->peer);
    if (id == ROOT_ID || kernel_references(kernel, id) > 0)
        kernel_cache_keep(kernel->cache, id);
}

static bool shows_contents(const Call *call)
{
    return call->type == CALL_LOOKUP || call->type == CALL_LIST || call->type == CALL_READ ||
           call->type == CALL_SEEK || call->type == CALL_GETXATTR || call->type == CALL_LISTXATTR;
}

void commons_check_answer(Syscall *syscall, const Call *call)
{
    Kernel *kernel = syscall->kernel;
    if (is_about_locks(call))
        check_lock(syscall, call);
    if (kernel->is_out)
        return;
    if (shows_contents(call))
        show(kernel, call->id);
    if (call_gives_attributes(call) && !call->is_outdated)
        show(kernel, call->attributes.id);
    for (unsigned i = 0; call->type == CALL_LIST && i < call->entries->len; i++) {
        const Entry *entry = &g_array_index(call->entries, Entry, i);
        if (!entry->is_outdated)
            show(kernel, entry->attributes.id);
    }
}
