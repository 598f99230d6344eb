// Changing the members, one brick at a time.
//
//   filling    A new brick heals as the recruit, and counts for nothing.
//   draining   No new block is begun, until the bricks have all that was sent.
//   switching  The mount seals its own stream, proposing the change along with the end, and opens
//              the next on the new members. From here the change cannot be called off.
#include "replica/state.h"

#include "base/log.h"

#include <errno.h>

// In brick-timeouts. Writers wait meanwhile.
#define DRAIN_PATIENCE 3

static bool is_under_way(const Replica *replica)
{
    return replica->changing.step != CHANGE_NONE && replica->changing.step != CHANGE_FAILED;
}

static bool brings_brick(const MemberChange *change)
{
    return *change->id.text != '\0';
}

bool has_recruit(const Replica *replica)
{
    return is_under_way(replica) && brings_brick(&replica->changing.change) &&
           members_find(&replica->membership, &replica->changing.change.id) == 0;
}

bool replica_is_pausing(const Replica *replica)
{
    return replica->changing.step == CHANGE_DRAINING || replica->changing.step == CHANGE_SWITCHING;
}

static void enter_step(Replica *replica, ChangeStep step)
{
    replica->changing.step = step;
    replica->changing.step_began = replica->clock->steady;
}

static void conclude(Replica *replica, const char *failure)
{
    g_free(replica->changing.failure);
    replica->changing.failure = g_strdup(failure);
    if (failure)
        log_warning("the members stay as they were: %s", failure);
    else
        log_info("the volume has %u bricks now", replica->config.bricks);
    enter_step(replica, failure ? CHANGE_FAILED : CHANGE_NONE);
    reset_member(replica, RECRUIT);
}

// The old members must agree to the change, and the new ones be enough to go on with.
static bool check_quorums(Replica *replica, BrickSet ready, const MemberChange *change,
                          GError **error)
{
    unsigned bricks = replica->config.bricks;
    bool has_sole = false;
    FOR_EACH_BRICK (brick, ready)
        has_sole |= is_marked_sole(member_of(replica, brick));
    if (brick_set_size(ready) < majority_of(bricks) && !has_sole)
        return fail(error, EAGAIN,
                    "a change needs %u of the %u bricks in service; bring more back, or see "
                    "`mwfsctl recover`",
                    majority_of(bricks), bricks);
    BrickSet others = ~brick_bit(change->number);
    unsigned after = brick_set_size(replica->numbers & others) + brings_brick(change);
    unsigned serving = brick_set_size(ready & others) + brings_brick(change);
    return serving >= majority_of(after) ||
           fail(error, EAGAIN,
                "it would leave %u of %u bricks in service, too few; first bring back, or replace, "
                "those that are out",
                serving, after);
}

static bool check_removal(Replica *replica, BrickNumber number, GError **error)
{
    unsigned left = replica->config.bricks - 1;
    if (!(replica->numbers & brick_bit(number)))
        return fail(error, ENOENT, "the volume has no brick %u", number);
    if (left == 0)
        return fail(error, EINVAL, "brick %u is the only one; add another first", number);
    if (replica->config.min_confirms > left)
        return fail(error, EINVAL,
                    "a write needs %u bricks, and %u would be left; first mount with confirms=%u",
                    replica->config.min_confirms, left, left);
    FOR_EACH_BRICK (brick, replica->routed & ~brick_bit(number)) {
        const Health *health = &member_of(replica, brick)->health;
        if (health->wanted_bytes > 0 && !health->forsaken)
            return fail(error, EAGAIN,
                        "brick %u is mending damaged data; wait with `mwfsctl status --wait`",
                        brick);
    }
    return true;
}

bool replica_change_members(Replica *replica, const MemberChange *change, GError **error)
{
    if (is_under_way(replica) || replica->state != REPLICA_OPEN)
        return fail(error, EBUSY, "another change of members is under way; wait for it to end");
    if (change->number < 1 || change->number > MAX_BRICKS)
        return fail(error, EINVAL, "bricks have the numbers 1 to %d", MAX_BRICKS);
    if (members_find(&replica->membership, &change->id))
        return fail(error, EEXIST, "that brick is a member already");
    if ((!brings_brick(change) && !check_removal(replica, change->number, error)) ||
        !check_quorums(replica, replica->routed & voters_of(replica), change, error))
        return false;
    g_clear_pointer(&replica->changing.failure, g_free);
    replica->changing.change = *change;
    enter_step(replica, brings_brick(change) ? CHANGE_FILLING : CHANGE_DRAINING);
    reset_member(replica, RECRUIT);
    member_of(replica, RECRUIT)->heard_at = replica->clock->steady;
    review_members(replica, false);
    probe_members(replica);
    return true;
}

