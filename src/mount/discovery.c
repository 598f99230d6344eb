// From addresses to an open volume: find out what is at each, make the volume if it is new, and
// take its bricks. And back again.
//
// All directories of a new volume are pledged to it before the first becomes a brick. Whoever finds
// that brick can then finish the rest, with no guess as to why a directory is empty.
#include "mount/volume.h"

#include "base/log.h"
#include "brick/disk/directory.h"

#include <errno.h>
#include <stdlib.h>

typedef bool Condition(const void *subject);

typedef struct Wait {
    Condition *holds;
    const void *subject;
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
    return wait->holds(wait->subject) || wait->timed_out;
}

// A `limit` of 0 is for ever. Returns whether the condition holds.
static bool await(Volume *volume, Condition *holds, const void *subject, Nanos limit)
{
    Reactor *reactor = volume->config.reactor;
    clock_refresh(&reactor->clock);
    Wait wait = {holds, subject, limit > 0 ? reactor->clock.steady + limit : NEVER, false};
    Timed timed = {wait_deadline, on_wait_over, &wait};
    reactor_add(reactor, &timed);
    reactor_run_until(reactor, wait_is_over, &wait);
    reactor_remove(reactor, &timed);
    return holds(subject);
}

// Finding

static bool may_get_its_disk(const Site *site)
{
    return site->local && !site_identity(site);
}

static bool is_decided_or_hopeless(const Roster *roster)
{
    bool may_get_disks =
        roster->must_be_old && (roster->is_new || roster_any(roster, may_get_its_disk));
    bool may_answer =
        roster_any(roster, site_may_yet_answer) || roster_any(roster, site_is_formatting);
    return !(may_get_disks || may_answer) || roster_check(roster, NULL);
}

// NULL if there is none. A pledge is of no use once the members have changed.
static Site *find_possible_pledge(const Roster *roster)
{
    if (roster->is_new || roster_has_changed(roster))
        return NULL;
    FOR_EACH_SITE (site, roster) {
        const Presence *presence = site_presence(site);
        if (presence && presence->probe.finding == FOUND_EMPTY && !site_is_formatting(site) &&
            !uuid_equal(&site->asked_for_pledge, &roster->volume.volume))
            return site;
    }
    return NULL;
}

// Returns whether it has asked for any.
static bool redeem_pledges(Roster *roster)
{
    bool has_asked = false;
    for (Site *site; (site = find_possible_pledge(roster)); has_asked = true) {
        site->asked_for_pledge = roster->volume.volume;
        site_format(site, &(FormatOrder){FORMAT_REDEEM, roster->volume});
    }
    return has_asked;
}

static bool has_findings(const void *roster)
{
    return find_possible_pledge(roster) || is_decided_or_hopeless(roster);
}

static bool all_were_tried(const void *roster)
{
    return !roster_any(roster, site_is_on_first_try) && !roster_any(roster, site_is_formatting);
}

bool volume_find(Volume *volume, GError **error)
{
    Roster *roster = &volume->roster;
    while (await(volume, has_findings, roster, volume->config.options->replica.timeout)) {
        if (redeem_pledges(roster))
            continue;
        // A silent brick may hold confirmed blocks, so it gets a moment even if the rest would do.
        await(volume, all_were_tried, roster, volume_patience(volume));
        if (!redeem_pledges(roster))
            break;
    }
    return roster_check(roster, error);
}

// Making

// Directories first, since only those can be taken back.
static int compare_places(const void *a, const void *b)
{
    const Site *first = *(Site *const *)a;
    const Site *second = *(Site *const *)b;
    const Probe *left = &site_presence(first)->probe;
    const Probe *right = &site_presence(second)->probe;
    if (!first->local != !second->local)
        return first->local ? -1 : 1;
    if (left->device != right->device)
        return left->device < right->device ? -1 : 1;
    return (left->inode > right->inode) - (left->inode < right->inode);
}

static bool is_formatted(const void *site)
{
    return !site_is_formatting(site);
}

// Returns why not, or NULL.
static char *format_site(Volume *volume, Site *site, FormatStep step)
{
    guint index = 0;
    g_ptr_array_find(volume->roster.sites, site, &index);
    FormatOrder order = {step, volume->roster.volume};
    order.identity.number = index + 1;
    order.identity.id = order.identity.members.ids[index];
    if (!site_format(site, &order) ||
        !await(volume, is_formatted, site, volume->config.options->replica.timeout))
        return site_describe_silence(site);
    const Presence *presence = site_presence(site);
    bool is_pledged = step == FORMAT_PLEDGE && presence && presence->probe.finding == FOUND_EMPTY;
    return is_pledged ? NULL : g_strdup(site->refusal);
}

static bool pledge_bricks(Volume *volume, const GPtrArray *order, bool *was_beaten, GError **error)
{
    Site **sites = (Site **)order->pdata;
    for (guint done = 0; done < order->len; done++) {
        const Site *site = sites[done];
        g_autofree char *problem = format_site(volume, sites[done], FORMAT_PLEDGE);
        if (!problem)
            continue;
        while (done-- > 0)
            if (sites[done]->local)
                directory_withdraw_pledge(sites[done]->address, &volume->roster.volume.volume);
        *was_beaten = site_identity(site) != NULL;
        return *was_beaten || fail(error, EIO, "brick %s %s", site->address, problem);
    }
    return true;
}

