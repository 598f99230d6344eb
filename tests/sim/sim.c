#include "sim.h"

#include "base/log.h"
#include "commons.h"
#include "listing.h"

#include <sys/stat.h>

#define AUDIT_BATCH 16

static const World *logging_world;

static void log_to_trace(G_GNUC_UNUSED LogLevel level, const char *line)
{
    TRACE(logging_world, "log: %s", line);
}

Sim *sim_new(World *world, const ClusterConfig *config)
{
    logging_world = world;
    log_set_sink(log_to_trace);
    Sim *sim = g_new(Sim, 1);
    *sim = (Sim){
        .world = world,
        .cluster = cluster_new(world, config),
        .kernels = g_ptr_array_new_with_free_func((GDestroyNotify)kernel_free),
    };
    return sim;
}

Sim *sim_new_shared(World *world, const ClusterConfig *config)
{
    Sim *sim = sim_new(world, config);
    sim->commons = g_memdup2(&(Commons){.kernels = sim->kernels}, sizeof(Commons));
    return sim;
}

static void kill_all_mounts(Sim *sim)
{
    for (unsigned i = 0; i < sim->kernels->len; i++)
        kernel_kill(sim->kernels->pdata[i]);
}

void sim_free(Sim *sim)
{
    kill_all_mounts(sim);
    g_ptr_array_unref(sim->kernels);
    g_free(sim->commons);
    cluster_free(sim->cluster);
    log_set_sink(log_to_stderr);
    world_free(sim->world);
    g_free(sim);
}

// What the last mount to serve has left. Those that did not come to serve changed no more than
// orphans and a new volume's root.
static Volume *inheritance(const Sim *sim)
{
    if (!sim->served)
        return volume_new();
    History *history = sim->served->history;
    if (monitor_end(sim->cluster->monitor, history->stream) == 0 && sim->served->found_no_root)
        return volume_new();
    history_cut(history);
    Volume *volume = chronicle_replay(history->chronicle);
    volume_remove_orphans(volume);
    return volume;
}

static void begin_serving(Sim *sim, Kernel *kernel)
{
    TRACE(sim->world, "mount %u serves", kernel->mount->peer);
    if (sim->commons && sim->commons->chronicle)
        kernel_begin_again(kernel);
    else
        kernel_begin(kernel, inheritance(sim));
    if (sim->commons)
        sim->commons->chronicle = kernel->history->chronicle;
    sim->served = kernel;
}

void sim_after_event(Sim *sim)
{
    cluster_after_event(sim->cluster);
    FOR_EACH_POINTER (Kernel, kernel, sim->kernels) {
        if (!world_concerns(sim->world, kernel->mount->peer))
            continue;
        if (sim->commons)
            commons_follow(kernel);
        kernel_after_event(kernel);
        if (!kernel->history && kernel_is_serving(kernel) &&
            (sim->commons || kernel == sim->kernel))
            begin_serving(sim, kernel);
    }
    sim->world->actor = 0;
}

bool sim_step(Sim *sim, Nanos limit)
{
    if (!world_step(sim->world, limit))
        return false;
    sim_after_event(sim);
    return true;
}

void sim_run_for(Sim *sim, Nanos time)
{
    Nanos limit = sim->world->clock.steady + time;
    while (sim_step(sim, limit))
        continue;
}

static void add_kernel(Sim *sim, Mount *mount)
{
    sim->kernel = kernel_new(mount, sim->commons);
    g_ptr_array_add(sim->kernels, sim->kernel);
}

void sim_start_mount(Sim *sim, BrickSet reachable)
{
    SIM_ACT(sim, add_kernel(sim, cluster_start_mount(sim->cluster, reachable)));
}

Kernel *sim_join(Sim *sim, const MountConfig *config)
{
    SIM_ACT(sim,
            add_kernel(sim, cluster_add_mount(sim->cluster, brick_set_all(MAX_BRICKS), config)));
    return sim->kernel;
}

static void await_state(Sim *sim, FsState passing, FsState wanted)
{
    Fs *fs = sim->kernel->mount->fs;
    SIM_RUN_UNTIL(sim, fs_state(fs) != passing);
    REQUIRE(fs_state(fs) == wanted, "the mount fails: %s", fs_failure(fs));
}

void sim_await_serving(Sim *sim)
{
    await_state(sim, FS_OPENING, FS_SERVING);
}

