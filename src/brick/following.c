// Finding out from the other bricks whether this one lags, and choosing among them.
//
// A mount brings the bricks in its service all that they need. Any other brick follows by itself:
// it polls its fellows, takes what they know to be committed as committed, and fetches what it
// lacks. A mount is needed only to carry messages between two bricks that have no link.
#include "brick/state.h"

// A mount probes at least once a second.
#define MOUNT_SILENCE (2 * SECOND)
#define FELLOW_SILENCE (2500 * MILLISECOND)
#define BUSY_POLL_INTERVAL (100 * MILLISECOND)
#define IDLE_POLL_INTERVAL SECOND
#define MAX_PATIENCE_DOUBLINGS 4
// Time that the rate limit has left unused is made up for, up to this.
#define PACE_SLACK (200 * MILLISECOND)

void following_init(Brick *brick)
{
    Following *following = &brick->following;
    following->fed_at = now_of(brick);
    following->polled_at = following->ordered_at = following->paced_until = LONG_AGO;
    for (unsigned i = 0; i < MAX_BRICKS; i++)
        following->fellows[i] = (Fellow){.heard_at = LONG_AGO, .answered_directly_at = LONG_AGO};
    brick->pulling.gained_at = LONG_AGO;
    restart_pulls(brick);
}

static bool is_ordered(const Brick *brick)
{
    return now_of(brick) - brick->following.ordered_at < MOUNT_SILENCE;
}

static bool may_follow(const Brick *brick)
{
    return fellow_members(brick) && !identity_is_retired(&brick->config.identity);
}

bool is_following(const Brick *brick)
{
    return (now_of(brick) - brick->following.fed_at >= MOUNT_SILENCE || is_ordered(brick) ||
            is_healing(brick)) &&
           may_follow(brick);
}

static Nanos next_poll(const Brick *brick)
{
    const Following *following = &brick->following;
    bool mends = brick->mending.wanted_bytes > 0;
    bool busy = is_ordered(brick) || brick->pulling.due != NEVER || !has_index(brick) ||
                brick->copying.index_is_suspect || (mends && !brick->mending.forsaken);
    Nanos due = following->polled_at + (busy ? BUSY_POLL_INTERVAL : IDLE_POLL_INTERVAL);
    return busy || mends || is_healing(brick) ? due : MAX(due, following->fed_at + MOUNT_SILENCE);
}

Nanos following_deadline(const Brick *brick)
{
    Nanos paced_until = brick->following.paced_until;
    Nanos poll_due = may_follow(brick) ? next_poll(brick) : NEVER;
    return paced_until > now_of(brick) ? MIN(paced_until, poll_due) : poll_due;
}

static bool answers_directly(const Brick *brick, BrickNumber fellow)
{
    return now_of(brick) - brick->following.fellows[fellow - 1].answered_directly_at <
               FELLOW_SILENCE &&
           !links_health(brick->config.links, fellow).down;
}

// A link may lose what goes one way and still count as up, so it is answers that decide.
static void poll_fellows(Brick *brick)
{
    g_autoptr(GBytes) members = members_encode(&brick->ledger.members);
    Message hello = {.type = MESSAGE_HELLO, .payload = members};
    FOR_EACH_BRICK (fellow, fellow_members(brick)) {
        hello.relay = 0;
        brick_send(brick, fellow, hello);
        hello.relay = fellow;
        if (!answers_directly(brick, fellow))
            brick_send(brick, brick->last_mount, hello);
    }
    brick->following.polled_at = now_of(brick);
}

BrickSet present_fellows(const Brick *brick)
{
    BrickSet present = 0;
    FOR_EACH_BRICK (fellow, fellow_members(brick))
        if (now_of(brick) - brick->following.fellows[fellow - 1].heard_at < FELLOW_SILENCE)
            present |= brick_bit(fellow);
    return present;
}

const Standing *standing_of(const Brick *brick, BrickNumber fellow)
{
    return &brick->following.fellows[fellow - 1].standing;
}

// The mount has opened its stream on a majority, so any other claim to that id has failed.
static void enter_target_stream(Brick *brick)
{
    const Following *following = &brick->following;
    if (!stream_is_live(brick, following->target))
        return;
    brick->syncing.wanted |= current_stream(brick)->owner != following->order.tenants.owner;
    current_stream(brick)->owner = following->order.tenants.owner;
    if (!following->order.only_asks)
        brick->mount = following->mount;
    note_marks(brick, following->order.marks);
}

static void take_up_next_stream(Brick *brick)
{
    StreamId newest = brick->following.target;
    FOR_EACH_BRICK (fellow, present_fellows(brick))
        newest = MAX(newest, standing_of(brick, fellow)->stream);
    if (current_stream(brick)->id < newest && stream_is_finished(brick)) {
        find_or_begin_stream(brick, current_stream(brick)->id + 1);
        brick->syncing.wanted = true;
        brick->following.polled_at = LONG_AGO;
        enter_target_stream(brick);
    }
}

