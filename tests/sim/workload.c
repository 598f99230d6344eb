// The locks are those of Linux: a change holds each inode that it touches, a lookup or listing
// shares its directory, a move between directories excludes other such moves, and other calls take
// none. So the changes that wait at any moment give the same result in any order.
#include "workload.h"

#include "listing.h"
#include "random_call.h"

#include <errno.h>
#include <sys/stat.h>

#define MAX_PROGRAMS 8
#define MAX_LOCKS 5
#define MOVE_LOCK UINT64_MAX

typedef struct Locks {
    ObjectId ids[MAX_LOCKS];
    unsigned count;
    bool shared;
} Locks;

typedef struct Program {
    Workload *workload;
    Timer timer; // for the next call, or to interrupt the one that waits
    Syscall *syscall;
    Locks locks;
    Listing *listing;
    OpenFile *file;
} Program;

struct Workload {
    World *world;
    Kernel *kernel;
    Habits habits;
    Span pause;
    unsigned most_held;
    unsigned percent_interrupted;
    unsigned percent_on_file; // of the calls of a program that has one open
    unsigned calls_left;
    unsigned program_count;
    Program programs[MAX_PROGRAMS];
};

static void add_lock(Locks *locks, ObjectId id)
{
    if (id != 0)
        locks->ids[locks->count++] = id;
}

static void lock_child(Locks *locks, const Volume *volume, ObjectId directory, const char *name)
{
    const Node *child =
        volume_find(volume, directory) ? model_child(volume, directory, name) : NULL;
    add_lock(locks, child ? child->attributes.id : 0);
}

static Locks locks_of(const Volume *volume, const Call *call)
{
    Locks locks = {.shared = call->type == CALL_LOOKUP || call->type == CALL_LIST};
    if (locks.shared || call_is_change(call)) {
        add_lock(&locks, call->id);
        add_lock(&locks, call->other);
    }
    if (call->type == CALL_UNLINK || call->type == CALL_RMDIR || call->type == CALL_RENAME)
        lock_child(&locks, volume, call->id, call->name);
    if (call->type == CALL_RENAME) {
        lock_child(&locks, volume, call->other, call->other_name);
        add_lock(&locks, call->id == call->other ? 0 : MOVE_LOCK);
    }
    return locks;
}

static bool locks_conflict(const Locks *a, const Locks *b)
{
    for (unsigned i = 0; i < a->count; i++) {
        for (unsigned k = 0; k < b->count; k++) {
            if (a->ids[i] == b->ids[k] && !(a->shared && b->shared))
                return true;
        }
    }
    return false;
}

static bool can_lock(const Workload *workload, const Locks *locks)
{
    for (unsigned i = 0; i < workload->program_count; i++) {
        const Program *other = &workload->programs[i];
        if (other->syscall && locks_conflict(locks, &other->locks))
            return false;
    }
    return true;
}

static bool is_in_use(const Workload *workload, ObjectId id)
{
    for (unsigned i = 0; i < workload->program_count; i++) {
        const Program *program = &workload->programs[i];
        const Call *call = program->syscall ? &program->syscall->asked : NULL;
        if ((call && (call->id == id || call->other == id)) ||
            (program->listing && program->listing->id == id) ||
            (program->file && program->file->id == id))
            return true;
    }
    return false;
}

static void maybe_forget(Workload *workload)
{
    Kernel *kernel = workload->kernel;
    World *world = workload->world;
    unsigned held = (unsigned)g_tree_nnodes(kernel->references);
    if (held == 0 || !random_chance(world, held > workload->most_held ? 90 : 3))
        return;
    GTreeNode *item = g_tree_node_first(kernel->references);
    for (uint64_t skip = random_between(world, 0, held - 1); skip > 0; skip--)
        item = g_tree_node_next(item);
    ObjectId id = item_number(item);
    if (!is_in_use(workload, id))
        kernel_forget(kernel, id, random_chance(world, 80) ? kernel_references(kernel, id) : 1);
}

