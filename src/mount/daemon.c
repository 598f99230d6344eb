#include "mount/daemon.h"

#include "base/container.h"
#include "base/log.h"
#include "base/process.h"
#include "base/random.h"
#include "ctl/known_bricks.h"
#include "ctl/mount_table.h"
#include "ctl/utab.h"
#include "mount/state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define CACHE_ITEMS 65536
#define READ_AHEAD_KIB 1024

// Signals

static void on_last_sync(Call *call)
{
    CONTAINER_OF(call, Daemon, last_sync)->must_stop = true;
}

// The mount stays until what it has answered is on the bricks. A second signal unmounts at once;
// the daemon drains either way.
static void on_stop_signal(void *context)
{
    Daemon *daemon = context;
    if (daemon->last_sync.done || !daemon->fs) {
        daemon->must_stop = true;
        return;
    }
    daemon->last_sync = (Call){.type = CALL_SYNC, .id = ROOT_ID, .done = on_last_sync};
    fs_submit(daemon->fs, &daemon->last_sync);
}

// The steps

static void note_health(Daemon *daemon, BrickNumber brick, const Health *health)
{
    uint64_t *before = &daemon->healed_before[brick - 1];
    if (!health->healing && health->wanted_bytes == 0)
        *before = health->healed_bytes;
    else if (health->healed_bytes < *before)
        *before = 0; // it has restarted
}

static void on_message(void *context, PeerId from, const Message *message)
{
    Daemon *daemon = context;
    fs_receive(daemon->fs, from, message);
    if (message->type == MESSAGE_PROGRESS)
        note_health(daemon, from, &message->progress.health);
    if (message->type != MESSAGE_WELCOME || message->relay)
        return;
    note_health(daemon, from, &message->standing.health);
    daemon->lacks_sole_brick = !message->standing.sole;
}

// The options in force follow the members, as far as they can.
static void on_members_changed(void *context, const Members *members)
{
    Daemon *daemon = context;
    daemon->volume->roster.volume.members = *members;
    volume_rejudge(daemon->volume);
    Options options = *daemon->config.options;
    if (options_resolve_for(&options, members_numbers(members), NULL))
        *daemon->config.options = options;
}

static void on_links_changed(void *context)
{
    fs_links_changed(((Daemon *)context)->fs);
}

static Nanos deadline(void *context)
{
    return fs_deadline(context);
}

static void tick(void *context)
{
    fs_tick(context);
}

static bool is_half_a_mirror(const Daemon *daemon)
{
    return daemon->lacks_sole_brick && brick_set_size(volume_reachable(daemon->volume)) == 1 &&
           brick_set_size(roster_numbers(&daemon->volume->roster)) == 2;
}

// The core would wait out the time-out for the other brick, also when none is on its way.
static bool has_opened(void *context)
{
    const Daemon *daemon = context;
    const Roster *roster = &daemon->volume->roster;
    return fs_state(daemon->fs) != FS_OPENING || daemon->must_stop ||
           (is_half_a_mirror(daemon) && !roster_any(roster, site_may_yet_answer) &&
            !roster_any(roster, site_is_joining));
}

static bool fail_to_open(const Daemon *daemon, GError **error)
{
    const Roster *roster = &daemon->volume->roster;
    if (is_half_a_mirror(daemon))
        return roster_fail(roster,
                           "needs both its bricks to mount, as this one is not sole and the other "
                           "may have later changes (if that is lost, see `mwfsctl recover`)",
                           error);
    g_autoptr(GString) text = g_string_new(fs_failure(daemon->fs));
    FOR_EACH_SITE (site, roster)
        if (site->refusal)
            g_string_append_printf(text, "; brick %s %s", site->address, site->refusal);
    return fail(error, EIO, "%s", text->str);
}

