#include "mount/local.h"

#define LOOK_INTERVAL (500 * MILLISECOND)
// A try to open reads the whole journal.
#define REOPEN_PAUSE (5 * SECOND)

static void submit(Local *local, const Errand *errand)
{
    worker_submit(local->worker, g_memdup2(errand, sizeof *errand));
}

static void run_errand(void *context, void *item)
{
    errand_run(&((const Local *)context)->place, item);
}

static void on_members_changed(void *context, const Identity *identity)
{
    Local *local = context;
    local->presence.probe.identity = *identity;
    local->config.changed(local->config.context);
}

static void start_brick(Local *local, BrickDisk *disk)
{
    const LocalConfig *config = &local->config;
    PeerEvents events = hosted_brick_events(&local->hosted);
    local->mesh = mesh_new(&(MeshConfig){.reactor = config->reactor,
                                         .trust = config->trust,
                                         .inside_mount = true,
                                         .events = events});
    local->port = port_new(config->board, events, mesh_links(local->mesh));
    BrickConfig brick = {.identity = local->presence.probe.identity,
                         .members_changed = on_members_changed,
                         .context = local,
                         .inside_mount = true,
                         .links = port_links(local->port)};
    local->hosted = hosted_brick_start(config->reactor, disk, &local->presence.book, brick);
    local->state = LOCAL_OPEN;
}

static void stop_brick(Local *local)
{
    if (!local->hosted)
        return;
    hosted_brick_stop(local->hosted);
    submit(local, &(Errand){.type = ERRAND_CLOSE, .hosted = g_steal_pointer(&local->hosted)});
    mesh_update(local->mesh, &local->presence.probe.identity, NULL, 0);
}

void local_shut(Local *local)
{
    if (!local->port)
        return;
    stop_brick(local);
    g_clear_pointer(&local->port, port_free);
    g_clear_pointer(&local->mesh, mesh_free);
    local->state = LOCAL_SHUT;
}

// The port stays, so that the mount goes on showing the failure. The files are closed, so that the
// disk can be unmounted.
void local_note_failure(Local *local)
{
    stop_brick(local);
    local->state = LOCAL_FAILED;
}

// After a failed sync the kernel may show data that the disk lacks, for as long as it is mounted.
static bool is_same_failed_disk(const Local *local, const Errand *errand)
{
    const Probe *probe = &errand->presence.probe;
    return local->state == LOCAL_FAILED && errand->mount_id == local->mount_id &&
           probe->inode == local->presence.probe.inode && probe->finding != FOUND_EMPTY;
}

static void take_findings(Local *local, const Errand *errand)
{
    local->answered = true;
    local->presence = errand->presence;
    local->mount_id = errand->mount_id;
    g_free(local->real_path);
    local->real_path = g_strdup(errand->real_path);
    g_free(local->holder);
    local->holder = g_strdup(errand->holder);
}

static void on_opened(Local *local, const Errand *errand)
{
    take_findings(local, errand);
    local->state = LOCAL_SHUT;
    if (!errand->disk)
        local->look_at = local->config.reactor->clock.steady + REOPEN_PAUSE;
    else if (local->is_closing)
        submit(local, &(Errand){.type = ERRAND_CLOSE, .disk = errand->disk});
    else
        start_brick(local, errand->disk);
}

static void on_errand_done(void *context, void *item)
{
    Local *local = context;
    Errand *errand = item;
    bool is_unused = local->state == LOCAL_SHUT || local->state == LOCAL_FAILED;
    local->look_at = local->config.reactor->clock.steady + LOOK_INTERVAL;
    local->formatting &= errand->type != ERRAND_FORMAT;
    if (errand->type == ERRAND_OPEN) {
        on_opened(local, errand);
    } else if (errand->type != ERRAND_CLOSE && is_unused && !is_same_failed_disk(local, errand)) {
        local_shut(local);
        take_findings(local, errand);
    } else if (errand->type == ERRAND_EXAMINE) {
        local->answered = true;
    }
    errand_free(errand);
    local->config.changed(local->config.context);
}

static Nanos deadline(void *context)
{
    const Local *local = context;
    bool looks = local->state != LOCAL_OPEN && !local->is_closing && worker_is_idle(local->worker);
    return looks ? local->look_at : NEVER;
}

static void look(void *context)
{
    submit(context, &(Errand){.type = ERRAND_EXAMINE});
}

Local *local_new(const LocalConfig *config, const char *path)
{
    Local *local = g_new0(Local, 1);
    local->config = *config;
    local->place =
        (ErrandPlace){g_strdup(path), g_strdup(config->mount_point), config->claim_timeout};
    local->worker =
        worker_new(config->reactor->loop, &(WorkerConfig){.name = "directory",
                                                          .run = run_errand,
                                                          .done = on_errand_done,
                                                          .discard = (GDestroyNotify)errand_free,
                                                          .context = local});
    local->timed = (Timed){deadline, look, local};
    reactor_add(config->reactor, &local->timed);
    return local;
}

void local_close(Local *local)
{
    local->is_closing = true;
    local_shut(local);
}

bool local_is_closed(const Local *local)
{
    return local->is_closing && worker_is_idle(local->worker);
}

void local_free(Local *local)
{
    g_assert(local_is_closed(local));
    reactor_remove(local->config.reactor, &local->timed);
    worker_free(local->worker);
    g_free(local->place.path);
    g_free(local->place.mount_point);
    g_free(local->real_path);
    g_free(local->holder);
    g_free(local);
}

void local_look_again(Local *local)
{
    if (local->state == LOCAL_OPENING || local->state == LOCAL_OPEN)
        return;
    local->answered = false;
    look(local);
}

void local_format(Local *local, const FormatOrder *order)
{
    local->formatting = true;
    submit(local, &(Errand){.type = ERRAND_FORMAT, .order = *order});
}

void local_open(Local *local)
{
    if (local->state != LOCAL_SHUT)
        return;
    local->state = LOCAL_OPENING;
    submit(local, &(Errand){.type = ERRAND_OPEN, .identity = local->presence.probe.identity});
}

void local_seat(Local *local, BrickNumber number)
{
    if (local->port)
        port_seat(local->port, number);
}

void local_set_book(Local *local, const AddressBook *book)
{
    if (!local->hosted)
        return;
    hosted_brick_keep_addresses(local->hosted, book);
    mesh_update(local->mesh, &local->presence.probe.identity, &book, 1);
}
