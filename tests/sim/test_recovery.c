// Sealing what a mount has left, and bricks that have been away.
#include "check_main.h"
#include "scene.h"

#include <errno.h>
#include <sys/stat.h>

#define ALL_THREE 0x7
#define FIRST_TWO 0x3

static MemberState member_state(BrickNumber brick)
{
    return scene_status().replica.members[brick - 1].state;
}

// Makes `kernel` the one that the scene's calls go to.
static void switch_to(Kernel *kernel)
{
    sim->kernel = kernel;
}

// The old mount never learns of the seal, so only the bricks' fences stop it.
static bool stop_the_seal_at_its_fence(G_GNUC_UNUSED void *context, Envelope envelope)
{
    MessageType type = envelope.message->type;
    return type != MESSAGE_ACCEPT && (type != MESSAGE_REFUSED || envelope.to != FIRST_MOUNT_PEER);
}

START_TEST(a_fence_outlasts_a_power_cut_of_the_bricks)
{
    scene_begin(scene_config());
    ObjectId file = scene_settled_file("a");
    Kernel *old = sim->kernel;
    old->excused_error = EIO;
    cluster_disown_mount(old->mount);
    scene_filter(stop_the_seal_at_its_fence);
    sim_start_mount(sim, ALL_THREE);
    Kernel *new = sim->kernel;
    SIM_RUN_UNTIL(sim, mount_sent(MESSAGE_ACCEPT, 0));
    network_hold(sim->cluster->network, new->mount->peer);
    FOR_EACH_BRICK (brick, ALL_THREE) {
        SIM_ACT(sim, cluster_crash_brick(sim->cluster, brick, true));
        SIM_ACT(sim, cluster_start_brick(sim->cluster, brick));
    }

    switch_to(old);
    scene_write(file, 0, 100, 0);
    Syscall *fsync = scene_fsync();
    sim_run_for(sim, 10 * SECOND);
    ck_assert(fsync->live);
    switch_to(new);
    scene_filter(NULL);
    network_release(sim->cluster->network, new->mount->peer);
    sim_await_serving(sim);
    ck_assert_uint_eq(scene_node("a")->attributes.size, 0);
    ck_assert_int_eq(sim_await(sim, fsync)->error, EIO);
}
END_TEST

START_TEST(a_sealed_mount_does_not_blame_a_full_disk)
{
    scene_begin(scene_config());
    Kernel *old = sim->kernel;
    old->excused_error = EIO;
    cluster_disown_mount(old->mount);
    sim_start_mount(sim, ALL_THREE);
    sim_await_serving(sim);
    switch_to(old);
    SIM_RUN_UNTIL(sim, fs_sharing_status(old->mount->fs).has_lapsed);
    ck_assert_int_eq(sim_await(sim, scene_make_numbered(ROOT_ID, 1))->error, EIO);
}
END_TEST

static bool fence_only_brick_3(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return envelope.message->type != MESSAGE_FENCE || envelope.to == 3;
}

// Going on with the other two, it would let their journals drop what the third lacks.
START_TEST(a_mount_stops_at_the_first_fence_that_it_meets)
{
    ClusterConfig config = scene_config();
    config.disk.retained_blocks = 0;
    config.disk.checkpoint_blocks = 1;
    scene_begin(config);
    ObjectId file = scene_settled_file("a");
    Kernel *old = sim->kernel;
    old->excused_error = EIO;
    cluster_disown_mount(old->mount);
    scene_filter(fence_only_brick_3);
    sim_start_mount(sim, ALL_THREE);
    Kernel *new = sim->kernel;

    switch_to(old);
    StreamId stream = scene_status().replica.stream;
    SIM_RUN_UNTIL(sim, mount_sent(MESSAGE_FENCE, 0));
    sim_run_for(sim, SECOND);
    scene_write(file, 0, 100, 0);
    sim_run_for(sim, 5 * SECOND);
    ck_assert(scene_status().replica.stream == stream && !mount_sent(MESSAGE_BLOCK, 0));
    SIM_ACT(sim, kernel_kill(old));
    switch_to(new);
    scene_filter(NULL);
    sim_await_serving(sim);
    ck_assert_uint_eq(mount_bricks_in_service(new->mount), ALL_THREE);
}
END_TEST

