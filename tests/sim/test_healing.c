// Bricks that are damaged, put back from a copy, or left alone.
#include "check_main.h"
#include "load.h"
#include "random_config.h"

#include <errno.h>
#include <sys/stat.h>

#define ALL_THREE 0x7

static FakeDisk *disk_of(BrickNumber brick)
{
    return cluster_disk(sim->cluster, brick);
}

static ObjectId begin_with_data(ClusterConfig config)
{
    scene_begin(config);
    ObjectId file = scene_settled_file("a");
    sim_await(sim, scene_write(file, 0, 256 * KIB, 0));
    scene_settle();
    return file;
}

static bool is_well(BrickNumber brick)
{
    return member_status(brick).state == MEMBER_IN_SERVICE && fake_disk_is_sound(disk_of(brick));
}

static void stop(BrickNumber brick)
{
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, brick, false));
}

static void start(BrickNumber brick)
{
    SIM_ACT(sim, cluster_start_brick(sim->cluster, brick));
}

START_TEST(a_bad_page_is_read_from_another_brick_and_mended)
{
    begin_with_data(scene_config());
    scene_remount(ALL_THREE);
    ObjectId file = scene_lookup("a");
    while (fake_disk_is_sound(disk_of(1)))
        fake_disk_rot(disk_of(1));
    Call read = {CALL_READ, .id = file, .range = {0, 256 * KIB}};
    ck_assert_int_eq(sim_call(sim, read)->error, 0);
    ck_assert_uint_gt(count_sent(MESSAGE_QUERY, EVERY_MOUNT, 2), 0);
    SIM_RUN_UNTIL(sim, is_well(1));
}
END_TEST

START_TEST(a_heal_that_meets_rot_waits_a_while_for_a_brick_that_is_away)
{
    ClusterConfig config = scene_config();
    config.disk.retained_blocks = 0;
    scene_begin(config);
    ObjectId file = scene_settled_file("a");
    stop(2);
    write_for(file, 4 * SECOND);
    sim_call(sim, (Call){CALL_SYNC, .id = ROOT_ID});
    sim_run_for(sim, 10 * SECOND);
    stop(3);
    while (fake_disk_is_sound(disk_of(1)))
        fake_disk_rot(disk_of(1));
    start(2);
    sim_run_for(sim, 5 * SECOND);
    ck_assert_int_eq(member_status(2).state, MEMBER_HEALING);
    start(3);
    SIM_RUN_UNTIL(sim, is_well(1) && is_well(2));
}
END_TEST

START_TEST(bricks_heal_each_other_with_no_mount)
{
    ClusterConfig config = scene_config();
    config.disk.retained_blocks = _i ? 0 : RETAINS_ALL;
    ObjectId file = begin_with_data(config);
    stop(3);
    write_for(file, 4 * SECOND);
    sim_unmount(sim);
    start(3);
    sim_run_for(sim, 10 * SECOND);
    ck_assert(fake_disk_is_sound(disk_of(3)));
    ck_assert_ptr_null(volume_difference(fake_disk_store(disk_of(3))->index->volume,
                                         fake_disk_store(disk_of(1))->index->volume));
    ck_assert_uint_eq(fake_disk_jobs_run(disk_of(3), JOB_ADOPT_COPY), (unsigned)_i);
}
END_TEST

START_TEST(a_heal_keeps_to_its_rate)
{
    ClusterConfig config = scene_config();
    config.replica.heal_rate = 256 * KIB;
    config.disk.retained_blocks = 0;
    config.disk.checkpoint_blocks = 1;
    ObjectId file = begin_with_data(config);
    stop(3);
    sim_await(sim, scene_write(file, MIB, 2 * MIB, 0));
    scene_settle();
    start(3);
    sim_run_for(sim, 4 * SECOND);
    MemberStatus status = member_status(3);
    ck_assert_int_eq(status.state, MEMBER_HEALING);
    ck_assert_uint_gt(status.heal_speed, 128 * KIB);
    ck_assert_uint_lt(status.heal_speed, 512 * KIB);
    sim_run_for(sim, 6 * SECOND);
    ck_assert(is_well(3));
}
END_TEST

