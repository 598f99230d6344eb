// Scripts depend on these names: add to them, and never change one. mwfsctl(8) describes each.
#include "ctl/report.h"

#include "ctl/json.h"

#include <inttypes.h>
#include <unistd.h>

// More than bricks differ by merely for taking their checkpoints in turn.
#define SLOW_LAG_BLOCKS 128

static const struct {
    const char *name;
    const char *reason;
} states[] = {
    [MEMBER_IN_SERVICE] = {"in-service", NULL},
    [MEMBER_ABSENT] = {"absent", "it cannot be reached"},
    [MEMBER_HEALING] = {"healing", "it is copying what it missed from another brick"},
    [MEMBER_STALLED] = {"stalled", "its disk hangs"},
    [MEMBER_FAILED] = {"failed", "its disk failed"},
    [MEMBER_CATCHING_UP] = {"catching-up", "it is fetching what it missed from another brick"},
};

static SourceBrick source_of(const Report *report, BrickNumber number)
{
    for (unsigned i = 0; i < report->source_count; i++) {
        if (report->sources[i].number == number)
            return report->sources[i];
    }
    return (SourceBrick){0};
}

static const char *reason_of(const MemberStatus *member, const SourceBrick *source)
{
    if (member->state == MEMBER_ABSENT && source->refusal)
        return source->refusal;
    bool has_own_reason = member->state != MEMBER_IN_SERVICE && member->reason;
    return has_own_reason ? member->reason : states[member->state].reason;
}

static uint64_t healed_before(const Report *report, BrickNumber number)
{
    return report->healed_before ? report->healed_before[number - 1] : 0;
}

// A brick in service mends damaged chunks by the same means.
static json_t *heal_to_json(const Report *report, BrickNumber number)
{
    const MemberStatus *member = &report->status.replica.members[number - 1];
    const Health *health = &member->health;
    bool is_at_work = member->state == MEMBER_IN_SERVICE || member->state == MEMBER_CATCHING_UP;
    if (member->state != MEMBER_HEALING && !(is_at_work && health->wanted_bytes > 0))
        return json_null();
    uint64_t speed = health->forsaken ? 0 : member->heal_speed;
    uint64_t done = health->healed_bytes - MIN(healed_before(report, number), health->healed_bytes);
    json_t *heal = json_object();
    json_object_set_new(heal, "done_bytes", json_count(done));
    json_object_set_new(heal, "left_bytes", json_count(health->wanted_bytes));
    json_object_set_new(heal, "bytes_per_second", json_count(speed));
    json_object_set_new(heal, "seconds_left",
                        speed ? json_count(health->wanted_bytes / speed + 1) : json_null());
    json_object_set_new(heal, "has_source", json_boolean(!health->forsaken));
    return heal;
}

// In service, it is slow if it lags far more than any other.
static const char *slowness_of(const ReplicaStatus *replica, BrickNumber number)
{
    const MemberStatus *member = &replica->members[number - 1];
    if (member->has_slow_link)
        return "link";
    if (member->was_too_slow)
        return "link-or-disk";
    BlockNumber next_worst = UINT64_MAX;
    FOR_EACH_BRICK (other, replica->numbers & ~brick_bit(number))
        if (replica->members[other - 1].state == MEMBER_IN_SERVICE)
            next_worst = MIN(next_worst, replica->members[other - 1].applied);
    if (member->state != MEMBER_IN_SERVICE || next_worst > replica->committed ||
        member->applied + SLOW_LAG_BLOCKS > next_worst)
        return NULL;
    return member->durable >= replica->committed ? "disk" : "link-or-disk";
}

static json_t *link_to_json(LinkHealth link)
{
    if (!link.remote)
        return json_null();
    return json_pack("{sb so so}", "up", !link.down, "bytes_per_second",
                     link.bytes_per_second ? json_count(link.bytes_per_second) : json_null(),
                     "backlog_bytes", json_count(link.backlog_bytes));
}

