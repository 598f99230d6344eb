#include "mount/roster.h"

#include "replica/config.h"

#include <errno.h>

BrickSet roster_numbers(const Roster *roster)
{
    return roster->is_new ? brick_set_all(roster->sites->len)
                          : members_numbers(&roster->volume.members);
}

unsigned roster_bricks_needed(const Roster *roster)
{
    unsigned bricks = brick_set_size(roster_numbers(roster));
    return bricks == 2 ? 1 : majority_of(bricks);
}

bool roster_has_changed(const Roster *roster)
{
    return roster->volume.members.after.stream > 0 || *roster->volume.former_volume.text;
}

Site *roster_find(const Roster *roster, const char *address)
{
    FOR_EACH_SITE (site, roster)
        if (g_str_equal(site->address, address))
            return site;
    return NULL;
}

bool roster_any(const Roster *roster, bool (*is)(const Site *site))
{
    FOR_EACH_SITE (site, roster)
        if (is(site))
            return true;
    return false;
}

// Choosing the volume

// 0 for a volume that another has been recovered from, whatever has come back of it.
static unsigned support_for(const Roster *roster, const Uuid *volume)
{
    unsigned bricks = 0;
    FOR_EACH_SITE (site, roster) {
        const Identity *found = site->is_named ? site_identity(site) : NULL;
        if (found && uuid_equal(&found->former_volume, volume))
            return 0;
        bricks += found && uuid_equal(&found->volume, volume);
    }
    return bricks;
}

// The one with the most bricks present; of equals, the first. It has the newest members known.
static void choose_volume(Roster *roster)
{
    const Identity *best = NULL;
    FOR_EACH_SITE (site, roster) {
        const Identity *found = site_identity(site);
        if (!found || (!best && !site->is_named))
            continue;
        if (!best || support_for(roster, &found->volume) > support_for(roster, &best->volume) ||
            (uuid_equal(&found->volume, &best->volume) &&
             members_are_newer(&found->members, &best->members)))
            best = found;
    }
    roster->is_new = !best;
    roster->volume = best ? *best : (Identity){0};
}

// Judging

static BrickNumber number_of(const Roster *roster, const Uuid *id)
{
    bool is_recruit = *id->text && uuid_equal(id, &roster->recruit);
    BrickNumber number = members_find(&roster->volume.members, id);
    return number == 0 && is_recruit ? RECRUIT : number;
}

static char *describe_outsider(const Roster *roster, const Identity *found)
{
    const Identity *volume = &roster->volume;
    if (uuid_equal(&found->volume, &volume->former_volume))
        return g_strdup("was left out when the volume was recovered; to use it again, empty it "
                        "and run `mwfsctl add-brick`");
    if (!uuid_equal(&found->volume, &volume->volume))
        return g_strdup_printf("belongs to another volume (%s); correct SOURCE",
                               found->volume.text);
    if (number_of(roster, &found->id))
        return NULL;
    if (found->number == RECRUIT)
        return g_strdup("is a new brick whose filling was not finished; unless another mount is at "
                        "that, run `mwfsctl add-brick` or `replace-brick` again");
    if (members_are_newer(&found->members, &volume->members) && !identity_is_retired(found))
        return g_strdup("has joined the volume later than the other bricks know; mount again");
    return g_strdup("has been removed or replaced, and its files are out of date; to use it "
                    "again, empty it first");
}

// `earlier` are the sites that have been judged already.
static char *find_refusal(const Roster *roster, const Site *site, const GPtrArray *earlier)
{
    const Presence *presence = site_presence(site);
    const Probe *probe = &presence->probe;
    if (probe->finding == FOUND_UNUSABLE)
        return g_strdup(presence->problem);
    for (guint i = 0; i < earlier->len; i++) {
        const Site *first = earlier->pdata[i];
        const Probe *other = &site_presence(first)->probe;
        if (other->finding != FOUND_UNUSABLE && probe->device == other->device &&
            probe->inode == other->inode)
            return g_strdup_printf(
                "is listed twice: it is the same directory as %s; name each brick once",
                first->address);
        if (probe->finding == FOUND_BRICK && first->number != 0 &&
            uuid_equal(&probe->identity.id, &first->id))
            return g_strdup_printf("is listed twice: it is a copy of %s; name only the one in use",
                                   first->address);
    }
    if (probe->finding == FOUND_BRICK)
        return describe_outsider(roster, &probe->identity);
    return roster->is_new ? NULL
                          : g_strdup("is empty; mount its disk, correct SOURCE, or fill it with "
                                     "`mwfsctl replace-brick`");
}

