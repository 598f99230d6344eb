#include "kernel.h"

#include "commons.h"
#include "listing.h"
#include "peek.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define SERIAL_BITS 32

// What the mount is given. It is freed in `done`, so that a sanitizer sees any later use.
typedef struct Waiting {
    Call call;
    Syscall *syscall;
} Waiting;

static World *world_of(const Kernel *kernel)
{
    return kernel->mount->cluster->world;
}

static Call copy_call(const Call *call)
{
    Call copy = *call;
    copy.name = g_strdup(call->name);
    copy.other_name = g_strdup(call->other_name);
    copy.data.data = g_memdup2(call->data.data, call->data.size);
    return copy;
}

static void clear_call(const Call *call)
{
    g_free((char *)call->name);
    g_free((char *)call->other_name);
    g_free((uint8_t *)call->data.data);
}

static void syscall_free(void *syscall)
{
    clear_call(&((Syscall *)syscall)->asked);
    g_free(syscall);
}

Kernel *kernel_new(Mount *mount, Commons *commons)
{
    Kernel *kernel = g_new(Kernel, 1);
    *kernel = (Kernel){
        .mount = mount,
        .references = number_tree_new(NULL),
        .syscalls = g_ptr_array_new_with_free_func(syscall_free),
        .waiting = g_ptr_array_new(),
        .just_answered = g_ptr_array_new(),
        .commons = commons,
        .cache = commons ? kernel_cache_new(mount) : NULL,
        .files = g_ptr_array_new_with_free_func(g_free),
        .old_histories = g_ptr_array_new_with_free_func((GDestroyNotify)history_free),
    };
    return kernel;
}

void kernel_free(Kernel *kernel)
{
    g_clear_pointer(&kernel->history, history_free);
    g_tree_unref(kernel->references);
    g_ptr_array_unref(kernel->syscalls);
    g_ptr_array_unref(kernel->waiting);
    g_ptr_array_unref(kernel->just_answered);
    g_clear_pointer(&kernel->cache, kernel_cache_free);
    g_ptr_array_unref(kernel->files);
    g_ptr_array_unref(kernel->old_histories);
    g_free(kernel);
}

static void begin_history(Kernel *kernel, Chronicle *chronicle)
{
    const Mount *mount = kernel->mount;
    kernel->history = history_new(mount->cluster->monitor, mount->peer,
                                  fs_status(mount->fs).replica.stream, chronicle);
}

void kernel_begin(Kernel *kernel, Volume *base)
{
    Fs *fs = kernel->mount->fs;
    const Attributes *root = fs_attributes(fs, ROOT_ID);
    kernel->found_no_root = !volume_find(base, ROOT_ID);
    if (kernel->found_no_root) {
        volume_add(base, ROOT_ID)->attributes = (Attributes){
            .id = ROOT_ID,
            .parent = ROOT_ID,
            .mode = S_IFDIR | 0755,
            .uid = MOUNT_UID,
            .gid = MOUNT_GID,
            .links = 2,
            .atime = root->ctime,
            .mtime = root->ctime,
            .ctime = root->ctime,
        };
    }
    char *difference = attributes_difference(root, &volume_find(base, ROOT_ID)->attributes);
    REQUIRE(!difference, "as mount %u begins, %s", kernel->mount->peer, difference);
    Chronicle *chronicle = chronicle_new(base, fs_status(fs).replica.stream << SERIAL_BITS);
    begin_history(kernel, chronicle);
    chronicle_unref(chronicle);
}

void kernel_begin_again(Kernel *kernel)
{
    if (kernel->history)
        g_ptr_array_add(kernel->old_histories, kernel->history);
    kernel->is_out = false;
    begin_history(kernel, kernel->commons->chronicle);
}

bool kernel_is_serving(const Kernel *kernel)
{
    return kernel->mount->fs && fs_state(kernel->mount->fs) == FS_SERVING;
}

uint64_t kernel_references(const Kernel *kernel, ObjectId id)
{
    return GPOINTER_TO_SIZE(number_tree_find(kernel->references, id));
}

void kernel_hold(Kernel *kernel, ObjectId id)
{
    number_tree_put(kernel->references, id, GSIZE_TO_POINTER(kernel_references(kernel, id) + 1));
}