static json_t *brick_to_json(const Report *report, BrickNumber number)
{
    const MemberStatus *member = &report->status.replica.members[number - 1];
    SourceBrick source = source_of(report, number);
    json_t *brick = json_object();
    json_object_set_new(brick, "number", json_count(number));
    json_object_set_new(brick, "address", json_printable(source.address));
    json_object_set_new(brick, "state", json_string(states[member->state].name));
    json_object_set_new(brick, "reason", json_printable(reason_of(member, &source)));
    json_object_set_new(brick, "rank", member->rank ? json_count(member->rank) : json_null());
    json_object_set_new(brick, "latency_seconds",
                        member->latency ? json_real((double)member->latency / SECOND)
                                        : json_null());
    json_object_set_new(brick, "durable", json_count(member->durable));
    json_object_set_new(brick, "applied", json_count(member->applied));
    json_object_set_new(brick, "sent_bytes", json_count(member->bytes_sent));
    json_t *unreachable = json_array();
    FOR_EACH_BRICK (other, member->unreachable)
        json_array_append_new(unreachable, json_count(other));
    json_object_set_new(brick, "unreachable", unreachable);
    json_object_set_new(brick, "heal", heal_to_json(report, number));
    json_object_set_new(brick, "healed_bytes", json_count(member->health.healed_bytes));
    json_object_set_new(brick, "wanted_bytes", json_count(member->health.wanted_bytes));
    json_object_set_new(brick, "doubted", json_boolean(member->health.doubted));
    json_object_set_new(brick, "sole", json_boolean(member->sole));
    json_object_set_new(brick, "link", link_to_json(member->link));
    json_object_set_new(brick, "slow",
                        json_printable(slowness_of(&report->status.replica, number)));
    return brick;
}

static json_t *bricks_to_json(const Report *report)
{
    json_t *bricks = json_array();
    FOR_EACH_BRICK (number, report->status.replica.numbers)
        json_array_append_new(bricks, brick_to_json(report, number));
    return bricks;
}

static json_t *change_to_json(const Report *report)
{
    static const char *const steps[] = {
        [CHANGE_NONE] = "preparing",    [CHANGE_FILLING] = "filling",
        [CHANGE_DRAINING] = "draining", [CHANGE_SWITCHING] = "switching",
        [CHANGE_FAILED] = "preparing", // that is of the change before
    };
    if (report->change.number == 0)
        return json_null();
    return json_pack("{so so ss so}", "number", json_count(report->change.number), "address",
                     json_printable(report->change.address), "step",
                     steps[report->status.replica.change], "heal", heal_to_json(report, RECRUIT));
}

static json_t *refused_to_json(const Report *report)
{
    json_t *refused = json_array();
    for (unsigned i = 0; i < report->source_count; i++) {
        const SourceBrick *source = &report->sources[i];
        if (source->number == 0)
            json_array_append_new(refused,
                                  json_pack("{so so}", "address", json_printable(source->address),
                                            "reason", json_printable(source->refusal)));
    }
    return refused;
}

static json_t *stream_to_json(const ReplicaStatus *replica)
{
    json_t *stream = json_object();
    json_object_set_new(stream, "id", json_count(replica->stream));
    json_object_set_new(stream, "sent", json_count(replica->sent));
    json_object_set_new(stream, "confirmed", json_count(replica->confirmed));
    json_object_set_new(stream, "committed", json_count(replica->committed));
    json_object_set_new(stream, "released", json_count(replica->released));
    return stream;
}

static json_t *quorum_to_json(const ReplicaStatus *replica)
{
    json_t *quorum = json_object();
    json_object_set_new(quorum, "confirms", json_count(replica->confirms));
    json_object_set_new(quorum, "commits", json_count(replica->commits));
    return quorum;
}

static json_t *space_to_json(const Space *space)
{
    json_t *object = json_object();
    json_object_set_new(object, "total_bytes", json_count(space->total_bytes));
    json_object_set_new(object, "free_bytes", json_count(space->free_bytes));
    json_object_set_new(object, "total_inodes", json_count(space->total_inodes));
    json_object_set_new(object, "free_inodes", json_count(space->free_inodes));
    return object;
}

static json_t *counters_to_json(const Report *report)
{
    const ReplicaStatus *replica = &report->status.replica;
    json_t *counters = json_object();
    json_object_set_new(counters, "fuse_requests", json_count(report->fuse_requests));
    json_object_set_new(counters, "fuse_writes", json_count(report->fuse_writes));
    json_object_set_new(counters, "commit_requests", json_count(replica->commit_requests));
    json_object_set_new(counters, "blocks_resent", json_count(replica->blocks_resent));
    return counters;
}

