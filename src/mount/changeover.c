#include "mount/changeover.h"

#include "ctl/json.h"
#include "mount/applicant.h"

#include <errno.h>
#include <inttypes.h>

#define CHECK_INTERVAL (20 * MILLISECOND)
// Longer than a dialer takes to give its own reason.
#define LOOKING_TIME (12 * SECOND)

typedef enum Phase {
    PHASE_NONE,
    PHASE_LOOKING, // at the new brick
    PHASE_RUNNING, // in the core
    PHASE_CLOSING, // the directories that are of no more use, so that they are free on return
} Phase;

typedef struct Attempt {
    Phase phase;
    Nanos phase_began;
    ControlRequest *request;
    BrickNumber number;
    char *address;     // of the new brick; NULL in a removal
    Site *site;        // likewise, and NULL once it is over
    bool site_is_new;  // SOURCE does not name it
    char *old_address; // of the brick that leaves; empty if there is none
    char *failure;
} Attempt;

struct Changeover {
    Volume *volume;
    Fs *fs;
    Timed timed;
    Nanos check_at;
    Attempt attempt;
};

static Nanos now(const Changeover *change)
{
    return change->volume->config.reactor->clock.steady;
}

static void enter_phase(Changeover *change, Phase phase)
{
    change->attempt.phase = phase;
    change->attempt.phase_began = now(change);
}

// While a member is missing, any site that is silent may be that one.
static Site *find_leftover(const Changeover *change)
{
    const Roster *roster = &change->volume->roster;
    bool all_are_seated = true;
    FOR_EACH_BRICK (number, roster_numbers(roster))
        all_are_seated &= roster->seats[number - 1] != NULL;
    FOR_EACH_SITE (site, roster)
        if (site->number == 0 &&
            (all_are_seated || g_str_equal(site->address, change->attempt.old_address)))
            return site;
    return NULL;
}

static void conclude(Changeover *change, const char *failure)
{
    Attempt *attempt = &change->attempt;
    Volume *volume = change->volume;
    bool was_recruited = *volume->roster.recruit.text;
    Site *site = g_steal_pointer(&attempt->site);
    if (failure && was_recruited && site_identity(site))
        attempt->failure = g_strdup_printf("%s; %s keeps what it has copied, for the next try",
                                           failure, site->address);
    else
        attempt->failure = g_strdup(failure);

    volume->roster.recruit = (Uuid){0};
    volume->applicant = NULL;
    volume_rejudge(volume);
    if (failure && attempt->site_is_new && site->number == 0)
        volume_drop_site(volume, site);
    while (!failure && (site = find_leftover(change)))
        volume_drop_site(volume, site);
    enter_phase(change, PHASE_CLOSING);
}

static json_t *describe_outcome(const Changeover *change)
{
    const Volume *volume = change->volume;
    BrickSet numbers = roster_numbers(&volume->roster);
    Options options = *volume->config.options;
    g_autoptr(GError) misfit = NULL;
    options_resolve_for(&options, numbers, &misfit);
    g_autofree char *source = volume_source(volume);
    return json_pack("{so so so so}", "number", json_count(change->attempt.number), "brick_count",
                     json_count(brick_set_size(numbers)), "source", json_printable(source),
                     "options_problem", json_printable(misfit ? misfit->message : NULL));
}

static void answer(Changeover *change)
{
    Attempt *attempt = &change->attempt;
    if (attempt->failure)
        control_refuse(attempt->request, attempt->failure);
    else
        control_reply(attempt->request, describe_outcome(change));
    g_free(attempt->address);
    g_free(attempt->old_address);
    g_free(attempt->failure);
    *attempt = (Attempt){0};
}

// The core is asked first, so that a change which it refuses leaves the directory empty.
static bool start_in_core(Changeover *change, GError **error)
{
    Roster *roster = &change->volume->roster;
    Site *site = change->attempt.site;
    MemberChange proposed = {.number = change->attempt.number};
    if (site && !applicant_check(change->volume, site, error))
        return false;
    if (site)
        proposed.id = site_identity(site) ? site_identity(site)->id : uuid_random();
    if (!fs_change_members(change->fs, &proposed, error))
        return false;

    roster->recruit = proposed.id;
    volume_rejudge(change->volume);
    Identity identity = roster->volume;
    identity.id = proposed.id;
    identity.number = RECRUIT;
    if (site && !site_identity(site))
        site_format(site, &(FormatOrder){FORMAT_WHOLE, identity});
    enter_phase(change, PHASE_RUNNING);
    return true;
}

static void follow_core(Changeover *change)
{
    ReplicaStatus status = fs_status(change->fs).replica;
    const Site *site = change->attempt.site;
    if (status.change == CHANGE_NONE || status.change == CHANGE_FAILED) {
        conclude(change, status.change == CHANGE_FAILED ? status.change_failure : NULL);
    } else if (status.change == CHANGE_FILLING && site->refusal && site_presence(site) &&
               !site_is_formatting(site)) {
        g_autofree char *failure = g_strdup_printf("brick %s %s", site->address, site->refusal);
        fs_cancel_change(change->fs);
        conclude(change, failure);
    }
}