static void compare_stores(const Sim *sim)
{
    const Kernel *kernel = sim->kernel;
    g_autoptr(Volume) expected = volume_copy(kernel->history->volume);
    FOR_EACH_ITEM (item, kernel->history->volume->nodes) {
        const Attributes *attributes = &((const Node *)g_tree_node_value(item))->attributes;
        if (attributes->links == 0 && kernel_references(kernel, attributes->id) == 0)
            volume_remove(expected, attributes->id);
    }
    FOR_EACH_BRICK (brick, mount_bricks_in_service(kernel->mount)) {
        const FakeStore *store = fake_disk_store(cluster_disk(sim->cluster, brick));
        // One that has just restarted, or is damaged, is compared the next time.
        bool is_settled =
            !store->replaying && fake_disk_is_sound(cluster_disk(sim->cluster, brick));
        char *difference = is_settled ? volume_difference(store->index->volume, expected) : NULL;
        REQUIRE(!difference, "on brick %u, %s", brick, difference);
    }
}

void sim_unmount(Sim *sim)
{
    SIM_ACT(sim, kernel_close(sim->kernel));
    await_state(sim, FS_CLOSING, FS_CLOSED);
    if (sim->kernel->history)
        compare_stores(sim);
    sim_kill_mount(sim);
}

void sim_kill_mount(Sim *sim)
{
    SIM_ACT(sim, kernel_kill(sim->kernel));
}

void sim_cut_power(Sim *sim)
{
    TRACE(sim->world, "the power is cut");
    kill_all_mounts(sim);
    FOR_EACH_BRICK (brick, cluster_bricks(sim->cluster))
        cluster_crash_brick(sim->cluster, brick, true);
    network_drop_all(sim->cluster->network);
}

Syscall *sim_submit(Sim *sim, Call call)
{
    Syscall *syscall = kernel_prepare(sim->kernel, &call);
    SIM_ACT(sim, kernel_submit(syscall));
    return syscall;
}

Syscall *sim_await(Sim *sim, Syscall *syscall)
{
    SIM_RUN_UNTIL(sim, !syscall->live);
    return syscall;
}

Syscall *sim_call(Sim *sim, Call call)
{
    return sim_await(sim, sim_submit(sim, call));
}

// Orphans wait for room in the commit buffer, so the sync may not cover them all.
// Orphans are not destroyed while a change of members holds up the stream.
static bool has_nothing_to_send(const Fs *fs)
{
    FsStatus status = fs_status(fs);
    return status.buffered_bytes == 0 && status.replica.change != CHANGE_DRAINING &&
           status.replica.change != CHANGE_SWITCHING;
}

void sim_check_stores(Sim *sim)
{
    sim_call(sim, (Call){CALL_SYNC, .id = ROOT_ID});
    SIM_RUN_UNTIL(sim, has_nothing_to_send(sim->kernel->mount->fs));
    compare_stores(sim);
}

void sim_list(Sim *sim, ObjectId id)
{
    g_autoptr(Listing) listing = listing_open(sim->kernel, id, false);
    while (!listing->finished) {
        Call call = listing_next_call(listing, AUDIT_BATCH);
        Syscall *syscall = kernel_prepare(sim->kernel, &call);
        syscall->listing = listing;
        SIM_ACT(sim, kernel_submit(syscall));
        sim_await(sim, syscall);
    }
}

static void audit_object(Sim *sim, ObjectId id)
{
    const Node *node = volume_find(sim->kernel->history->volume, id);
    if (S_ISDIR(node->attributes.mode))
        sim_list(sim, id);
    if (node->target)
        sim_call(sim, (Call){CALL_READLINK, .id = id});
    FOR_EACH_ITEM (item, node->xattrs)
        sim_call(sim, (Call){CALL_GETXATTR, .id = id, .name = g_tree_node_key(item)});
    for (Range run = {0}; node_next_run(node, range_end(run), &run);)
        sim_call(sim, (Call){CALL_READ, .id = id, .range = run});
    FOR_EACH_ITEM (item, node->names) {
        Call lookup = {CALL_LOOKUP, .id = id, .name = g_tree_node_key(item)};
        ObjectId child = sim_call(sim, lookup)->given;
        audit_object(sim, child);
        SIM_ACT(sim, kernel_forget(sim->kernel, child, 1));
    }
}

void sim_audit(Sim *sim)
{
    audit_object(sim, ROOT_ID);
}

bool sim_has_orphans(const Sim *sim)
{
    FOR_EACH_BRICK (brick, hosts_of(&sim->kernel->mount->members)) {
        const FakeStore *store = fake_disk_store(cluster_disk(sim->cluster, brick));
        FOR_EACH_ITEM (item, store->index->volume->nodes) {
            if (((const Node *)g_tree_node_value(item))->attributes.links == 0)
                return true;
        }
    }
    return false;
}