static bool open_stream(Daemon *daemon, GError **error)
{
    const Options *options = daemon->config.options;
    daemon->fs = fs_new(&(FsConfig){
        .wb = options->wb,
        .replica = options->replica,
        .members = daemon->volume->roster.volume.members,
        .members_changed = on_members_changed,
        .context = daemon,
        .uid = geteuid(),
        .gid = getegid(),
        .stable_names = options->mount_flags & MS_DIRSYNC,
        .stable_changes = options->mount_flags & MS_SYNCHRONOUS,
        .cache_items = CACHE_ITEMS,
        .token = daemon->volume->config.token,
        .description = daemon->volume->description,
        .clock = &daemon->reactor->clock,
        .links = volume_attach(daemon->volume, (PeerEvents){on_message, on_links_changed, daemon}),
    });
    daemon->fs_timed = (Timed){deadline, tick, daemon->fs};
    reactor_add(daemon->reactor, &daemon->fs_timed);
    daemon->changeover = changeover_new(daemon->volume, daemon->fs);
    reactor_on_stop_signal(daemon->reactor, on_stop_signal, daemon);
    reactor_run_until(daemon->reactor, has_opened, daemon);
    if (daemon->must_stop)
        return fail(error, EINTR, "stopped by a signal before the volume was mounted");
    return fs_state(daemon->fs) == FS_SERVING || fail_to_open(daemon, error);
}

// The kernel reads only 128 KiB ahead unless root says otherwise, too little to fill a long link.
static void widen_read_ahead(dev_t device)
{
    g_autofree char *path =
        g_strdup_printf("/sys/class/bdi/%u:%u/read_ahead_kb", major(device), minor(device));
    FILE *setting = fopen(path, "we");
    if (setting) {
        fprintf(setting, "%d\n", READ_AHEAD_KIB);
        fclose(setting);
    }
}

static bool has_met_kernel(void *context)
{
    const Daemon *daemon = context;
    return session_state(daemon->session) != SESSION_STARTING;
}

static bool is_remote(const Site *site)
{
    return site->remote != NULL;
}

static bool mount_volume(Daemon *daemon, GError **error)
{
    // First, since the mount may cover these notes, and would then wait for itself.
    FOR_EACH_SITE (site, &daemon->volume->roster)
        if (site->number != 0)
            known_bricks_add(site->address);
    const DaemonConfig *config = &daemon->config;
    g_autofree char *generic = options_for_fuse(config->options);
    SessionConfig session = {config->mount_point, config->source, generic,
                             config->options->close_wait};
    daemon->session = session_mount(daemon->reactor, daemon->fs, &session, error);
    if (!daemon->session)
        return false;
    g_autoptr(MountEntry) entry = mount_table_find(0, config->mount_point);
    if (!entry)
        return fail(error, ENOENT,
                    "the mount at %s is not in /proc/self/mountinfo; is /proc mounted?",
                    config->mount_point);
    // The socket comes first, so that it is there for whoever sees the mount answer.
    daemon->device = entry->device;
    daemon->control =
        control_server_new(daemon->reactor->loop, daemon->device, commands_dispatch, daemon, error);
    if (!daemon->control)
        return false;
    reactor_run_until(daemon->reactor, has_met_kernel, daemon);
    widen_read_ahead(daemon->device);
    utab_add(config->source, config->mount_point, roster_any(&daemon->volume->roster, is_remote));
    return true;
}

static void warn_of_missing_bricks(const Daemon *daemon)
{
    const Roster *roster = &daemon->volume->roster;
    FOR_EACH_SITE (site, roster) {
        if (site->refusal)
            log_warning("brick %s %s", site->address, site->refusal);
        else if (site_is_joining(site))
            log_warning("brick %s is slow to open, and will join when it can", site->address);
        else if (!site->is_named)
            log_warning("SOURCE lacks brick %u; it has been found at %s", site->number,
                        site->address);
    }
    g_autofree char *source = volume_source(daemon->volume);
    if (volume_source_is_outdated(daemon->volume))
        log_warning("the members have changed; SOURCE, also in fstab, should now be %s", source);

    ReplicaStatus status = fs_status(daemon->fs).replica;
    unsigned bricks = members_count(&roster->volume.members);
    unsigned serving = 0;
    FOR_EACH_BRICK (number, status.numbers)
        serving += status.members[number - 1].state == MEMBER_IN_SERVICE;
    if (serving < status.commits)
        log_warning(
            "only %u of %u bricks are in service and a write needs %u; to write, mount with "
            "min-confirms=%u",
            serving, bricks, status.commits, serving);
    else if (serving < bricks)
        log_warning("only %u of %u bricks are in service", serving, bricks);
}