static void wake_after(Program *program, Span span)
{
    World *world = program->workload->world;
    timer_set(world, &program->timer, world->clock.steady + random_time(world, span));
}

// A rare long pause lets the stream go idle, so that changes settle and leave the cache.
static void pause_program(Program *program)
{
    static const Span rest = {20 * MILLISECOND, 400 * MILLISECOND};
    wake_after(program,
               random_chance(program->workload->world, 2) ? rest : program->workload->pause);
}

static void on_answered(void *context)
{
    Program *program = context;
    Syscall *syscall = g_steal_pointer(&program->syscall);
    if (syscall->listing &&
        (syscall->listing->finished || syscall->error == ENOTDIR || syscall->error == ESTALE))
        g_clear_pointer(&program->listing, listing_free);
    if (syscall->opened)
        program->file = syscall->opened;
    if (syscall->error == 0)
        maybe_forget(program->workload);
    pause_program(program);
}

static bool goes_through_file(const Program *program, const Call *call)
{
    bool takes_handle = call->type == CALL_READ || call->type == CALL_WRITE ||
                        call->type == CALL_FALLOCATE || call->type == CALL_SEEK ||
                        call->type == CALL_LOCK || call->type == CALL_TEST_LOCK ||
                        call->type == CALL_FLUSH || call->type == CALL_FSYNC;
    return takes_handle && program->file && program->file->id == call->id;
}

// False if the call would have to wait for a lock.
static bool try_call(Program *program, const Call *call)
{
    static const Span patience = {10 * MICROSECOND, 100 * MILLISECOND};
    Workload *workload = program->workload;
    program->locks = locks_of(workload->kernel->history->volume, call);
    if (!can_lock(workload, &program->locks))
        return false;
    workload->calls_left--;
    Syscall *syscall = program->syscall = kernel_prepare(workload->kernel, call);
    syscall->answered = on_answered;
    syscall->context = program;
    syscall->listing = call->type == CALL_LIST ? program->listing : NULL;
    syscall->file = goes_through_file(program, call) ? program->file : NULL;
    if (random_chance(workload->world, workload->percent_interrupted))
        wake_after(program, patience);
    kernel_submit(syscall);
    return true;
}

static bool try_listing(Program *program)
{
    uint32_t limit = (uint32_t)random_scale(program->workload->world, 1, 40);
    Call call = listing_next_call(program->listing, limit);
    return try_call(program, &call);
}

static void close_file(Program *program)
{
    kernel_release(program->workload->kernel, g_steal_pointer(&program->file));
}

// A program that holds a lock waits for no other, so there is no deadlock.
static bool try_lock(Program *program)
{
    World *world = program->workload->world;
    Call call = {CALL_LOCK, .id = program->file->id};
    call.lock = open_file_random_lock(program->file, world);
    if (call.lock.type != LOCK_NONE && !call.lock.is_flock && random_chance(world, 25))
        call.type = CALL_TEST_LOCK;
    else
        call.waits = !open_file_has_locks(program->file) && random_chance(world, 60);
    return try_call(program, &call);
}

static bool try_on_file(Program *program)
{
    Workload *workload = program->workload;
    World *world = workload->world;
    OpenFile *file = program->file;
    if (random_chance(world, 15)) {
        close_file(program);
        return false;
    }
    if (random_chance(world, 10)) {
        kernel_clear_locks(workload->kernel, file, open_file_random_lock(file, world).owner);
        return false;
    }
    if (random_chance(world, 60))
        return try_lock(program);
    const Call calls[] = {
        {CALL_READ, .id = file->id, .range = {0, 2 * PAGE_BYTES}},
        {CALL_WRITE, .id = file->id, .data = {(const uint8_t *)"line\n", 5}, .at_end = true},
        {CALL_FLUSH, .id = file->id},
    };
    return try_call(program, &RANDOM_ITEM(world, calls));
}