static bool finish_bricks(Volume *volume, const GPtrArray *order, bool *was_beaten, GError **error)
{
    for (guint done = 0; done < order->len; done++) {
        Site *site = order->pdata[done];
        g_autofree char *problem = format_site(volume, site, FORMAT_REDEEM);
        if (!problem)
            continue;
        *was_beaten = done == 0 && site_identity(site);
        return *was_beaten || fail(error, EIO,
                                   "the new volume is half made, as brick %s %s; the next mount "
                                   "finishes it",
                                   site->address, problem);
    }
    return true;
}

// One at a time, in an order that any mount would choose: of two that race, one gets them all.
static bool format_bricks(Volume *volume, bool *was_beaten, GError **error)
{
    Roster *roster = &volume->roster;
    roster->is_new = false;
    roster->volume.volume = uuid_random();
    for (guint i = 0; i < roster->sites->len; i++)
        roster->volume.members.ids[i] = uuid_random();
    volume_rejudge(volume);
    g_autoptr(GPtrArray) order = g_ptr_array_copy(roster->sites, NULL, NULL);
    g_ptr_array_sort(order, compare_places);
    return pledge_bricks(volume, order, was_beaten, error) &&
           (*was_beaten || finish_bricks(volume, order, was_beaten, error));
}

bool volume_make(Volume *volume, bool *was_beaten, GError **error)
{
    Roster *roster = &volume->roster;
    *was_beaten = false;
    roster->is_settled = true;
    if (roster->is_new && !format_bricks(volume, was_beaten, error))
        return false;
    roster->is_settled = !*was_beaten;
    if (*was_beaten)
        volume_rejudge(volume);
    return true;
}

// Taking

static bool has_joined_or_failed(const void *site)
{
    return !site_is_joining(site);
}

static bool has_live_holder(const Site *site)
{
    return site->local && site->local->holder;
}

// In the order of their numbers, so that of two mounts that start together one gets them all.
// One that takes too long is left to come when it can.
static void open_directories(Volume *volume)
{
    const Roster *roster = &volume->roster;
    FOR_EACH_BRICK (number, roster_numbers(roster)) {
        Site *site = roster->seats[number - 1];
        if (!site || !site->local || roster_any(roster, has_live_holder))
            continue;
        local_open(site->local);
        await(volume, has_joined_or_failed, site, volume_patience(volume));
    }
}

static bool is_joining_remote(const Site *site)
{
    return site->remote && site_is_joining(site);
}

static bool has_enough(const Volume *volume)
{
    return brick_set_size(volume_reachable(volume)) >= roster_bricks_needed(&volume->roster);
}

static bool all_have_joined(const void *roster)
{
    return !roster_any(roster, site_is_joining);
}

static bool joins_are_over(const void *subject)
{
    const Volume *volume = subject;
    const Roster *roster = &volume->roster;
    return roster_any(roster, has_live_holder) ||
           (has_enough(volume)
                ? !roster_any(roster, is_joining_remote)
                : all_have_joined(roster) && !roster_any(roster, site_may_yet_answer));
}

// A directory serves only the mount that has opened it.
static bool check_unheld(const Volume *volume, GError **error)
{
    FOR_EACH_SITE (site, &volume->roster)
        if (has_live_holder(site))
            return fail(error, EBUSY, "%s", site->local->holder);
    return true;
}

static bool fail_for_lack_of_bricks(Volume *volume, GError **error)
{
    FOR_EACH_SITE (site, &volume->roster) {
        if (site->number == 0 || site_is_linked(site))
            continue;
        site->number = 0;
        site->refusal = site_describe_silence(site);
    }
    return roster_check_quorum(&volume->roster, error);
}

bool volume_open(Volume *volume, GError **error)
{
    Roster *roster = &volume->roster;
    open_directories(volume);
    if (!check_unheld(volume, error))
        return false;

    // Directories that were all held by a draining mount come free together.
    bool is_held_up = !has_enough(volume) && !all_have_joined(roster);
    volume->is_open = true;
    volume_rejudge(volume);
    await(volume, joins_are_over, volume, volume->config.options->replica.timeout);
    if (is_held_up && has_enough(volume))
        await(volume, all_have_joined, roster, volume_patience(volume));
    return check_unheld(volume, error) &&
           (has_enough(volume) || fail_for_lack_of_bricks(volume, error));
}

// Letting go

static bool all_are_closed(const void *closing)
{
    return ((const GPtrArray *)closing)->len == 0;
}

bool volume_close(Volume *volume)
{
    GPtrArray *sites = volume->roster.sites;
    volume->is_open = false;
    volume->roster.is_settled = false;
    while (sites->len > 0)
        volume_drop_site(volume, sites->pdata[0]);
    if (await(volume, all_are_closed, volume->closing, volume_patience(volume)))
        return true;
    for (guint i = 0; i < volume->closing->len; i++)
        log_warning("the disk of brick %s hangs; this process stays until it answers",
                    ((const Site *)volume->closing->pdata[i])->address);
    return false;
}
