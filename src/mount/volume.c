#include "mount/volume.h"

#include "mount/claim.h"

#include <errno.h>
#include <unistd.h>

Volume *volume_find(char *const *paths, GError **error)
{
    g_autoptr(Volume) volume = g_new0(Volume, 1);
    for (unsigned i = 0; i < MAX_BRICKS; i++)
        volume->locks[i] = -1;
    Roster *roster = &volume->roster;
    for (; paths[roster->count]; roster->count++) {
        g_autoptr(GError) why = NULL;
        Candidate *candidate = &roster->candidates[roster->count];
        candidate->address = paths[roster->count];
        candidate->probe = directory_probe(candidate->address, &why);
        candidate->refusal = why ? g_strdup(why->message) : NULL;
    }
    return roster_decide(roster, error) ? g_steal_pointer(&volume) : NULL;
}

static Uuid new_uuid(void)
{
    Uuid uuid;
    g_autofree char *text = g_uuid_string_random();
    g_strlcpy(uuid.text, text, sizeof uuid.text);
    return uuid;
}

static bool format_bricks(Roster *roster, GError **error)
{
    roster->volume.volume = new_uuid();
    for (unsigned i = 0; i < roster->count; i++)
        roster->volume.members[i] = new_uuid();
    for (unsigned i = 0; i < roster->count; i++) {
        Candidate *candidate = &roster->candidates[i];
        candidate->probe.finding = FOUND_BRICK;
        candidate->probe.identity = roster->volume;
        candidate->probe.identity.number = i + 1;
        if (!directory_format(candidate->address, &candidate->probe.identity, error)) {
            while (i > 0)
                directory_unformat(roster->candidates[--i].address);
            return false;
        }
    }
    return true;
}

static Candidate *candidate_for(Roster *roster, BrickNumber number)
{
    for (Candidate *each = roster->candidates; each < roster->candidates + roster->count; each++)
        if (!each->refusal && each->probe.identity.number == number)
            return each;
    return NULL;
}

static void refuse(Candidate *candidate, const GError *cause)
{
    candidate->refusal = g_strdup_printf("cannot be opened (%s); check its disk", cause->message);
}

// In the order of their numbers, so that of two mounts that start together one gets them all.
static bool claim_bricks(Volume *volume, const char *mount_point, Nanos timeout, GError **error)
{
    FOR_EACH_BRICK (number, brick_set_all(volume->roster.volume.brick_count)) {
        Candidate *candidate = candidate_for(&volume->roster, number);
        g_autoptr(GError) cause = NULL;
        if (candidate)
            volume->locks[number - 1] =
                claim_brick(candidate->address, mount_point, timeout, &cause);
        if (cause && cause->code == EBUSY) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        if (cause)
            refuse(candidate, cause);
    }
    return roster_check_majority(&volume->roster, error);
}

static void deliver(void *context, PeerId from, const Message *message)
{
    hosted_brick_receive(context, from, message);
}

static void start_brick(Volume *volume, Reactor *reactor, Candidate *candidate)
{
    BrickNumber number = candidate->probe.identity.number;
    BrickConfig config = {
        .number = number, .inside_mount = true, .links = switchboard_links(volume->board, number)};
    g_autoptr(GError) cause = NULL;
    HostedBrick *brick = hosted_brick_open(reactor, candidate->address, config, &cause);
    if (!brick) {
        refuse(candidate, cause);
        return;
    }
    volume->bricks[number - 1] = brick;
    volume->opened |= brick_bit(number);
    switchboard_attach(volume->board, number, deliver, brick);
}

bool volume_open(Volume *volume, Reactor *reactor, const char *mount_point, Nanos timeout,
                 GError **error)
{
    Roster *roster = &volume->roster;
    if ((roster->is_new && !format_bricks(roster, error)) ||
        !claim_bricks(volume, mount_point, timeout, error))
        return false;
    volume->board = switchboard_new(reactor);
    for (Candidate *each = roster->candidates; each < roster->candidates + roster->count; each++)
        if (!each->refusal)
            start_brick(volume, reactor, each);
    return roster_check_majority(roster, error);
}

void volume_free(Volume *volume)
{
    for (unsigned i = 0; i < MAX_BRICKS; i++)
        g_clear_pointer(&volume->bricks[i], hosted_brick_close);
    for (unsigned i = 0; i < MAX_BRICKS; i++)
        if (volume->locks[i] >= 0)
            close(volume->locks[i]);
    g_clear_pointer(&volume->board, switchboard_free);
    roster_clear(&volume->roster);
    g_free(volume);
}