void replica_cancel_change(Replica *replica)
{
    if (is_under_way(replica) && replica->changing.step != CHANGE_SWITCHING)
        conclude(replica, "the change was called off");
}

static bool recruit_holds(Replica *replica, BlockNumber number)
{
    const Member *recruit = member_of(replica, RECRUIT);
    return recruit->state == MEMBER_CATCHING_UP && !is_silent(replica, recruit) &&
           recruit->standing.stream == replica->terms.id && !recruit->health.healing &&
           recruit->standing.applied >= number;
}

static void review_filling(Replica *replica)
{
    const Member *recruit = member_of(replica, RECRUIT);
    Nanos timeout = replica->config.timeout;
    if (recruit->state == MEMBER_FAILED) {
        g_autofree char *failure = g_strdup_printf("the new brick failed: %s", recruit->reason);
        conclude(replica, failure);
    } else if (timeout > 0 && replica->clock->steady - recruit->heard_at >= timeout) {
        conclude(replica, "the new brick does not answer; start it, and try again");
    } else if (recruit_holds(replica, 0) && recruit->standing.held >= recruit->lag_mark &&
               replica->clock->steady >= replica->changing.step_began) {
        enter_step(replica, CHANGE_DRAINING);
    }
}

void review_change(Replica *replica)
{
    Changing *changing = &replica->changing;
    Nanos patience = DRAIN_PATIENCE * replica->config.brick_timeout;
    Nanos moved_at = MAX(changing->step_began, replica->positions.moved_at);
    if (changing->step == CHANGE_FILLING)
        review_filling(replica);
    if (changing->step != CHANGE_DRAINING || replica->clock->steady - moved_at < patience ||
        changing->step_began == replica->clock->steady)
        return;
    g_autoptr(GError) error = NULL;
    if (!check_quorums(replica, replica->routed & voters_of(replica), &changing->change, &error)) {
        conclude(replica, error->message);
    } else if (!has_recruit(replica)) {
        conclude(replica, "the bricks did not take the last changes in time; try again");
    } else {
        // The writers get a turn before the next try.
        log_warning("the change of members waits for the last changes to be committed");
        enter_step(replica, CHANGE_FILLING);
        changing->step_began += patience;
    }
}

// With too few bricks for a commit, as when all are needed and the dead one is being replaced, the
// seal stands in for it. The recruit then gets the last blocks from a brick that stays. That is not
// enough if one of the seal's bricks is to leave, for one disk might then be all that has them.
static bool is_drained(Replica *replica)
{
    const MemberChange *change = &replica->changing.change;
    BlockNumber sent = replica->sending.sent;
    BrickSet ready = replica->routed & voters_of(replica);
    FOR_EACH_BRICK (brick, replica->routed)
        if (member_of(replica, brick)->progress.durable < sent)
            return false;
    bool must_commit =
        brick_set_size(ready) >= replica->plan.commits || (ready & brick_bit(change->number));
    if (must_commit && replica->positions.committed < sent)
        return false;
    return check_quorums(replica, ready, change, NULL) &&
           (!brings_brick(change) || recruit_holds(replica, replica->positions.committed));
}

void replica_switch_if_ready(Replica *replica)
{
    if (replica->changing.step != CHANGE_DRAINING || !replica_has_turn(replica) ||
        !is_drained(replica))
        return;
    enter_step(replica, CHANGE_SWITCHING);
    reopen(replica, 0);
}

MemberChange change_to_propose(const Replica *replica, Position end)
{
    bool is_own = replica->changing.step == CHANGE_SWITCHING &&
                  position_equal(end, (Position){replica->terms.id, replica->sending.sent});
    return is_own ? replica->changing.change : (MemberChange){0};
}

void end_switch(Replica *replica)
{
    const MemberChange *change = &replica->changing.change;
    if (replica->changing.step == CHANGE_SWITCHING)
        conclude(replica, uuid_equal(&replica->membership.ids[change->number - 1], &change->id)
                              ? NULL
                              : "the stream was sealed without the change; try again");
}

void note_foreign_change(Replica *replica)
{
    if (is_under_way(replica) && replica->changing.step != CHANGE_SWITCHING)
        conclude(replica, "another mount has changed them meanwhile; look at them, and try again");
}
