// How blocks travel, and when they are sent again.
#include "check_main.h"
#include "scene.h"

#include <sys/stat.h>

static const struct {
    unsigned bricks, sequences, redundancy, confirms;
    bool chain;
    unsigned copies; // that the mount sends
} plans[] = {
    {3, 3, 1, 2, true, 1},  {3, 1, 1, 3, true, 1}, {5, 2, 1, 3, false, 1}, {3, 3, 2, 3, true, 2},
    {4, 4, 2, 4, false, 2}, {7, 7, 4, 7, true, 4}, {3, 0, 1, 2, true, 3},  {7, 0, 1, 1, true, 7},
};

static void write_blocks(ObjectId file, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        scene_write(file, i, 1, 0);
        sim_submit(sim, (Call){CALL_FLUSH, .id = file});
    }
}

// Fails unless there is exactly one.
static const Message *only_message(MessageType type, PeerId from, PeerId to, BlockNumber number)
{
    const Message *found = NULL;
    for (unsigned i = 0; i < sent->len; i++) {
        const Sent *item = sent->pdata[i];
        const Message *message = item->message;
        if (message->type == type && item->from == from && item->to == to &&
            (message->block ? message->block->position.block : message->confirm.number) == number) {
            ck_assert_ptr_null(found);
            found = message;
        }
    }
    ck_assert_msg(found, "%u sends nothing to %u", from, to);
    return found;
}

START_TEST(each_brick_gets_each_block_once)
{
    ClusterConfig config = scene_config();
    config.replica.bricks = plans[_i].bricks;
    config.replica.sequences = plans[_i].sequences;
    config.replica.redundancy = plans[_i].redundancy;
    config.replica.confirms = config.replica.min_confirms = plans[_i].confirms;
    config.replica.chain = plans[_i].chain;
    scene_begin(config);
    write_blocks(scene_settled_file("a"), 21);
    sim_run_for(sim, 5 * SECOND);

    ck_assert_uint_eq(mount_sent_count(MESSAGE_BLOCK), 21 * plans[_i].copies);
    unsigned received[MAX_BRICKS + 1] = {0};
    for (unsigned i = 0; i < sent->len; i++) {
        const Sent *item = sent->pdata[i];
        if (item->message->type == MESSAGE_BLOCK)
            received[item->to]++;
    }
    FOR_EACH_BRICK (brick, cluster_bricks(sim->cluster))
        ck_assert_uint_eq(received[brick], 21);
}
END_TEST

static void assert_hop(PeerId from, BrickNumber to, BlockNumber number, BrickSet duty,
                       unsigned count)
{
    const Delivery *delivery = &only_message(MESSAGE_BLOCK, from, to, number)->delivery;
    ck_assert_uint_eq(delivery->duty, duty);
    ck_assert_uint_eq(delivery->count, count);
    ck_assert_uint_eq(delivery->origin, 2);
}

// The third sequence of this plan enters at brick 2 with duty 145.
START_TEST(a_chain_clears_its_duty_bit_by_bit)
{
    ClusterConfig config = scene_config();
    config.replica.bricks = 7;
    config.replica.redundancy = 2;
    config.replica.confirms = config.replica.min_confirms = 4;
    scene_begin(config);
    write_blocks(scene_settled_file("a"), 3);
    sim_run_for(sim, 10 * LINK_TIME);

    BlockNumber third = scene_status().replica.sent;
    PeerId mount = sim->kernel->mount->peer;
    assert_hop(mount, 2, third, 0x19, 2);
    assert_hop(2, 1, third, 0x18, 1);
    assert_hop(1, 4, third, 0x10, 0);
    assert_hop(4, 5, third, 0, 0);
    ck_assert_uint_eq(only_message(MESSAGE_CONFIRM, 1, 2, third)->confirm.holders.bricks, 0x3);
    ck_assert_uint_eq(scene_status().replica.confirmed, third);
}
END_TEST

// The second is more than one probe's reply can name.
static const unsigned blocks_lost[] = {10, MAX_GAPS_NAMED + 100};