void kernel_forget(Kernel *kernel, ObjectId id, uint64_t references)
{
    TRACE(world_of(kernel), "kernel %u forgets 0x%" PRIx64, kernel->mount->peer, id);
    uint64_t left = kernel_references(kernel, id) - references;
    if (left > 0)
        number_tree_put(kernel->references, id, GSIZE_TO_POINTER(left));
    else
        number_tree_remove(kernel->references, id);
    if (left == 0 && kernel->cache)
        kernel_cache_evict(kernel->cache, id);
    fs_forget(kernel->mount->fs, id, references);
}

static OpenFile *open_file(Kernel *kernel, const Call *call)
{
    OpenFile *file = g_new(OpenFile, 1);
    *file = (OpenFile){call->attributes.id, call->handle, .first_owner = kernel->owners + 1,
                       .is_old = kernel->is_out};
    kernel->owners += LOCK_OWNERS;
    g_ptr_array_add(kernel->files, file);
    return file;
}

void kernel_release(Kernel *kernel, OpenFile *file)
{
    OpenFile closed = *file;
    TRACE(world_of(kernel), "kernel %u closes 0x%" PRIx64, kernel->mount->peer, closed.id);
    g_ptr_array_remove(kernel->files, file);
    commons_locks_changed(kernel->commons);
    fs_release(kernel->mount->fs, closed.id, closed.handle);
}

void kernel_clear_locks(Kernel *kernel, OpenFile *file, uint64_t owner)
{
    TRACE(world_of(kernel), "kernel %u clears the locks of owner %" PRIu64, kernel->mount->peer,
          owner);
    open_file_clear_locks(file, owner);
    commons_locks_changed(kernel->commons);
    fs_clear_locks(kernel->mount->fs, file->id, owner);
}

static int refusal_of(const Syscall *syscall)
{
    const Kernel *kernel = syscall->kernel;
    return model_refusal(kernel->history->volume, &syscall->asked,
                         kernel->mount->cluster->config.disk.max_file_bytes);
}

static void enter_history(Syscall *syscall)
{
    History *history = syscall->kernel->history;
    const Call *asked = &syscall->asked;
    int refusal = refusal_of(syscall);
    REQUIRE_OF(syscall, call_is_change(asked) && refusal == 0,
               "it changes the volume, but should give %s", g_strerror(refusal));
    // The answer may be held, and the model needs the new id now.
    ObjectId made = asked->type == CALL_MAKE ? syscall->live->call.progress.referenced : 0;
    REQUIRE_OF(syscall, !volume_find(history->volume, made), "id %" PRIx64 " is used again", made);

    const Attributes *attributes = &volume_find(history->volume, asked->id)->attributes;
    uint32_t mode_before = attributes->mode;
    syscall->change = history_add(history, asked, syscall->kernel->mount->clock.shown.wall, made);
    syscall->changes_mode = attributes->mode != mode_before;
    if (syscall->kernel->commons)
        commons_check_change(syscall);
}

static bool removes_a_name(const Call *call)
{
    return call->type == CALL_UNLINK || call->type == CALL_RMDIR || call->type == CALL_RENAME;
}

// The order of changes that are made in one event, and not answered, cannot be seen. It matters
// only if another mount has moved a name from under the kernel's locks; any that makes sense will
// do.
static Syscall *next_change(const Kernel *kernel)
{
    Syscall *next = NULL;
    int best = -1;
    FOR_EACH_POINTER (Syscall, syscall, kernel->waiting) {
        if (!syscall->live->call.changed || syscall->change)
            continue;
        int merit = refusal_of(syscall) != 0 ? 0 : 2 - removes_a_name(&syscall->asked);
        if (merit > best) {
            next = syscall;
            best = merit;
        }
    }
    return next;
}

static void note_changes(Kernel *kernel)
{
    for (Syscall *syscall; (syscall = next_change(kernel));)
        enter_history(syscall);
}