// As a snapshot of its whole disk would be, from the same stream or from an earlier one.
START_TEST(the_mount_notices_a_brick_that_has_gone_back_unseen)
{
    ObjectId file = begin_with_data(scene_config());
    fake_disk_back_up(disk_of(3));
    if (_i) {
        scene_remount(ALL_THREE);
        stop(3);
        start(3);
        file = scene_lookup("a");
    }
    write_for(file, 100 * MILLISECOND);
    scene_settle();
    stop(3);
    fake_disk_restore(disk_of(3), true);
    start(3);
    sim_run_for(sim, 1500 * MILLISECOND);
    ck_assert_uint_gt(count_sent(MESSAGE_DISTRUST, EVERY_MOUNT, 3), 0);
    SIM_RUN_UNTIL(sim, is_well(3));
}
END_TEST

// Bricks 1 and 2 commit a name. Then brick 2 forgets it, and brick 1 is away.
START_TEST(an_old_copy_does_not_make_a_majority)
{
    begin_with_data(scene_config());
    fake_disk_back_up(disk_of(2));
    stop(3);
    scene_make("new", S_IFREG);
    sim_await(sim, scene_fsync());
    sim_cut_power(sim);
    fake_disk_restore(disk_of(2), false);
    sim_start_mount(sim, 0x6);
    sim_run_for(sim, 30 * SECOND);
    ck_assert_int_eq(fs_state(sim->kernel->mount->fs), FS_OPENING);
    SIM_ACT(sim, cluster_connect_mount(sim->kernel->mount, 1));
    sim_await_serving(sim);
    ck_assert_ptr_nonnull(scene_node("new"));
    SIM_RUN_UNTIL(sim, is_well(2));
}
END_TEST

START_TEST(a_failed_brick_returns_though_its_link_was_never_seen_down)
{
    ObjectId file = begin_with_data(scene_config());
    fake_disk_fail_next(disk_of(3), JOB_SYNC);
    write_for(file, 2 * SECOND);
    ck_assert_int_eq(member_status(3).state, MEMBER_FAILED);
    stop(3);
    start(3);
    SIM_RUN_UNTIL(sim, is_well(3));
}
END_TEST

START_TEST(a_hung_disk_costs_one_pause)
{
    ClusterConfig config = scene_config();
    config.wb.commit_buffer_bytes = 256 * KIB;
    ObjectId file = begin_with_data(config);
    fake_disk_freeze(disk_of(1), (Lanes)_i);
    ck_assert_int_le(write_for(file, 5 * SECOND), config.replica.brick_timeout + SECOND / 2);
    ck_assert_int_eq(member_status(1).state, MEMBER_STALLED);
    ck_assert_int_le(write_for(file, 10 * SECOND), 50 * MILLISECOND);
    fake_disk_freeze(disk_of(1), LANES_NONE);
    SIM_RUN_UNTIL(sim, is_well(1));
}
END_TEST

START_TEST(a_full_volume_says_so_while_it_waits_for_a_brick)
{
    ClusterConfig config = scene_config();
    config.replica.bricks = config.replica.sequences = 2;
    config.disk.capacity_bytes = 2 * MIB;
    ObjectId file = begin_with_data(config);
    stop(2);
    SIM_RUN_UNTIL(sim, member_status(1).sole);
    ck_assert_int_eq(sim_await(sim, scene_write(file, 0, 2 * MIB, 0))->error, ENOSPC);
    start(2);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_test(tests, a_bad_page_is_read_from_another_brick_and_mended);
    tcase_add_loop_test(tests, bricks_heal_each_other_with_no_mount, 0, 2);
    tcase_add_test(tests, a_heal_that_meets_rot_waits_a_while_for_a_brick_that_is_away);
    tcase_add_test(tests, a_heal_keeps_to_its_rate);
    tcase_add_loop_test(tests, the_mount_notices_a_brick_that_has_gone_back_unseen, 0, 2);
    tcase_add_test(tests, an_old_copy_does_not_make_a_majority);
    tcase_add_test(tests, a_failed_brick_returns_though_its_link_was_never_seen_down);
    tcase_add_loop_test(tests, a_hung_disk_costs_one_pause, LANE_JOURNAL, LANES_BOTH + 1);
    tcase_add_test(tests, a_full_volume_says_so_while_it_waits_for_a_brick);
}
