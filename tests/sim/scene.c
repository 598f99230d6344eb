#include "scene.h"

#include "random_config.h"

#include <sys/stat.h>

#define QUIET_TIME (200 * MILLISECOND)

Sim *sim;
GPtrArray *sent;
static MessageFilter *test_filter;

ClusterConfig scene_config(void)
{
    return (ClusterConfig){
        .wb = {.window_bytes = MIB,
               .block_bytes = 128 * KIB,
               .commit_buffer_bytes = 64 * MIB,
               .commit_interval = SECOND,
               .flush_behind = true},
        .replica = {.bricks = 3,
                    .sequences = 3,
                    .redundancy = 1,
                    .confirms = 2,
                    .min_confirms = 2,
                    .chain = true,
                    .brick_timeout = 3 * SECOND,
                    .lease_timeout = 10 * SECOND,
                    .timeout = 60 * SECOND},
        .cache_items = 1024,
        .latency = {LINK_TIME, LINK_TIME},
        .disk = {.sync_time = {SYNC_TIME, SYNC_TIME},
                 .other_time = {10 * MICROSECOND, 10 * MICROSECOND},
                 .retained_blocks = RETAINS_ALL,
                 .heal_batch = 16,
                 .block_weight = 1,
                 .checkpoint_blocks = 1000,
                 .capacity_bytes = AMPLE_BYTES,
                 .max_file_bytes = MAX_FILE_BYTES},
    };
}

static void sent_free(void *item)
{
    message_free(((Sent *)item)->message);
    g_free(item);
}

static bool record_message(G_GNUC_UNUSED void *context, Envelope envelope)
{
    Sent item = {envelope.from, envelope.to, scene_now(), message_copy(envelope.message)};
    g_ptr_array_add(sent, g_memdup2(&item, sizeof item));
    return !test_filter || test_filter(NULL, envelope);
}

static World *new_world(void)
{
    return world_new(1, g_getenv("MWFS_SIM_TRACE") ? stderr : NULL);
}

static void begin_with_mounts(unsigned mounts)
{
    sent = g_ptr_array_new_with_free_func(sent_free);
    test_filter = NULL;
    network_set_filter(sim->cluster->network, record_message, NULL);
    while (sim->kernels->len < mounts) {
        sim_start_mount(sim, cluster_bricks(sim->cluster));
        sim_await_serving(sim);
        scene_settle();
    }
}

void scene_begin(ClusterConfig config)
{
    sim = sim_new(new_world(), &config);
    begin_with_mounts(1);
}

void scene_begin_shared(ClusterConfig config, unsigned mounts)
{
    sim = sim_new_shared(new_world(), &config);
    begin_with_mounts(mounts);
}

static void sync_every_mount(void)
{
    FOR_EACH_POINTER (Kernel, kernel, sim->kernels) {
        if (kernel_is_serving(kernel)) {
            sim->kernel = kernel;
            sim_call(sim, (Call){CALL_SYNC, .id = ROOT_ID});
        }
    }
}

void scene_end(void)
{
    if (sim->commons)
        sync_every_mount();
    if (kernel_is_serving(sim->kernel) && sim->kernel->excused_error == 0)
        sim_check_stores(sim);
    g_clear_pointer(&sim, sim_free);
    g_clear_pointer(&sent, g_ptr_array_unref);
}

void scene_settle(void)
{
    sim_check_stores(sim);
    sim_run_for(sim, QUIET_TIME);
    g_ptr_array_set_size(sent, 0);
}

void scene_remount(BrickSet reachable)
{
    if (kernel_is_serving(sim->kernel))
        sim_unmount(sim);
    sim_start_mount(sim, reachable);
    sim_await_serving(sim);
}

void scene_filter(MessageFilter *filter)
{
    test_filter = filter;
}

void scene_hold_bricks(void)
{
    FOR_EACH_BRICK (brick, cluster_bricks(sim->cluster))
        network_hold(sim->cluster->network, brick);
}

void scene_release_bricks(void)
{
    FOR_EACH_BRICK (brick, cluster_bricks(sim->cluster))
        network_release(sim->cluster->network, brick);
}

void scene_freeze_disks(Lanes lanes)
{
    FOR_EACH_BRICK (brick, cluster_bricks(sim->cluster))
        fake_disk_freeze(cluster_disk(sim->cluster, brick), lanes);
}

Nanos scene_now(void)
{
    return sim->world->clock.steady;
}

FsStatus scene_status(void)
{
    return fs_status(sim->kernel->mount->fs);
}

const Node *scene_node(const char *name)
{
    return model_child(sim->kernel->history->volume, ROOT_ID, name);
}

ObjectId scene_make(const char *name, uint32_t type)
{
    return sim_call(sim, (Call){CALL_MAKE, .id = ROOT_ID, .name = name, .make.mode = type | 0755})
        ->given;
}

ObjectId scene_settled_file(const char *name)
{
    ObjectId file = scene_make(name, S_IFREG);
    scene_settle();
    return file;
}

ObjectId scene_lookup(const char *name)
{
    return sim_call(sim, (Call){CALL_LOOKUP, .id = ROOT_ID, .name = name})->given;
}

Syscall *scene_make_numbered(ObjectId directory, unsigned number)
{
    g_autofree char *name = g_strdup_printf("%u", number);
    return sim_submit(
        sim, (Call){CALL_MAKE, .id = directory, .name = name, .make.mode = S_IFREG | 0644});
}

Syscall *scene_write(ObjectId file, uint64_t offset, size_t size, unsigned flags)
{
    g_autofree uint8_t *data = g_malloc(size);
    for (size_t i = 0; i < size; i++)
        data[i] = (uint8_t)(1 + (sim->world->events + i) % 251);
    return sim_submit(sim, (Call){CALL_WRITE, .id = file, .data = {data, size}, .flags = flags,
                                  .range.offset = offset});
}

Syscall *scene_fsync(void)
{
    return sim_submit(sim, (Call){CALL_FSYNC, .id = ROOT_ID});
}

static bool is_from_mount(const Sent *item, MessageType type)
{
    return item->from >= FIRST_MOUNT_PEER && item->message->type == type;
}

const Sent *mount_sent(MessageType type, unsigned index)
{
    for (unsigned i = 0; i < sent->len; i++) {
        if (is_from_mount(sent->pdata[i], type) && index-- == 0)
            return sent->pdata[i];
    }
    return NULL;
}

unsigned mount_sent_count(MessageType type)
{
    unsigned count = 0;
    for (unsigned i = 0; i < sent->len; i++)
        count += is_from_mount(sent->pdata[i], type);
    return count;
}