static void check_results(Syscall *syscall, const Call *call)
{
    Kernel *kernel = syscall->kernel;
    Outcome expected = model_result(kernel->history->volume, &syscall->asked,
                                    syscall->change ? syscall->change->stamp.made : 0);
    if (expected.attributes) {
        char *difference = kernel->commons && call->is_outdated
                               ? identity_difference(&call->attributes, expected.attributes)
                               : attributes_difference(&call->attributes, expected.attributes);
        REQUIRE_OF(syscall, !difference, "%s", difference);
    }
    if (expected.output) {
        g_autoptr(GBytes) output = g_bytes_new_static(call->output.data, call->output.size);
        REQUIRE_OF(syscall, g_bytes_equal(output, expected.output),
                   "its %zu bytes are not the model's %zu", call->output.size,
                   g_bytes_get_size(expected.output));
        g_bytes_unref(expected.output);
    }
    REQUIRE_OF(syscall, call->found_offset == expected.found_offset,
               "it finds %" PRIu64 ", not %" PRIu64, call->found_offset, expected.found_offset);
    if (call->type == CALL_WRITE || call->type == CALL_FALLOCATE)
        REQUIRE_OF(syscall, call->mode_changed == syscall->changes_mode, "`mode_changed` is %d",
                   call->mode_changed);
    if (syscall->listing)
        listing_take_batch(syscall->listing, call);
}

static bool may_lack_space(const Syscall *syscall)
{
    const Call *call = &syscall->asked;
    bool takes_space = call->type == CALL_MAKE || call->type == CALL_LINK ||
                       call->type == CALL_WRITE || call->type == CALL_SETXATTR ||
                       (call->type == CALL_FALLOCATE && !(call->flags & FALLOC_FL_PUNCH_HOLE));
    return takes_space && !syscall->change &&
           syscall->kernel->mount->cluster->config.disk.capacity_bytes < AMPLE_BYTES;
}

static void check_answer(Syscall *syscall, const Call *call)
{
    Kernel *kernel = syscall->kernel;
    if (call->error != 0 &&
        (call->error == syscall->abandoned_with || call->error == kernel->excused_error))
        return;
    if (call->error == EIO && !syscall->change &&
        kernel->mount->cluster->damaged_until >= syscall->began)
        return;
    if (kernel->commons && commons_excuses(syscall, call->error))
        return;
    int refusal = syscall->change ? 0 : refusal_of(syscall);
    if (refusal == 0 && call->error == ENOSPC && may_lack_space(syscall))
        return;
    REQUIRE_OF(syscall, call->error == refusal, "it gives \"%s\", not \"%s\"",
               g_strerror(call->error), g_strerror(refusal));
    if (refusal != 0)
        return;
    if (syscall->change)
        syscall->change->answered = true;
    else if (call_is_change(call))
        REQUIRE_OF(syscall, model_is_idle_change(kernel->history->volume, &syscall->asked), "%s",
                   "it succeeds and changes nothing");
    if (!syscall->change || !syscall->change->is_lost)
        check_results(syscall, call);
    if (call->type == CALL_LOOKUP || call->type == CALL_MAKE || call->type == CALL_LINK) {
        syscall->given = call->attributes.id;
        kernel_hold(kernel, syscall->given);
    }
    if (call->type == CALL_OPEN || call->opens)
        syscall->opened = open_file(kernel, call);
    if (kernel->commons)
        commons_check_answer(syscall, call);
    g_ptr_array_add(kernel->just_answered, syscall);
}

static void trace_call(const Syscall *syscall, const char *event)
{
    World *world = world_of(syscall->kernel);
    if (world->trace) {
        g_autofree char *text = describe_call(&syscall->asked);
        world_print(world, "kernel %u %s: %s", syscall->kernel->mount->peer, text, event);
    }
}

static void on_done(Call *call)
{
    Syscall *syscall = ((Waiting *)call)->syscall;
    Kernel *kernel = syscall->kernel;
    trace_call(syscall, g_strerror(call->error));
    if (kernel->commons)
        commons_follow(kernel);
    note_changes(kernel);
    check_answer(syscall, call);
    syscall->error = call->error;
    g_ptr_array_remove(kernel->waiting, syscall);
    g_clear_pointer(&syscall->live, g_free);
    if (syscall->answered)
        syscall->answered(syscall->context);
}

Syscall *kernel_prepare(Kernel *kernel, const Call *call)
{
    Syscall *syscall = g_new(Syscall, 1);
    *syscall = (Syscall){.kernel = kernel, .asked = copy_call(call)};
    g_ptr_array_add(kernel->syscalls, syscall);
    return syscall;
}

