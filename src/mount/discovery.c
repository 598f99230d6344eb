// From addresses to an open volume: find out what is at each, make the volume if it is new, and
// take its bricks.
#include "mount/volume.h"

#include "brick/disk/directory.h"
#include "mount/claim.h"

#include <errno.h>
#include <stdlib.h>

typedef bool Condition(Volume *volume);

typedef struct Wait {
    Volume *volume;
    Condition *holds;
    Nanos until;
    bool timed_out;
} Wait;

static Nanos wait_deadline(void *context)
{
    return ((const Wait *)context)->until;
}

static void on_wait_over(void *context)
{
    Wait *wait = context;
    wait->until = NEVER;
    wait->timed_out = true;
}

static bool wait_is_over(void *context)
{
    const Wait *wait = context;
    return wait->holds(wait->volume) || wait->timed_out;
}

// A `limit` of 0 is for ever. Returns whether the condition holds.
static bool await(Volume *volume, Condition *holds, Nanos limit)
{
    Reactor *reactor = volume->config.reactor;
    clock_refresh(&reactor->clock);
    Wait wait = {volume, holds, limit > 0 ? reactor->clock.steady + limit : NEVER, false};
    Timed timed = {wait_deadline, on_wait_over, &wait};
    reactor_add(reactor, &timed);
    reactor_run_until(reactor, wait_is_over, &wait);
    reactor_remove(reactor, &timed);
    return holds(volume);
}

static bool any_remote(const Volume *volume, bool (*is)(const Remote *remote))
{
    for (unsigned i = 0; i < volume->roster.count; i++)
        if (volume->remotes[i] && is(volume->remotes[i]))
            return true;
    return false;
}

// Finding

static bool may_yet_answer(const Remote *remote)
{
    return remote->state == REMOTE_DIALLING && !remote->incompatible;
}

static bool is_on_first_try(const Remote *remote)
{
    return remote->state == REMOTE_DIALLING && !remote->cause;
}

static bool decide(Volume *volume, GError **error)
{
    Roster *roster = &volume->roster;
    roster_clear(roster);
    for (unsigned i = 0; i < roster->count; i++) {
        Candidate *candidate = &roster->candidates[i];
        if (volume->remotes[i]) {
            volume_note_remote(volume, i);
            continue;
        }
        g_autoptr(GError) why = NULL;
        candidate->probe = directory_probe(candidate->address, &why);
        candidate->refusal = why ? g_strdup(why->message) : NULL;
    }
    return roster_decide(roster, error);
}

static bool is_decided_or_hopeless(Volume *volume)
{
    return !any_remote(volume, may_yet_answer) || decide(volume, NULL);
}

static bool all_were_tried(Volume *volume)
{
    return !any_remote(volume, is_on_first_try);
}

bool volume_find(Volume *volume, GError **error)
{
    const ReplicaConfig *config = &volume->config.options->replica;
    // A silent brick may hold confirmed blocks, so it gets a moment even when the rest would do.
    if (await(volume, is_decided_or_hopeless, config->timeout))
        await(volume, all_were_tried, config->brick_timeout);
    return decide(volume, error);
}

// Making

static Uuid new_uuid(void)
{
    Uuid uuid;
    g_autofree char *text = g_uuid_string_random();
    g_strlcpy(uuid.text, text, sizeof uuid.text);
    return uuid;
}

static bool is_formatting(const Remote *remote)
{
    return remote->formatting;
}

static bool formats_are_over(Volume *volume)
{
    return !any_remote(volume, is_formatting);
}

static bool format_directories(Volume *volume, GError **error)
{
    Candidate *candidates = volume->roster.candidates;
    for (unsigned i = 0; i < volume->roster.count; i++) {
        if (volume->remotes[i] ||
            directory_format(candidates[i].address, &candidates[i].probe.identity, error))
            continue;
        while (i-- > 0)
            if (!volume->remotes[i])
                directory_unformat(candidates[i].address);
        return false;
    }
    return true;
}

static int compare_places(const void *a, const void *b)
{
    const Probe *left = &(*(Candidate *const *)a)->probe;
    const Probe *right = &(*(Candidate *const *)b)->probe;
    if (left->device != right->device)
        return left->device < right->device ? -1 : 1;
    return (left->inode > right->inode) - (left->inode < right->inode);
}

// One at a time, in an order that any mount would choose: of two that race, one gets them all.
static bool format_remotes(Volume *volume, GError **error)
{
    Roster *roster = &volume->roster;
    Candidate *order[MAX_BRICKS];
    size_t count = 0;
    for (unsigned i = 0; i < roster->count; i++)
        if (volume->remotes[i])
            order[count++] = &roster->candidates[i];
    qsort(order, count, sizeof order[0], compare_places);

    for (size_t done = 0; done < count; done++) {
        Candidate *candidate = order[done];
        unsigned index = (unsigned)(candidate - roster->candidates);
        if (volume->remotes[index]->state == REMOTE_PRESENT)
            remote_format(volume->remotes[index], &candidate->probe.identity);
        await(volume, formats_are_over, volume->config.options->replica.timeout);
        volume_note_remote(volume, index);
        roster_judge(roster, candidate);
        if (candidate->refusal && done == 0 && count == roster->count)
            return fail(error, EIO, "brick %s %s", candidate->address, candidate->refusal);
        if (candidate->refusal)
            return fail(
                error, EIO,
                "the new volume is half made, as brick %s %s; empty its bricks and try again",
                candidate->address, candidate->refusal);
    }
    return true;
}