void follow_if_needed(Brick *brick)
{
    if (is_following(brick))
        take_up_next_stream(brick);
    if (now_of(brick) >= next_poll(brick) && may_follow(brick))
        poll_fellows(brick);
}

BrickNumber speaker_of(const Brick *brick, PeerId from, const Message *message)
{
    PeerId speaker = from >= FIRST_MOUNT_PEER ? message->relay : from;
    bool is_fellow = speaker >= 1 && (fellow_members(brick) & brick_bit(speaker));
    return is_fellow ? speaker : 0;
}

void on_welcome(Brick *brick, PeerId from, const Message *reply)
{
    const Standing *standing = &reply->standing;
    BrickNumber speaker = speaker_of(brick, from, reply);
    // An end is believed only together with the members that follow it.
    if (!speaker || !reply->payload ||
        !uuid_equal(&standing->id, &brick->ledger.members.ids[speaker - 1]))
        return;
    Fellow *fellow = &brick->following.fellows[speaker - 1];
    fellow->standing = *standing;
    fellow->heard_at = now_of(brick);
    if (from == speaker)
        fellow->answered_directly_at = now_of(brick);

    if (standing->stream == 0 || standing->stream != current_stream(brick)->id)
        return;
    if (standing->ended)
        learn_end(brick, standing->committed);
    note_marks(brick, (Marks){standing->committed, standing->released, standing->kept});
}

void on_catch_up(Brick *brick, PeerId from, const Message *request)
{
    Following *following = &brick->following;
    bool has_stream = request->catch_up.tenants.owner != 0;
    if (has_stream && request->stream <= current_stream(brick)->id &&
        !stream_is_live(brick, request->stream) && number_of(brick) != RECRUIT) {
        refuse(brick, from, request);
        return;
    }
    following->ordered_at = now_of(brick);
    following->order.heal_rate = request->catch_up.heal_rate;
    note_round(brick, from, request->catch_up.round);
    take_tenants(brick, &request->catch_up.tenants);
    if (has_stream && request->stream >= following->target) {
        following->target = request->stream;
        following->order = request->catch_up;
        following->mount = from;
        enter_target_stream(brick);
    }
    measure_space(brick);
    if (!has_stream || request->stream != current_stream(brick)->id ||
        !send_progress_to(brick, from, NULL))
        send_welcome(brick, from);
}

// Lower is better.
static uint64_t drawback_of(const Brick *brick, BrickNumber fellow)
{
    const Fellow *known = &brick->following.fellows[fellow - 1];
    return (uint64_t)known->strikes << 2 | (unsigned)known->standing.health.healing << 1 |
           !answers_directly(brick, fellow);
}

BrickNumber best_fellow(const Brick *brick, BrickSet among)
{
    BrickNumber best = 0;
    FOR_EACH_BRICK (fellow, among)
        if (!best || drawback_of(brick, fellow) < drawback_of(brick, best))
            best = fellow;
    return best;
}

// On a slow link a reply may be long on its way, so each miss doubles the patience.
Nanos ask_fellow(Brick *brick, BrickNumber fellow, Message request, Nanos patience)
{
    unsigned strikes = brick->following.fellows[fellow - 1].strikes;
    bool through_mount = brick->last_mount && !answers_directly(brick, fellow);
    request.relay = through_mount ? fellow : 0;
    brick_send(brick, through_mount ? brick->last_mount : fellow, request);
    return now_of(brick) + (patience << MIN(strikes, MAX_PATIENCE_DOUBLINGS));
}

// Replies to polls may wait behind the bulk of other replies, so those show life too.
void note_outcome(Brick *brick, BrickNumber fellow, bool helped)
{
    Fellow *known = &brick->following.fellows[fellow - 1];
    known->strikes = helped ? 0 : known->strikes + 1;
    if (!helped)
        return;
    if (answers_directly(brick, fellow))
        known->answered_directly_at = now_of(brick);
    if (known->heard_at != LONG_AGO)
        known->heard_at = now_of(brick);
}

uint64_t heal_rate_of(const Brick *brick)
{
    uint64_t ordered = is_ordered(brick) ? brick->following.order.heal_rate : 0;
    return ordered ? ordered : brick->config.heal_rate;
}

void pace(Brick *brick, size_t bytes)
{
    Following *following = &brick->following;
    uint64_t rate = heal_rate_of(brick);
    following->healed_bytes += bytes;
    if (rate > 0)
        following->paced_until = MAX(following->paced_until, now_of(brick) - PACE_SLACK) +
                                 (Nanos)(bytes * SECOND / rate);
}