void kernel_submit(Syscall *syscall)
{
    Kernel *kernel = syscall->kernel;
    trace_call(syscall, "asked");
    Call borrowed = copy_call(&syscall->asked);
    borrowed.done = on_done;
    syscall->began = world_of(kernel)->clock.steady;
    borrowed.handle = syscall->file ? syscall->file->handle : 0;
    syscall->history = kernel->history;
    syscall->changes_before = kernel->history->changes->len;
    syscall->live = g_memdup2(&(Waiting){borrowed, syscall}, sizeof(Waiting));
    g_ptr_array_add(kernel->waiting, syscall);
    if (kernel->commons)
        commons_note_call(syscall);
    fs_submit(kernel->mount->fs, &syscall->live->call);
    clear_call(&borrowed);
}

void kernel_abandon(Syscall *syscall, int error)
{
    syscall->abandoned_with = error;
    fs_abandon(syscall->kernel->mount->fs, &syscall->live->call, error);
    REQUIRE_OF(syscall, !syscall->live && syscall->error == error, "%s", "it is not abandoned");
}

static void check_applied(const Syscall *syscall, Position needed)
{
    const Mount *mount = syscall->kernel->mount;
    FOR_EACH_BRICK (brick, needed.block > 0 ? mount_bricks_in_service(mount) : 0) {
        const FakeStore *store = fake_disk_store(cluster_disk(mount->cluster, brick));
        // The mount may not have heard of the damage yet.
        REQUIRE_OF(syscall,
                   position_within(needed, store->furthest) || brick == mount->cluster->damaged,
                   "it returns before brick %u has applied " POSITION_FORMAT, brick,
                   POSITION_PARTS(needed));
    }
}

static void check_promise(const Syscall *syscall, const ReplicaStatus *status)
{
    const History *history = syscall->history;
    const Call *asked = &syscall->asked;
    if (asked->type == CALL_FLUSH) {
        BlockNumber block = history_last_unconfirmed(history, syscall->changes_before, asked->id);
        REQUIRE_OF(syscall, block <= status->confirmed, "%s", "it returns before the confirmation");
    } else if (asked->type == CALL_FSYNC || asked->type == CALL_SYNC) {
        BlockNumber block = history_last_block(history, syscall->changes_before);
        REQUIRE_OF(syscall, block <= status->committed, "%s", "it returns before the commit");
        if (asked->type == CALL_SYNC)
            check_applied(syscall, (Position){history->stream, block});
    } else if (asked->type == CALL_WRITE && (asked->flags & WRITE_SYNCS) && syscall->change) {
        REQUIRE_OF(syscall, syscall->change->block <= status->committed, "%s",
                   "it returns before the commit");
    }
}

// The monitor has checked the positions in the mount's status by now.
void kernel_after_event(Kernel *kernel)
{
    if (!kernel->history || !kernel->mount->fs || kernel->is_out)
        return;
    // A late greeting has told it, and it has given up what its history has as pending.
    if (kernel->mount->is_disowned && peek_times_dropped(kernel->mount->fs) > 0)
        return;
    note_changes(kernel);
    history_read_stream(kernel->history);
    const FsStatus *status = &kernel->mount->status;
    if (status->replica.stream != kernel->history->stream) {
        history_switch_stream(kernel->history, status->replica.stream);
        kernel->found_no_root = false;
    }
    for (unsigned i = 0; i < kernel->just_answered->len; i++)
        check_promise(kernel->just_answered->pdata[i], &status->replica);
    g_ptr_array_set_size(kernel->just_answered, 0);

    uint64_t pending = history_pending_bytes(kernel->history, status->replica.confirmed);
    uint64_t window = kernel->mount->config.wb.window_bytes;
    REQUIRE(pending <= status->pending_bytes && status->pending_bytes <= window,
            "%" PRIu64 " bytes are answered and not confirmed; the mount counts %" PRIu64
            ", and the window is %" PRIu64,
            pending, status->pending_bytes, window);
}

void kernel_close(Kernel *kernel)
{
    TRACE(world_of(kernel), "kernel %u unmounts", kernel->mount->peer);
    kernel->excused_error = EIO;
    g_tree_remove_all(kernel->references);
    if (kernel->commons) {
        kernel_cache_end(kernel->cache);
        FOR_EACH_POINTER (OpenFile, file, kernel->files)
            open_file_lose_locks(file);
        commons_locks_changed(kernel->commons);
    }
    fs_close(kernel->mount->fs);
}

void kernel_kill(Kernel *kernel)
{
    kernel->excused_error = EIO;
    cluster_kill_mount(kernel->mount);
    if (kernel->cache)
        kernel_cache_end(kernel->cache);
    REQUIRE(kernel->waiting->len == 0, "a call is never answered");
}