// Of two sites that show one brick, the first to be judged has it.
typedef enum Precedence {
    PRECEDENCE_IN_USE,
    PRECEDENCE_NAMED,
    PRECEDENCE_UNNAMED,
    PRECEDENCE_SILENT,
    PRECEDENCES,
} Precedence;

static Precedence precedence_of(const Site *site)
{
    if (!site_presence(site))
        return PRECEDENCE_SILENT;
    if (site_is_linked(site) || site_is_joining(site))
        return PRECEDENCE_IN_USE;
    return site->is_named ? PRECEDENCE_NAMED : PRECEDENCE_UNNAMED;
}

// A member that falls silent keeps its seat, until it turns up somewhere else.
static void judge_site(Roster *roster, Site *site, GPtrArray *earlier)
{
    g_clear_pointer(&site->refusal, g_free);
    if (site_presence(site)) {
        site->refusal = find_refusal(roster, site, earlier);
        site->id = site_presence(site)->probe.identity.id;
        g_ptr_array_add(earlier, site);
    } else {
        BrickNumber kept = roster->is_settled && site->number ? number_of(roster, &site->id) : 0;
        if (kept == 0 || roster->seats[kept - 1])
            site->refusal = site_describe_silence(site);
    }
    site->number = site->refusal ? 0 : number_of(roster, &site->id);
    if (site->number != 0)
        roster->seats[site->number - 1] = site;
}

void roster_judge(Roster *roster)
{
    if (!roster->is_settled)
        choose_volume(roster);
    memset(roster->seats, 0, sizeof roster->seats);
    g_autoptr(GPtrArray) earlier = g_ptr_array_new();
    for (Precedence place = 0; place < PRECEDENCES; place++)
        FOR_EACH_SITE (site, roster)
            if (precedence_of(site) == place)
                judge_site(roster, site, earlier);
}

// Checking

// Names a brick of the volume too: it may be the one that does not belong in SOURCE.
bool roster_fail(const Roster *roster, const char *problem, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    FOR_EACH_SITE (site, roster)
        if (text->len == 0 && site->number != 0)
            g_string_printf(text, "brick %s belongs to volume %s, which %s", site->address,
                            roster->volume.volume.text, problem);
    if (text->len == 0)
        g_string_printf(text, "the volume %s", problem);
    FOR_EACH_SITE (site, roster)
        if (site->refusal)
            g_string_append_printf(text, "; brick %s %s", site->address, site->refusal);
    if (roster->sites->len < members_count(&roster->volume.members))
        g_string_append(text, "; name all its bricks in SOURCE");
    return fail(error, ENODEV, "%s", text->str);
}

bool roster_check_quorum(const Roster *roster, GError **error)
{
    unsigned bricks = members_count(&roster->volume.members);
    unsigned present = 0;
    FOR_EACH_SITE (site, roster)
        present += site->number != 0;
    if (present >= roster_bricks_needed(roster))
        return true;
    g_autofree char *problem = g_strdup_printf("needs %u of its %u bricks to mount and has %u",
                                               majority_of(bricks), bricks, present);
    return roster_fail(roster, problem, error);
}

// Second names of a brick, and unfinished new ones, are no promise of a further copy.
static unsigned count_distinct(const Roster *roster)
{
    unsigned distinct = 0;
    FOR_EACH_SITE (site, roster) {
        const Identity *found = site_identity(site);
        distinct +=
            site->number != 0 || !found || !uuid_equal(&found->volume, &roster->volume.volume);
    }
    return distinct;
}

bool roster_check(const Roster *roster, GError **error)
{
    if (roster->is_new) {
        FOR_EACH_SITE (site, roster)
            if (site->refusal)
                return fail(error, ENODEV, "brick %s %s", site->address, site->refusal);
        return !roster->must_be_old ||
               fail(error, ENODEV,
                    "the bricks are empty, though a volume has been mounted from them; check that "
                    "their disks are mounted, or give the option create to make a new volume");
    }
    // To mount anyway would give fewer copies than SOURCE seems to promise. After a change of
    // members, it is more likely just out of date.
    unsigned bricks = members_count(&roster->volume.members);
    if (count_distinct(roster) > bricks && !roster_has_changed(roster)) {
        g_autofree char *problem =
            g_strdup_printf("has %u brick%s, not %u (`mwfsctl add-brick` adds one)", bricks,
                            bricks == 1 ? "" : "s", count_distinct(roster));
        return roster_fail(roster, problem, error);
    }
    return roster_check_quorum(roster, error);
}