static bool keep_block_to_brick_3(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return envelope.message->type != MESSAGE_BLOCK || envelope.to == 3;
}

// Only brick 3 has the last block, and it is away when the first sealer chooses the end.
START_TEST(an_accepted_end_is_not_overturned)
{
    ClusterConfig config = scene_config();
    config.replica.sequences = 0;
    scene_begin(config);
    scene_filter(keep_block_to_brick_3);
    scene_make("late", S_IFREG);
    sim_run_for(sim, 10 * MILLISECOND);
    sim_kill_mount(sim);
    sim_start_mount(sim, FIRST_TWO);
    SIM_RUN_UNTIL(sim, mount_sent(MESSAGE_END, 0));
    network_drop_all(sim->cluster->network);
    sim_kill_mount(sim);
    scene_filter(NULL);
    scene_remount(0x6);
    ck_assert_ptr_null(scene_node("late"));
}
END_TEST

START_TEST(the_next_mount_destroys_all_orphans)
{
    scene_begin(scene_config());
    for (unsigned i = 0; i < 1100; i++) {
        const char *name = sim_await(sim, scene_make_numbered(ROOT_ID, i))->asked.name;
        sim_call(sim, (Call){CALL_UNLINK, .id = ROOT_ID, .name = name});
    }
    scene_settle();
    const FakeStore *store = fake_disk_store(cluster_disk(sim->cluster, 1));
    ck_assert_int_eq(g_tree_nnodes(store->index->volume->nodes), 1101);
    sim_kill_mount(sim);
    scene_remount(ALL_THREE);
    scene_settle();
    ck_assert_int_eq(g_tree_nnodes(store->index->volume->nodes), 1);
}
END_TEST

static const struct {
    unsigned mounts_missed;
    bool journals_keep_all;
    bool copies;
} absences[] = {
    {1, true, false},
    {LEDGER_STREAMS - 2, true, false},
    {LEDGER_STREAMS + 1, true, true},
    {2, false, true},
};

START_TEST(a_brick_that_was_away_catches_up_or_copies)
{
    ClusterConfig config = scene_config();
    if (!absences[_i].journals_keep_all)
        config.disk.retained_blocks = 0;
    scene_begin(config);
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 3, false));
    for (unsigned i = 0; i < absences[_i].mounts_missed; i++) {
        scene_remount(FIRST_TWO);
        ck_assert_int_eq(member_state(3), MEMBER_ABSENT);
        sim_await(sim, scene_make_numbered(ROOT_ID, i));
    }
    scene_remount(ALL_THREE);
    SIM_RUN_UNTIL(sim, member_state(3) == MEMBER_IN_SERVICE);
    ck_assert_uint_eq(fake_disk_jobs_run(cluster_disk(sim->cluster, 3), JOB_ADOPT_COPY),
                      absences[_i].copies);
}
END_TEST

START_TEST(a_mount_needs_a_majority)
{
    scene_begin(scene_config());
    sim_kill_mount(sim);
    if (_i == 1) {
        network_hold(sim->cluster->network, 2);
        network_hold(sim->cluster->network, 3);
    }
    sim_start_mount(sim, _i == 1 ? ALL_THREE : brick_bit(1));
    Fs *fs = sim->kernel->mount->fs;
    SIM_RUN_UNTIL(sim, fs_state(fs) != FS_OPENING);
    ck_assert_int_eq(fs_state(fs), FS_FAILED);
    ck_assert(g_str_has_prefix(fs_failure(fs), "a mount needs 2 of the 3 bricks"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_test(tests, a_fence_outlasts_a_power_cut_of_the_bricks);
    tcase_add_test(tests, a_sealed_mount_does_not_blame_a_full_disk);
    tcase_add_test(tests, a_mount_stops_at_the_first_fence_that_it_meets);
    tcase_add_test(tests, an_accepted_end_is_not_overturned);
    tcase_add_test(tests, the_next_mount_destroys_all_orphans);
    tcase_add_loop_test(tests, a_brick_that_was_away_catches_up_or_copies, 0,
                        G_N_ELEMENTS(absences));
    tcase_add_loop_test(tests, a_mount_needs_a_majority, 0, 2);
}
