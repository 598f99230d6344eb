// The volume gets a new id, so no brick that was left out can ever vote in it, and the survivors
// are doubted, so that the first mount needs all of them and none can start a history of its own.
//
// Each brick is marked first, and then its store is finished, its journal replaced by one with a
// single stream, and its identity rewritten. Only when all are that far do the marks go.
#include "rescue/recovery.h"

#include "brick/disk/directory.h"
#include "brick/disk/index_file.h"
#include "brick/disk/layout.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-macro-parentheses): `step` is being declared
#define FOR_EACH_STEP(step, recovery)                                                              \
    for (Step *step = (recovery)->steps; step < (recovery)->steps + (recovery)->survivors->len;    \
         step++)
// NOLINTEND(bugprone-macro-parentheses)

static bool fail_at(const Survivor *survivor, GError **error)
{
    g_prefix_error(error, "brick %s: ", survivor->path);
    return false;
}

static bool are_one_directory(const Survivor *one, const Survivor *other)
{
    struct stat a;
    struct stat b;
    return fstat(one->private_directory, &a) == 0 && fstat(other->private_directory, &b) == 0 &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool are_of_one_recovery(const Survivor *done, const Survivor *undone)
{
    return done->was_interrupted && undone->was_interrupted &&
           uuid_equal(&done->identity.former_volume, &undone->identity.volume);
}

static bool check_pair(const Survivor *one, const Survivor *other, GError **error)
{
    bool are_known = survivor_has_identity(one) && survivor_has_identity(other);
    if (are_one_directory(one, other) ||
        (are_known && uuid_equal(&one->identity.id, &other->identity.id)))
        return fail(error, EINVAL, "%s and %s are the same brick; name only one of them", one->path,
                    other->path);
    if (!are_known)
        return fail(error, EINVAL,
                    "brick %s has lost its identity, and may be of any volume; leave it out, or "
                    "name it alone",
                    survivor_has_identity(one) ? other->path : one->path);
    return uuid_equal(&one->identity.volume, &other->identity.volume) ||
           are_of_one_recovery(one, other) || are_of_one_recovery(other, one) ||
           fail(error, EINVAL, "%s and %s are bricks of different volumes; name only those of one",
                one->path, other->path);
}

// What another user wrote there would be closed to the brick's own.
static bool check_available(const Survivor *survivor, GError **error)
{
    struct stat status;
    if (survivor->holder)
        return fail(error, EBUSY, "brick %s is in use by process %s; stop that first",
                    survivor->path, survivor->holder);
    return (fstat(survivor->private_directory, &status) == 0 && status.st_uid == geteuid()) ||
           fail(error, EPERM, "brick %s belongs to another user; run as its owner", survivor->path);
}

static bool add_survivor(Recovery *recovery, const char *path, GError **error)
{
    if (recovery->survivors->len == MAX_BRICKS)
        return fail(error, EINVAL, "a volume has at most %d bricks; name fewer", MAX_BRICKS);
    g_autoptr(Survivor) survivor = survivor_open(path, error);
    if (!survivor) {
        g_prefix_error(error, "brick %s ", path);
        return false;
    }
    for (unsigned i = 0; i < recovery->survivors->len; i++) {
        if (!check_pair(recovery->survivors->pdata[i], survivor, error))
            return false;
    }
    if (!check_available(survivor, error))
        return false;
    if (recovery->survivors->len == 0 ||
        members_are_newer(&survivor->identity.members, &recovery->former.members))
        recovery->former = survivor->identity;
    recovery->steps[recovery->survivors->len].survivor = survivor;
    g_ptr_array_add(recovery->survivors, g_steal_pointer(&survivor));
    return true;
}

// A brick that was healing has names for data that it never got.
static unsigned worth_of(const Survivor *survivor)
{
    return (survivor->image.ledger.incomplete ? 0 : 2) + survivor_is_sound(survivor);
}

static bool is_better(const Step *step, const Step *than)
{
    unsigned worth = worth_of(step->survivor);
    if (worth != worth_of(than->survivor))
        return worth > worth_of(than->survivor);
    // An index has the checksums that tell rot, and all that a plain tree does not show.
    return position_equal(step->position, than->position)
               ? than->survivor->index_problem && !step->survivor->index_problem
               : !position_within(step->position, than->position);
}

// A stream that has no blocks changes nothing. A brick that a recovery has dealt with has been
// judged already.
static bool may_have_later_changes(const Step *step, Position than)
{
    const Survivor *survivor = step->survivor;
    const Ledger *ledger = &survivor->image.ledger;
    if (survivor->index_problem && ledger->stream_count == 0)
        return !survivor->was_interrupted;
    for (unsigned i = 0; i < ledger->stream_count; i++) {
        Position committed = {ledger->streams[i].id, ledger->streams[i].committed};
        if (committed.block > 0 && !position_within(committed, than))
            return true;
    }
    return step->position.block > 0 && !position_within(step->position, than);
}

static bool choose_treatments(Recovery *recovery, GError **error)
{
    Step *leader = recovery->steps;
    FOR_EACH_STEP (step, recovery) {
        const Survivor *survivor = step->survivor;
        step->treatment = survivor_is_sound(survivor) ? TREATMENT_REPLAY : TREATMENT_REBUILD;
        step->position = step->treatment == TREATMENT_REPLAY
                             ? history_reach(recovery->history, survivor->image.checkpoint)
                             : survivor_committed(survivor);
        leader = is_better(step, leader) ? step : leader;
    }
    recovery->leader = leader;
    if (leader->treatment == TREATMENT_REBUILD)
        leader->treatment = TREATMENT_SALVAGE;
    FOR_EACH_STEP (step, recovery) {
        if (step == leader)
            continue;
        if (worth_of(step->survivor) < worth_of(leader->survivor) &&
            may_have_later_changes(step, leader->position))
            return fail(error, EINVAL,
                        "brick %s is damaged or half healed, but may have later changes than %s; "
                        "compare their files, and name only the one to keep",
                        step->survivor->path, leader->survivor->path);
        if (leader->treatment == TREATMENT_SALVAGE ||
            !position_within(step->position, leader->position))
            step->treatment = TREATMENT_REBUILD;
    }
    return true;
}

// Each keeps its number if it can.
static void choose_identities(Recovery *recovery)
{
    Members members = {0};
    FOR_EACH_STEP (step, recovery) {
        g_assert(step->survivor);
        const Identity *old = &step->survivor->identity;
        step->identity.id = survivor_has_identity(step->survivor) ? old->id : uuid_random();
        if (old->number >= 1 && old->number <= MAX_BRICKS && !*members.ids[old->number - 1].text)
            members.ids[old->number - 1] = old->id;
    }
    FOR_EACH_STEP (step, recovery) {
        if (!members_find(&members, &step->identity.id))
            members.ids[brick_set_next(~members_numbers(&members), 0) - 1] = step->identity.id;
    }
    Uuid volume = uuid_random();
    FOR_EACH_STEP (step, recovery) {
        Uuid id = step->identity.id;
        step->identity =
            (Identity){volume, recovery->former.volume, id, members_find(&members, &id), members};
    }
}

Recovery *recovery_plan(const GPtrArray *paths, GError **error)
{
    g_assert(paths->len > 0);
    g_autoptr(Recovery) recovery = g_new0(Recovery, 1);
    recovery->survivors = g_ptr_array_new_with_free_func((GDestroyNotify)survivor_close);
    for (unsigned i = 0; i < paths->len; i++) {
        if (!add_survivor(recovery, paths->pdata[i], error))
            return NULL;
    }
    recovery->history = history_new(recovery->survivors);
    choose_identities(recovery);
    return choose_treatments(recovery, error) ? g_steal_pointer(&recovery) : NULL;
}

void recovery_free(Recovery *recovery)
{
    g_clear_pointer(&recovery->history, history_free);
    g_ptr_array_unref(recovery->survivors);
    g_free(recovery);
}

static bool take(Survivor *survivor, GError **error)
{
    g_autofree char *note = g_strdup_printf("%ld mwfsctl recover", (long)getpid());
    descriptor_close(survivor->lock);
    survivor->lock = directory_lock(survivor->path, note, NULL, error);
    return survivor->lock >= 0 || fail_at(survivor, error);
}

static bool mark(const Survivor *survivor, GError **error)
{
    return publish_file(survivor->private_directory, RECOVERING_NAME, (Bytes){0}) ||
           fail_errno(error, "cannot write to brick %s", survivor->path);
}

static bool finish_store(Recovery *recovery, Step *step, GError **error)
{
    Survivor *survivor = step->survivor;
    if (step->treatment == TREATMENT_SALVAGE) {
        StreamId last_stream = 0;
        FOR_EACH_STEP (other, recovery)
            last_stream = MAX(last_stream, survivor_committed(other->survivor).stream);
        if (!salvage_index(survivor->path, g_steal_pointer(&survivor->index), last_stream,
                           &recovery->salvage, error))
            return false;
        step->position = recovery->salvage.position;
    }
    database_close(g_steal_pointer(&survivor->index));
    return step->treatment == TREATMENT_REBUILD ||
           history_replay(recovery->history, survivor, &step->position, error);
}

// Only the first replay is sure to go all the way. Any other that stops short heals from the
// leader.
static bool finish_stores(Recovery *recovery, GError **error)
{
    Step *leader = recovery->leader;
    Position planned = leader->position;
    if (!finish_store(recovery, leader, error))
        return fail_at(leader->survivor, error);
    if (!position_within(planned, leader->position))
        return fail(error, EUCLEAN, "a block that brick %s needs has gone from the journals",
                    leader->survivor->path);
    FOR_EACH_STEP (step, recovery) {
        if (step != leader && !finish_store(recovery, step, error))
            return fail_at(step->survivor, error);
    }
    return true;
}

static Ledger ledger_for(const Recovery *recovery, const Step *step)
{
    const Ledger *old = &step->survivor->image.ledger;
    Ledger ledger = {.starts = old->starts + 1, .doubted = true};
    Position position = step->position;
    if (step->treatment == TREATMENT_REBUILD) {
        ledger.rebuild = true;
    } else if (position.stream > 0) {
        ledger.incomplete = old->incomplete && step != recovery->leader;
        ledger.streams[ledger.stream_count++] = (StreamState){
            .id = position.stream,
            .committed = position.block,
            .ended = position_equal(position, recovery->leader->position),
        };
    }
    return ledger;
}

static bool start_anew(const Recovery *recovery, const Step *step, GError **error)
{
    Survivor *survivor = step->survivor;
    Ledger ledger = ledger_for(recovery, step);
    return (step->treatment != TREATMENT_REBUILD ||
            index_discard(survivor->private_directory, error)) &&
           journal_restart(survivor->path, &ledger, error) &&
           directory_rewrite_identity(survivor->path, &step->identity, error);
}

static bool unmark(const Survivor *survivor, GError **error)
{
    return (remove_tree(survivor->private_directory, RECOVERING_NAME) &&
            fsync(survivor->private_directory) == 0) ||
           fail_errno(error, "cannot remove " RECOVERING_NAME " in brick %s", survivor->path);
}

bool recovery_perform(Recovery *recovery, GError **error)
{
    FOR_EACH_STEP (step, recovery) {
        if (!take(step->survivor, error))
            return false;
    }
    FOR_EACH_STEP (step, recovery) {
        if (!mark(step->survivor, error))
            return false;
    }
    if (!finish_stores(recovery, error))
        return false;
    FOR_EACH_STEP (step, recovery) {
        if (!start_anew(recovery, step, error))
            return fail_at(step->survivor, error);
    }
    FOR_EACH_STEP (step, recovery) {
        if (!unmark(step->survivor, error))
            return false;
    }
    return true;
}