START_TEST(a_new_verifier_causes_a_resend)
{
    scene_begin(scene_config());
    ObjectId file = scene_settled_file("a");
    scene_freeze_disks(LANE_JOURNAL);
    write_blocks(file, blocks_lost[_i]);
    sim_run_for(sim, 10 * SECOND);
    ck_assert_uint_eq(scene_status().replica.blocks_resent, 0);

    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 2, true));
    scene_freeze_disks(LANES_NONE);
    SIM_ACT(sim, cluster_start_brick(sim->cluster, 2));
    sim_check_stores(sim);
    ck_assert_uint_eq(scene_status().replica.blocks_resent, blocks_lost[_i]);
}
END_TEST

static bool keep_blocks_from_brick_2(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return envelope.to != 2 || !envelope.message->block;
}

START_TEST(a_restarted_brick_no_longer_counts_for_what_it_lost)
{
    ClusterConfig config = scene_config();
    config.replica.bricks = 2;
    config.replica.sequences = 0;
    scene_begin(config);
    ObjectId file = scene_settled_file("a");
    BlockNumber confirmed = scene_status().replica.confirmed;
    FakeDisk *disk = cluster_disk(sim->cluster, 2);
    network_hold(sim->cluster->network, 1);
    fake_disk_freeze(disk, LANE_JOURNAL);
    write_blocks(file, 1);
    sim_run_for(sim, SECOND);

    scene_filter(keep_blocks_from_brick_2);
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 2, true));
    fake_disk_freeze(disk, LANES_NONE);
    SIM_ACT(sim, cluster_start_brick(sim->cluster, 2));
    sim_run_for(sim, SECOND);
    network_release(sim->cluster->network, 1);
    sim_run_for(sim, SECOND);
    ck_assert_uint_eq(scene_status().replica.confirmed, confirmed);
    scene_filter(NULL);
}
END_TEST

START_TEST(a_brick_inside_the_mount_confirms_only_what_its_disk_has)
{
    ClusterConfig config = scene_config();
    config.inside_mount = brick_set_all(3);
    scene_begin(config);
    ObjectId file = scene_settled_file("a");
    scene_freeze_disks(LANE_JOURNAL);
    write_blocks(file, 1);
    sim_run_for(sim, 10 * MILLISECOND);
    ck_assert_uint_eq(scene_status().waiting_calls, 1);
    scene_freeze_disks(LANES_NONE);
    SIM_RUN_UNTIL(sim, scene_status().waiting_calls == 0);
    sim_kill_mount(sim);
    scene_remount(brick_set_all(3));
    ck_assert_uint_eq(scene_node("a")->attributes.size, 1);
}
END_TEST

static const JobType failing_jobs[] = {JOB_APPEND, JOB_SYNC, JOB_APPLY, JOB_CHECKPOINT};

START_TEST(a_brick_whose_disk_fails_once_leaves_service)
{
    scene_begin(scene_config());
    ObjectId file = scene_settled_file("a");
    fake_disk_fail_next(cluster_disk(sim->cluster, 1), failing_jobs[_i]);
    write_blocks(file, 5);
    SIM_RUN_UNTIL(sim, scene_status().replica.members[0].state == MEMBER_FAILED);
    write_blocks(file, 5);
    ck_assert_int_eq(sim_await(sim, scene_fsync())->error, 0);
    ck_assert_uint_eq(mount_bricks_in_service(sim->kernel->mount), 0x6);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_loop_test(tests, each_brick_gets_each_block_once, 0, G_N_ELEMENTS(plans));
    tcase_add_test(tests, a_chain_clears_its_duty_bit_by_bit);
    tcase_add_loop_test(tests, a_new_verifier_causes_a_resend, 0, G_N_ELEMENTS(blocks_lost));
    tcase_add_test(tests, a_restarted_brick_no_longer_counts_for_what_it_lost);
    tcase_add_test(tests, a_brick_inside_the_mount_confirms_only_what_its_disk_has);
    tcase_add_loop_test(tests, a_brick_whose_disk_fails_once_leaves_service, 0,
                        G_N_ELEMENTS(failing_jobs));
}