static void check(void *context)
{
    Changeover *change = context;
    const Attempt *attempt = &change->attempt;
    Nanos waited = now(change) - attempt->phase_began;
    change->check_at = now(change) + CHECK_INTERVAL;
    g_autoptr(GError) error = NULL;
    if (attempt->phase == PHASE_LOOKING) {
        bool waits = attempt->site && site_is_on_first_try(attempt->site) && waited < LOOKING_TIME;
        if (!waits && !start_in_core(change, &error))
            conclude(change, error->message);
    } else if (attempt->phase == PHASE_RUNNING) {
        follow_core(change);
    } else if (change->volume->closing->len == 0 || waited >= volume_patience(change->volume)) {
        answer(change);
    }
}

static Nanos deadline(void *context)
{
    const Changeover *change = context;
    return change->attempt.phase == PHASE_NONE ? NEVER : change->check_at;
}

Changeover *changeover_new(Volume *volume, Fs *fs)
{
    Changeover *change = g_new(Changeover, 1);
    *change = (Changeover){.volume = volume, .fs = fs, .timed = {deadline, check, change}};
    reactor_add(volume->config.reactor, &change->timed);
    return change;
}

void changeover_free(Changeover *change)
{
    if (change->attempt.phase == PHASE_RUNNING)
        follow_core(change);
    if (change->attempt.phase == PHASE_LOOKING || change->attempt.phase == PHASE_RUNNING)
        conclude(change, "the volume was unmounted; mount it and see `mwfsctl status`");
    if (change->attempt.phase == PHASE_CLOSING)
        answer(change);
    reactor_remove(change->volume->config.reactor, &change->timed);
    g_free(change);
}

static bool check_request(const Changeover *change, uint64_t number, const char *address,
                          GError **error)
{
    BrickSet numbers = roster_numbers(&change->volume->roster);
    if (change->attempt.phase != PHASE_NONE)
        return fail(error, EBUSY,
                    "another change of members is under way; wait for it, or end it with `mwfsctl "
                    "cancel-change`");
    if (fs_state(change->fs) != FS_SERVING)
        return fail(error, ESHUTDOWN, "the volume is being unmounted");
    if (number == 0 && address && numbers == brick_set_all(MAX_BRICKS))
        return fail(error, ENOSPC, "a volume has at most %d bricks; replace or remove one",
                    MAX_BRICKS);
    bool is_member = number >= 1 && number <= MAX_BRICKS && (numbers & brick_bit((unsigned)number));
    if (!is_member && (number != 0 || !address))
        return fail(error, ENOENT,
                    "the volume has no brick %" PRIu64 "; `mwfsctl status` gives the numbers",
                    number);
    return !address || applicant_check_address(change->volume, address, error);
}

void changeover_begin(Changeover *change, uint64_t number, const char *address,
                      ControlRequest *request)
{
    Volume *volume = change->volume;
    g_autoptr(GError) error = NULL;
    if (!check_request(change, number, address, &error)) {
        control_refuse(request, error->message);
        return;
    }
    Attempt *attempt = &change->attempt;
    BrickNumber lowest_unused = brick_set_next(~roster_numbers(&volume->roster), 0);
    *attempt = (Attempt){.request = request,
                         .number = number ? (BrickNumber)number : lowest_unused,
                         .address = g_strdup(address)};
    attempt->old_address = g_strdup(volume->book.entries[attempt->number - 1].source);
    enter_phase(change, PHASE_LOOKING);
    if (!address)
        return;
    Site *known = roster_find(&volume->roster, address);
    attempt->site_is_new = !known || !known->is_named;
    volume->applicant = attempt->site = known ? known : volume_add_site(volume, address, true);
    attempt->site->is_named = true;
    if (known)
        site_look_again(known);
}

bool changeover_cancel(Changeover *change, GError **error)
{
    Phase phase = change->attempt.phase;
    if (phase == PHASE_NONE || phase == PHASE_CLOSING)
        return fail(error, ENOENT, "no change of members is under way");
    if (phase == PHASE_LOOKING) {
        conclude(change, "the change was called off");
        return true;
    }
    fs_cancel_change(change->fs);
    return fs_status(change->fs).replica.change == CHANGE_FAILED ||
           fail(error, EBUSY, "it is too late to call the change off: the bricks have been asked");
}

ChangeReport changeover_report(const Changeover *change)
{
    const Attempt *attempt = &change->attempt;
    bool is_under_way = attempt->phase == PHASE_LOOKING || attempt->phase == PHASE_RUNNING;
    return is_under_way ? (ChangeReport){attempt->number, attempt->address} : (ChangeReport){0};
}
