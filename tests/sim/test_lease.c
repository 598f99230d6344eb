// The mount's own lease, and what the other mounts put up with.
#include "check_main.h"
#include "scene.h"

#include <sys/stat.h>

static Nanos lease_left(const Kernel *kernel)
{
    return fs_lease_ends(kernel->mount->fs) - kernel->mount->clock.shown.steady;
}

START_TEST(time_asleep_counts_against_the_lease)
{
    scene_begin(scene_config());
    ck_assert_int_gt(lease_left(sim->kernel), 0);
    SIM_ACT(sim, sim->world->clock.asleep += 10 * SECOND);
    SIM_RUN_UNTIL(sim, sim->kernel->mount->clock.shown.asleep > 0);
    ck_assert_int_le(lease_left(sim->kernel), 0);
    sim_run_for(sim, SECOND);
    ck_assert_int_gt(lease_left(sim->kernel), 9 * SECOND);
}
END_TEST

START_TEST(a_mount_with_all_bricks_inside_it_needs_no_lease)
{
    ClusterConfig config = scene_config();
    config.inside_mount = brick_bit(1) | brick_bit(2) | brick_bit(3);
    scene_begin(config);
    ck_assert_int_eq(fs_lease_ends(sim->kernel->mount->fs), NEVER);
}
END_TEST

START_TEST(beside_a_sole_brick_the_other_renews_in_vain)
{
    ClusterConfig config = scene_config();
    config.replica.bricks = config.replica.sequences = 2;
    config.replica.min_confirms = 1;
    scene_begin(config);
    ObjectId file = scene_settled_file("a");
    cluster_cut_link(sim->cluster, 1, 2, true);
    SIM_ACT(sim, cluster_cut_off_mount(sim->kernel->mount, brick_bit(1)));
    scene_write(file, 0, 1, 0);
    sim_await(sim, scene_fsync());
    SIM_ACT(sim, cluster_cut_off_mount(sim->kernel->mount, brick_bit(2)));
    sim_run_for(sim, 11 * SECOND);
    ck_assert_int_le(lease_left(sim->kernel), 0);
    cluster_cut_link(sim->cluster, 1, 2, false);
    SIM_ACT(sim, cluster_cut_off_mount(sim->kernel->mount, 0));
    sim_run_for(sim, 5 * SECOND);
}
END_TEST

static bool is_block(Envelope envelope)
{
    return envelope.message->type == MESSAGE_BLOCK;
}

static unsigned blocks_allowed;

// Blocks get through one at a time, as on a slow link whose small messages go ahead.
static bool ration_blocks(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return !is_block(envelope) || envelope.message->block->position.block <= blocks_allowed;
}

START_TEST(a_mount_that_drains_slowly_is_not_dropped)
{
    ClusterConfig config = scene_config();
    config.wb.window_bytes = 8 * MIB;
    config.replica.brick_timeout = 2 * SECOND;
    config.replica.lease_timeout = 2 * SECOND;
    MountConfig mount = {
        .wb = config.wb, .replica = config.replica, .cache_items = config.cache_items};
    sim = sim_new_shared(world_new(1, g_getenv("MWFS_SIM_TRACE") ? stderr : NULL), &config);
    sent = g_ptr_array_new();
    Kernel *writer = sim_join(sim, &mount);
    sim_await_serving(sim);
    Kernel *reader = sim_join(sim, &mount);
    sim_await_serving(sim);
    sim->kernel = writer;
    ObjectId file = scene_make("a", S_IFREG);
    sim_await(sim, scene_fsync());
    blocks_allowed = scene_status().replica.committed;
    network_set_filter(sim->cluster->network, ration_blocks, NULL);
    for (unsigned i = 0; i < 4; i++)
        sim_await(sim, scene_write(file, i * MIB, MIB, 0));
    sim->kernel = reader;
    const Syscall *lookup = sim_submit(sim, (Call){CALL_LOOKUP, .id = ROOT_ID, .name = "a"});
    for (; lookup->live; blocks_allowed++)
        sim_run_for(sim, SECOND / 2);
    ck_assert_uint_gt(blocks_allowed, 32);
    ck_assert_uint_eq(fs_sharing_status(writer->mount->fs).times_dropped, 0);
    g_clear_pointer(&sim, sim_free);
    g_clear_pointer(&sent, g_ptr_array_unref);
}
END_TEST

static Message *old_welcome;

static bool greet_with_old_welcome(G_GNUC_UNUSED void *context, Envelope envelope)
{
    if (envelope.message->type != MESSAGE_WELCOME || envelope.message == old_welcome)
        return true;
    network_send(sim->cluster->network, (Envelope){envelope.from, envelope.to, old_welcome});
    return false;
}

START_TEST(a_late_welcome_does_not_make_a_mount_open_its_stream_again)
{
    ClusterConfig config = scene_config();
    config.replica.bricks = config.replica.sequences = 1;
    config.replica.confirms = config.replica.min_confirms = 1;
    scene_begin(config);
    scene_remount(brick_bit(1));
    for (unsigned i = 0; i < sent->len; i++) {
        const Message *message = ((const Sent *)sent->pdata[i])->message;
        if (message->type == MESSAGE_WELCOME && !old_welcome)
            old_welcome = message_copy(message);
    }
    scene_settled_file("a");
    StreamId stream = scene_status().replica.stream;
    scene_filter(greet_with_old_welcome);
    Message over = {.type = MESSAGE_RENEWED, .stream = stream};
    SIM_ACT(sim,
            network_send(sim->cluster->network, (Envelope){1, sim->kernel->mount->peer, &over}));
    SIM_RUN_UNTIL(sim, mount_sent(MESSAGE_OPEN, 0) || mount_sent(MESSAGE_FENCE, 0));
    scene_filter(NULL);
    SIM_RUN_UNTIL(sim, mount_sent(MESSAGE_OPEN, 0));
    ck_assert_uint_gt(mount_sent(MESSAGE_OPEN, 0)->message->stream, stream);
    sim_run_for(sim, SECOND);
    message_free(old_welcome);
}
END_TEST

static void end_scene_if_any(void)
{
    if (sim)
        scene_end();
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, end_scene_if_any);
    tcase_add_test(tests, time_asleep_counts_against_the_lease);
    tcase_add_test(tests, a_mount_with_all_bricks_inside_it_needs_no_lease);
    tcase_add_test(tests, beside_a_sole_brick_the_other_renews_in_vain);
    tcase_add_test(tests, a_mount_that_drains_slowly_is_not_dropped);
    tcase_add_test(tests, a_late_welcome_does_not_make_a_mount_open_its_stream_again);
}
