#include "mount/roster.h"

#include "replica/config.h"

#include <errno.h>

static bool is_member(const Candidate *candidate, const Identity *volume)
{
    return !candidate->refusal && candidate->probe.finding == FOUND_BRICK &&
           is_same_volume(volume, &candidate->probe.identity);
}

static unsigned count_members(const Roster *roster, const Identity *volume)
{
    unsigned count = 0;
    for (unsigned i = 0; i < roster->count; i++)
        count += is_member(&roster->candidates[i], volume);
    return count;
}

static bool refuse_if_repeat(Candidate *candidate, const Candidate *first)
{
    const Probe *probe = &candidate->probe;
    if (candidate->refusal || first->probe.finding == FOUND_UNUSABLE)
        return false;
    if (probe->device == first->probe.device && probe->inode == first->probe.inode)
        candidate->refusal =
            g_strdup_printf("is listed twice: it is the same directory as %s; name each brick once",
                            first->address);
    else if (probe->finding == FOUND_BRICK && is_member(first, &probe->identity) &&
             probe->identity.number == first->probe.identity.number)
        candidate->refusal = g_strdup_printf(
            "is listed twice: it is a copy of %s; name only the one in use", first->address);
    return candidate->refusal != NULL;
}

// Returns how many it has refused.
static unsigned refuse_repeats(Roster *roster)
{
    unsigned repeats = 0;
    for (unsigned later = 0; later < roster->count; later++)
        for (unsigned first = 0; first < later; first++)
            repeats += refuse_if_repeat(&roster->candidates[later], &roster->candidates[first]);
    return repeats;
}

// The one with the most bricks present; of equals, the first. NULL if there is no brick.
static const Identity *likeliest_volume(const Roster *roster)
{
    const Identity *best = NULL;
    for (unsigned i = 0; i < roster->count; i++) {
        const Probe *probe = &roster->candidates[i].probe;
        if (probe->finding == FOUND_BRICK &&
            (!best || count_members(roster, &probe->identity) > count_members(roster, best)))
            best = &probe->identity;
    }
    return best;
}

static void refuse_if_stranger(Candidate *candidate, const Identity *volume)
{
    if (candidate->refusal || is_member(candidate, volume))
        return;
    if (candidate->probe.finding == FOUND_EMPTY)
        candidate->refusal = g_strdup("is empty; mount its disk, or correct SOURCE");
    else
        candidate->refusal = g_strdup_printf("belongs to another volume (%s); correct SOURCE",
                                             candidate->probe.identity.volume.text);
}

void roster_judge(Roster *roster, Candidate *candidate)
{
    refuse_if_stranger(candidate, &roster->volume);
    for (unsigned i = 0; i < roster->count; i++)
        if (&roster->candidates[i] != candidate && !roster->candidates[i].refusal)
            refuse_if_repeat(candidate, &roster->candidates[i]);
}

static const Candidate *first_refused(const Roster *roster)
{
    for (unsigned i = 0; i < roster->count; i++)
        if (roster->candidates[i].refusal)
            return &roster->candidates[i];
    return NULL;
}

// Names a brick of the volume too: it may be the one that does not belong in SOURCE.
static bool fail_on_members(const Roster *roster, const char *problem, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const Candidate *each = roster->candidates; each < roster->candidates + roster->count;
         each++)
        if (text->len == 0 && is_member(each, &roster->volume))
            g_string_printf(text, "brick %s belongs to volume %s, which %s", each->address,
                            roster->volume.volume.text, problem);
    if (text->len == 0)
        g_string_printf(text, "the volume %s", problem);
    for (const Candidate *each = roster->candidates; each < roster->candidates + roster->count;
         each++)
        if (each->refusal)
            g_string_append_printf(text, "; brick %s %s", each->address, each->refusal);
    if (!first_refused(roster))
        g_string_append(text, "; name all its bricks in SOURCE");
    return fail(error, ENODEV, "%s", text->str);
}

bool roster_check_majority(const Roster *roster, GError **error)
{
    unsigned bricks = roster->bricks;
    unsigned present = count_members(roster, &roster->volume);
    if (present >= majority_of(bricks))
        return true;
    g_autofree char *problem = g_strdup_printf("needs %u of its %u bricks to mount and has %u",
                                               majority_of(bricks), bricks, present);
    return fail_on_members(roster, problem, error);
}

bool roster_decide(Roster *roster, GError **error)
{
    unsigned distinct = roster->count - refuse_repeats(roster);
    const Identity *volume = likeliest_volume(roster);
    roster->is_new = !volume;
    if (!volume) {
        const Candidate *refused = first_refused(roster);
        roster->bricks = roster->count;
        return !refused || fail(error, ENODEV, "brick %s %s", refused->address, refused->refusal);
    }

    roster->volume = *volume;
    roster->bricks = members_count(&volume->members);
    for (unsigned i = 0; i < roster->count; i++)
        refuse_if_stranger(&roster->candidates[i], &roster->volume);
    // To mount anyway would give fewer copies than SOURCE seems to promise.
    if (distinct > roster->bricks) {
        g_autofree char *problem = g_strdup_printf("has %u brick%s, not %u", roster->bricks,
                                                   roster->bricks == 1 ? "" : "s", distinct);
        return fail_on_members(roster, problem, error);
    }
    return roster_check_majority(roster, error);
}

void roster_clear(Roster *roster)
{
    for (unsigned i = 0; i < roster->count; i++)
        g_clear_pointer(&roster->candidates[i].refusal, g_free);
}
