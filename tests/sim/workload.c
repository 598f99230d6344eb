// The locks are those of Linux: a change holds each inode that it touches, a lookup or listing
// shares its directory, a move between directories excludes other such moves, and other calls take
// none. So the changes that wait at any moment give the same result in any order.
#include "workload.h"

#include "listing.h"
#include "random_call.h"

#include <errno.h>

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
} Program;

struct Workload {
    World *world;
    Kernel *kernel;
    Habits habits;
    Span pause;
    unsigned most_held;
    unsigned percent_interrupted;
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
    const Node *child = model_child(volume, directory, name);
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
            (program->listing && program->listing->id == id))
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
    if (syscall->listing && (syscall->listing->finished || syscall->error == ENOTDIR))
        g_clear_pointer(&program->listing, listing_free);
    if (syscall->error == 0)
        maybe_forget(program->workload);
    pause_program(program);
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

static bool try_something(Program *program)
{
    Workload *workload = program->workload;
    if (program->listing && random_chance(workload->world, 40))
        return try_listing(program);
    RandomCall made;
    random_call(&made, workload->kernel, &workload->habits);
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
    if (program->workload->kernel->mount->frozen) {
        wake_after(program, lock_wait);
    } else if (program->syscall) {
        kernel_abandon(program->syscall, EINTR);
    } else if (!has_stopped(program->workload)) {
        if (random_chance(program->workload->world, 20))
            maybe_forget(program->workload);
        if (!try_something(program))
            wake_after(program, lock_wait);
    }
}

Workload *workload_start(Kernel *kernel, unsigned calls)
{
    World *world = kernel->mount->cluster->world;
    Workload *workload = g_new0(Workload, 1);
    workload->world = world;
    workload->kernel = kernel;
    workload->habits = random_habits(world, &kernel->mount->cluster->config.wb);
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
    return has_stopped(workload) && workload->kernel->waiting->len == 0;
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