static bool has_served(void *context)
{
    const Daemon *daemon = context;
    return daemon->must_stop || session_state(daemon->session) == SESSION_UNMOUNTED;
}

static bool is_quiet(void *context)
{
    const Daemon *daemon = context;
    return session_is_quiet(daemon->session);
}

static void unmount_volume(Daemon *daemon)
{
    reactor_run_until(daemon->reactor, is_quiet, daemon);
    // After a lazy unmount the mount point may hold somebody else's mount.
    g_autoptr(MountEntry) entry = mount_table_find(0, daemon->config.mount_point);
    bool is_ours = !daemon->device || (entry && entry->device == daemon->device);
    session_free(g_steal_pointer(&daemon->session), is_ours);
    if (is_ours || !entry)
        utab_remove(daemon->config.mount_point);
}

static bool has_closed(void *context)
{
    const Daemon *daemon = context;
    return fs_state(daemon->fs) != FS_CLOSING;
}

// Returns why not all is committed, or NULL.
static char *drain(Daemon *daemon)
{
    changeover_cancel(daemon->changeover, NULL);
    fs_close(daemon->fs);
    if (daemon->session)
        unmount_volume(daemon);
    reactor_run_until(daemon->reactor, has_closed, daemon);
    char *failure = g_strdup(fs_failure(daemon->fs));
    g_clear_pointer(&daemon->changeover, changeover_free);
    reactor_remove(daemon->reactor, &daemon->fs_timed);
    volume_detach(daemon->volume);
    g_clear_pointer(&daemon->fs, fs_free);
    return failure;
}

// Returns the exit status so far.
static int start(Daemon *daemon, GError **error)
{
    Volume *volume = daemon->volume;
    for (bool was_beaten = true; was_beaten;) {
        if (!volume_find(volume, error))
            return EXIT_FAILURE;
        if (!options_resolve_for(daemon->config.options, roster_numbers(&volume->roster), error))
            return EXIT_USAGE;
        if (!volume_make(volume, &was_beaten, error))
            return EXIT_FAILURE;
    }
    bool mounted =
        volume_open(volume, error) && open_stream(daemon, error) && mount_volume(daemon, error);
    return mounted ? EXIT_SUCCESS : EXIT_FAILURE;
}

int daemon_run(const DaemonConfig *config, bool *lingers, GError **error)
{
    Daemon daemon = {.config = *config, .reactor = reactor_new()};
    daemon.volume = volume_new(&(VolumeConfig){daemon.reactor,
                                               config->bricks,
                                               config->mount_point,
                                               config->options,
                                               {config->key, config->options->insecure},
                                               random_u64() | 1});
    daemon.volume->roster.must_be_old = config->must_be_old;
    int status = start(&daemon, error);
    if (status == EXIT_SUCCESS) {
        warn_of_missing_bricks(&daemon);
        config->on_ready(config->context);
        daemon.volume->is_serving = true;
        reactor_run_until(daemon.reactor, has_served, &daemon);
    }

    g_autofree char *failure = daemon.fs ? drain(&daemon) : NULL;
    *lingers = !volume_close(daemon.volume);
    if (daemon.control)
        control_server_free(daemon.control, failure, *lingers);
    if (!*lingers) {
        volume_free(daemon.volume);
        reactor_free(daemon.reactor);
    }
    if (status == EXIT_SUCCESS && failure) {
        fail(error, EIO, "%s", failure);
        return EXIT_FAILURE;
    }
    return status;
}