static bool format_bricks(Volume *volume, GError **error)
{
    Roster *roster = &volume->roster;
    roster->volume.volume = new_uuid();
    for (unsigned i = 0; i < roster->count; i++)
        roster->volume.members.ids[i] = new_uuid();
    for (unsigned i = 0; i < roster->count; i++) {
        Probe *probe = &roster->candidates[i].probe;
        probe->finding = FOUND_BRICK;
        probe->identity = roster->volume;
        probe->identity.number = i + 1;
        probe->identity.id = roster->volume.members.ids[i];
    }
    return format_directories(volume, error) && format_remotes(volume, error);
}

// Taking

static Candidate *directory_numbered(Volume *volume, BrickNumber number)
{
    for (unsigned i = 0; i < volume->roster.count; i++) {
        Candidate *candidate = &volume->roster.candidates[i];
        if (!volume->remotes[i] && !candidate->refusal &&
            candidate->probe.identity.number == number)
            return candidate;
    }
    return NULL;
}

static void refuse(Candidate *candidate, const GError *cause)
{
    candidate->refusal = g_strdup_printf("cannot be opened (%s); check its disk", cause->message);
}

// In the order of their numbers, so that of two mounts that start together one gets them all.
static bool claim_directories(Volume *volume, GError **error)
{
    const VolumeConfig *config = &volume->config;
    FOR_EACH_BRICK (number, brick_set_all(MAX_BRICKS)) {
        Candidate *candidate = directory_numbered(volume, number);
        g_autoptr(GError) cause = NULL;
        if (candidate)
            volume->directories[number - 1].lock = claim_brick(
                candidate->address, config->mount_point, config->options->replica.timeout, &cause);
        if (cause && cause->code == EBUSY) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        if (cause)
            refuse(candidate, cause);
    }
    return true;
}

static void start_directory(Volume *volume, Candidate *candidate)
{
    const Identity *identity = &candidate->probe.identity;
    DirectoryBrick *directory = &volume->directories[identity->number - 1];
    PeerEvents events = hosted_brick_events(&directory->hosted);
    directory->mesh = mesh_new(volume->config.reactor, volume->config.trust, identity, events);
    BrickConfig config = {
        .identity = *identity,
        .inside_mount = true,
        .links = switchboard_attach(volume->board, identity->number, events,
                                    mesh_links(directory->mesh)),
    };
    g_autoptr(GError) cause = NULL;
    directory->hosted =
        hosted_brick_open(volume->config.reactor, candidate->address, config, &cause);
    if (!directory->hosted) {
        refuse(candidate, cause);
        switchboard_detach(volume->board, identity->number);
        g_clear_pointer(&directory->mesh, mesh_free);
    }
}

static bool is_joining(const Remote *remote)
{
    return remote->state == REMOTE_PRESENT;
}

static bool has_live_holder(const Remote *remote)
{
    return remote->holder_is_alive;
}

static bool has_majority(const Volume *volume)
{
    return brick_set_size(volume_reachable(volume)) >= majority_of(volume->roster.bricks);
}

// Of two mounts that start together, the one with a majority goes on, and the other is refused.
static bool joins_are_over(Volume *volume)
{
    return any_remote(volume, has_live_holder) ||
           (!any_remote(volume, is_joining) && has_majority(volume));
}

static bool join_remotes(Volume *volume, GError **error)
{
    Roster *roster = &volume->roster;
    volume->is_open = true;
    for (unsigned i = 0; i < roster->count; i++)
        if (volume->remotes[i] && roster->candidates[i].refusal &&
            volume->remotes[i]->state != REMOTE_DIALLING)
            remote_hang_up(volume->remotes[i]);
    volume_join_all(volume);
    await(volume, joins_are_over, volume->config.options->replica.timeout);

    for (unsigned i = 0; i < roster->count; i++) {
        const Remote *remote = volume->remotes[i];
        if (remote && remote->busy && !has_majority(volume))
            return fail(error, EBUSY, "the volume is in use by %s; %s", remote->holder.description,
                        remote->holder.draining ? "try again when it has drained"
                                                : "unmount that first");
    }
    if (has_majority(volume))
        return true;
    for (unsigned i = 0; i < roster->count; i++)
        if (volume->remotes[i] && volume->remotes[i]->state == REMOTE_DIALLING &&
            !roster->candidates[i].refusal)
            volume_note_remote(volume, i);
    return roster_check_majority(roster, error) &&
           fail(error, ETIMEDOUT, "the bricks did not let the mount in");
}

bool volume_open(Volume *volume, GError **error)
{
    Roster *roster = &volume->roster;
    if ((roster->is_new && !format_bricks(volume, error)) || !claim_directories(volume, error) ||
        !roster_check_majority(roster, error))
        return false;
    for (unsigned i = 0; i < roster->count; i++)
        if (!volume->remotes[i] && !roster->candidates[i].refusal)
            start_directory(volume, &roster->candidates[i]);
    return roster_check_majority(roster, error) && join_remotes(volume, error);
}