// What a mount made before it was dropped may be gone, though its kernel has a reference.
static ObjectId find_lost_object(const Kernel *kernel)
{
    FOR_EACH_ITEM (item, kernel->references) {
        if (!volume_find(kernel->history->volume, item_number(item)))
            return item_number(item);
    }
    return 0;
}

static void fit_to_sharing(Program *program, Call *call)
{
    const Kernel *kernel = program->workload->kernel;
    World *world = program->workload->world;
    if (call->type == CALL_OPEN && program->file)
        call->type = CALL_GETATTR;
    call->opens = call->type == CALL_MAKE && S_ISREG(call->make.mode) && !program->file &&
                  random_chance(world, 30);
    ObjectId lost = kernel->times_dropped > 0 ? find_lost_object(kernel) : 0;
    if (lost && random_chance(world, 10))
        *call = (Call){CALL_GETATTR, .id = lost};
}

static bool try_something(Program *program)
{
    Workload *workload = program->workload;
    if (program->listing && random_chance(workload->world, 40))
        return try_listing(program);
    if (program->file && random_chance(workload->world, workload->percent_on_file))
        return try_on_file(program);
    RandomCall made;
    random_call(&made, workload->kernel, &workload->habits);
    if (workload->kernel->commons)
        fit_to_sharing(program, &made.call);
    if (made.call.type == CALL_LIST && !program->listing)
        program->listing =
            listing_open(workload->kernel, made.call.id, random_chance(workload->world, 20));
    bool called =
        made.call.type == CALL_LIST ? try_listing(program) : try_call(program, &made.call);
    g_free(made.data);
    return called;
}

static bool has_stopped(const Workload *workload)
{
    return workload->calls_left == 0 || !kernel_is_serving(workload->kernel);
}

static void wake(void *context)
{
    static const Span lock_wait = {100 * MICROSECOND, 200 * MILLISECOND};
    Program *program = context;
    program->workload->world->actor = program->workload->kernel->mount->peer;
    if (program->workload->kernel->mount->frozen) {
        wake_after(program, lock_wait);
    } else if (program->syscall) {
        kernel_abandon(program->syscall, EINTR);
    } else if (!has_stopped(program->workload)) {
        if (random_chance(program->workload->world, 20))
            maybe_forget(program->workload);
        if (!try_something(program))
            wake_after(program, lock_wait);
    } else if (program->file && kernel_is_serving(program->workload->kernel)) {
        close_file(program);
    }
}

Workload *workload_start(Kernel *kernel, unsigned calls)
{
    World *world = kernel->mount->cluster->world;
    Workload *workload = g_new0(Workload, 1);
    workload->world = world;
    workload->kernel = kernel;
    workload->habits =
        (kernel->commons ? random_shared_habits : random_habits)(world, &kernel->mount->config.wb);
    workload->percent_on_file = (unsigned)random_between(world, 5, 80);
    workload->pause.least = MICROSECOND;
    workload->pause.most = random_time(world, (Span){10 * MICROSECOND, 50 * MILLISECOND});
    workload->most_held = (unsigned)random_scale(world, 4, 60);
    workload->percent_interrupted = random_chance(world, 50) ? 5 : 0;
    workload->calls_left = calls;
    workload->program_count = (unsigned)random_between(world, 1, MAX_PROGRAMS);
    for (unsigned i = 0; i < workload->program_count; i++) {
        Program *program = &workload->programs[i];
        *program = (Program){.workload = workload, .timer = {.fire = wake, .context = program}};
        pause_program(program);
    }
    return workload;
}

bool workload_is_over(const Workload *workload)
{
    const Kernel *kernel = workload->kernel;
    return has_stopped(workload) && kernel->waiting->len == 0 &&
           (kernel->files->len == 0 || !kernel_is_serving(kernel));
}

void workload_free(Workload *workload)
{
    for (unsigned i = 0; i < workload->program_count; i++) {
        Program *program = &workload->programs[i];
        g_assert(!program->syscall);
        timer_clear(&program->timer);
        g_clear_pointer(&program->listing, listing_free);
    }
    g_free(workload);
}