// A description begins "process PID on HOST", unless its mount has not given one yet.
static json_t *pid_in(const char *description)
{
    g_auto(GStrv) words = g_strsplit(description ? description : "", " ", 3);
    guint64 pid = 0;
    bool has_pid = g_strv_length(words) == 3 && g_str_equal(words[0], "process") &&
                   g_ascii_string_to_unsigned(words[1], 10, 1, G_MAXINT, &pid, NULL);
    return has_pid ? json_count(pid) : json_null();
}

static json_t *mount_to_json(uint64_t token, const char *description, json_t *contention)
{
    g_autofree char *id = g_strdup_printf("%016" PRIx64, token);
    return json_pack("{ss so so so}", "id", id, "description",
                     json_printable(description && *description ? description : NULL), "pid",
                     pid_in(description), "contention", contention);
}

static json_t *contention_to_json(const PeerStatus *peer)
{
    return json_pack("{so so so sf}", "leases", json_count(peer->leases), "asks_sent",
                     json_count(peer->asks_sent), "asks_received", json_count(peer->asks_received),
                     "awaited_seconds", (double)peer->awaited_for / SECOND);
}

static json_t *mounts_to_json(const Report *report)
{
    json_t *mounts =
        json_pack("[o]", mount_to_json(report->token, report->description, json_null()));
    for (unsigned i = 0; i < report->sharing.peer_count; i++) {
        const PeerStatus *peer = &report->sharing.peers[i];
        json_array_append_new(
            mounts, mount_to_json(peer->token, peer->description, contention_to_json(peer)));
    }
    return mounts;
}

static json_t *sharing_to_json(const SharingStatus *sharing)
{
    json_t *object = json_object();
    json_object_set_new(object, "mount_count", json_count(sharing->peer_count + 1));
    json_object_set_new(object, "has_turn", json_boolean(sharing->has_turn));
    json_object_set_new(object, "has_lapsed", json_boolean(sharing->has_lapsed));
    json_object_set_new(object, "waiting_calls", json_count(sharing->calls_waiting));
    json_object_set_new(object, "times_dropped", json_count(sharing->times_dropped));
    json_object_set_new(object, "objects_lost", json_count(sharing->objects_lost));
    return object;
}

// What an outdated SOURCE names beyond the members does no harm. Changes that were lost do not
// count either: nothing brings them back, so a wait for health would never end.
static bool is_healthy(const Report *report, size_t refused)
{
    FOR_EACH_BRICK (number, report->status.replica.numbers) {
        const MemberStatus *member = &report->status.replica.members[number - 1];
        if (member->state != MEMBER_IN_SERVICE || member->health.wanted_bytes > 0 ||
            member->health.doubted || member->sole)
            return false;
    }
    return !report->sharing.has_lapsed && report->change.number == 0 &&
           (refused == 0 || report->source_is_outdated);
}

json_t *report_to_json(const Report *report)
{
    const FsStatus *status = &report->status;
    json_t *refused = refused_to_json(report);
    json_t *object = json_object();
    json_object_set_new(object, "mount_point", json_printable(report->mount_point));
    json_object_set_new(object, "volume", json_printable(report->volume_id));
    json_object_set_new(object, "pid", json_integer(getpid()));
    json_object_set_new(object, "version", json_string(MWFS_VERSION));
    json_object_set_new(object, "healthy",
                        json_boolean(is_healthy(report, json_array_size(refused))));
    json_object_set_new(object, "options", options_to_json(report->options));
    json_object_set_new(object, "pending_bytes", json_count(status->pending_bytes));
    json_object_set_new(object, "buffered_bytes", json_count(status->buffered_bytes));
    json_object_set_new(object, "waiting_calls", json_count(status->waiting_calls));
    json_object_set_new(object, "stream", stream_to_json(&status->replica));
    json_object_set_new(object, "quorum", quorum_to_json(&status->replica));
    json_object_set_new(object, "space", space_to_json(&report->space));
    json_object_set_new(object, "counters", counters_to_json(report));
    json_object_set_new(object, "bricks", bricks_to_json(report));
    json_object_set_new(object, "refused", refused);
    json_object_set_new(object, "change", change_to_json(report));
    json_object_set_new(object, "source", json_printable(report->source));
    json_object_set_new(object, "source_is_outdated", json_boolean(report->source_is_outdated));
    json_object_set_new(object, "sharing", sharing_to_json(&report->sharing));
    json_object_set_new(object, "mounts", mounts_to_json(report));
    return object;
}
