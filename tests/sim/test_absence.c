// Remote bricks that leave a running mount, and how they come back.
#include "brick/state.h"
#include "check_main.h"
#include "load.h"

#define ALL_THREE 0x7
#define FIRST_TWO 0x3

// The other bricks meet it again before the mount does, so that it need not pull through the mount.
static void isolate(BrickNumber brick, bool cut)
{
    FOR_EACH_BRICK (other, ALL_THREE & ~brick_bit(brick))
        SIM_ACT(sim, cluster_cut_link(sim->cluster, brick, other, cut));
    sim_run_for(sim, cut ? 0 : 2 * LINK_TIME);
    SIM_ACT(sim, cluster_cut_link(sim->cluster, brick, EVERY_MOUNT, cut));
    sim_run_for(sim, 0);
}

static ObjectId begin_with_file(ClusterConfig config)
{
    scene_begin(config);
    return scene_settled_file("a");
}

static void await_return(BrickNumber brick)
{
    Nanos began = scene_now();
    SIM_RUN_UNTIL(sim, member_status(brick).state == MEMBER_IN_SERVICE);
    ck_assert_int_lt(scene_now() - began, 3 * SECOND);
    sim_check_stores(sim);
    ck_assert_uint_eq(mount_bricks_in_service(sim->kernel->mount), ALL_THREE);
}

START_TEST(a_brick_leaves_the_routes_at_once_and_service_after_the_timeout)
{
    ClusterConfig config = scene_config();
    ObjectId file = begin_with_file(config);
    BlockNumber released = scene_status().replica.released;
    isolate(1, true);
    ck_assert_uint_eq(member_status(1).rank, 0);
    ck_assert_int_le(write_for(file, config.replica.brick_timeout - 50 * MILLISECOND),
                     4 * LINK_TIME);
    ck_assert_uint_eq(scene_status().replica.released, released);
    sim_run_for(sim, 300 * MILLISECOND);
    ck_assert_uint_eq(scene_status().replica.released, scene_status().replica.sent);
    ck_assert_int_eq(member_status(1).state, MEMBER_ABSENT);
}
END_TEST

START_TEST(a_nearly_full_buffer_does_not_wait_for_the_timeout)
{
    ClusterConfig config = scene_config();
    config.wb.commit_buffer_bytes = MIB;
    ObjectId file = begin_with_file(config);
    isolate(1, true);
    Nanos began = scene_now();
    for (unsigned i = 0; i < 50; i++)
        write_confirmed(file, 100 * KIB);
    ck_assert_int_lt(scene_now() - began, 300 * MILLISECOND);
}
END_TEST

START_TEST(a_brick_that_is_needed_stays_in_service)
{
    ClusterConfig config = scene_config();
    config.replica.confirms = config.replica.min_confirms = 3;
    ObjectId file = begin_with_file(config);
    isolate(1, true);
    scene_write(file, 0, 100, 0);
    Syscall *fsync = scene_fsync();
    sim_run_for(sim, 20 * SECOND);
    ck_assert(fsync->live);
    isolate(1, false);
    sim_run_for(sim, 10 * MILLISECOND);
    ck_assert(!fsync->live);
    ck_assert_uint_eq(mount_sent_count(MESSAGE_CATCH_UP), 0);
}
END_TEST

START_TEST(a_brick_that_returns_pulls_from_a_peer)
{
    ObjectId file = begin_with_file(scene_config());
    isolate(3, true);
    write_for(file, 4 * SECOND);
    scene_settle();
    BlockNumber missed = scene_status().replica.sent - member_status(3).applied;
    isolate(3, false);
    await_return(3);
    ck_assert_uint_eq(count_sent(MESSAGE_PULLED, 1, 3), missed);
    ck_assert_uint_eq(count_sent(MESSAGE_BLOCK, EVERY_MOUNT, 3), 0);
}
END_TEST

START_TEST(a_brick_returns_under_load)
{
    ClusterConfig config = scene_config();
    config.wb.commit_buffer_bytes = _i ? 256 * KIB : 64 * MIB;
    ObjectId file = begin_with_file(config);
    isolate(3, true);
    write_for(file, 4 * SECOND);
    ReplicaStatus before = scene_status().replica;
    isolate(3, false);
    ck_assert_int_lt(write_for(file, SECOND), 20 * MILLISECOND);
    ck_assert_int_eq(member_status(3).state, MEMBER_IN_SERVICE);
    ck_assert_uint_le(scene_status().replica.blocks_resent - before.blocks_resent,
                      scene_status().replica.sent - before.released);
    ck_assert_uint_ge(count_sent(MESSAGE_PULLED, 1, 3),
                      before.released - before.members[2].applied);
}
END_TEST

// Brick 3 misses the end of one stream, then `streams` whole ones, and the start of the last.
static void miss_streams(ClusterConfig config, unsigned streams)
{
    ObjectId file = begin_with_file(config);
    isolate(3, true);
    write_for(file, 200 * MILLISECOND);
    for (unsigned i = 0; i <= streams; i++) {
        scene_remount(FIRST_TWO);
        write_for(scene_lookup("a"), 500 * MILLISECOND);
        if (i % 2 == 1 && i < streams)
            sim_kill_mount(sim);
    }
    scene_settle();
    isolate(3, false);
    SIM_ACT(sim, cluster_connect_mount(sim->kernel->mount, 3));
}

static const unsigned streams_missed[] = {0, 1, 5};

START_TEST(a_brick_that_is_absent_at_mount_time_joins_later)
{
    miss_streams(scene_config(), streams_missed[_i]);
    await_return(3);
    ck_assert_uint_eq(count_sent(MESSAGE_BLOCK, EVERY_MOUNT, 3), 0);
}
END_TEST

START_TEST(a_brick_that_restarts_while_it_catches_up_goes_on)
{
    miss_streams(scene_config(), 2);
    SIM_RUN_UNTIL(sim, count_sent(MESSAGE_PULLED, 1, 3) >= 1 + 40 * (unsigned)_i);
    SIM_ACT(sim, cluster_crash_brick(sim->cluster, 3, true));
    sim_run_for(sim, 10 * MILLISECOND);
    SIM_ACT(sim, cluster_start_brick(sim->cluster, 3));
    await_return(3);
}
END_TEST

START_TEST(a_brick_pulls_from_a_peer_that_it_can_reach)
{
    ObjectId file = begin_with_file(scene_config());
    isolate(3, true);
    write_for(file, 4 * SECOND);
    isolate(3, false);
    SIM_ACT(sim, cluster_cut_link(sim->cluster, 3, 1, true));
    await_return(3);
}
END_TEST

START_TEST(a_brick_that_no_peer_reaches_pulls_through_the_mount)
{
    ObjectId file = begin_with_file(scene_config());
    isolate(3, true);
    write_for(file, 4 * SECOND);
    SIM_ACT(sim, cluster_cut_link(sim->cluster, 3, EVERY_MOUNT, false));
    await_return(3);
    ck_assert_uint_gt(count_sent(MESSAGE_PULLED, EVERY_MOUNT, 3), 0);
}
END_TEST

START_TEST(a_waiting_read_goes_to_a_brick_that_has_just_returned)
{
    ObjectId file = begin_with_file(scene_config());
    isolate(3, true);
    write_for(file, 4 * SECOND);
    scene_settle();
    isolate(3, false);
    FOR_EACH_BRICK (brick, FIRST_TWO)
        SIM_ACT(sim, cluster_cut_link(sim->cluster, brick, EVERY_MOUNT, true));
    sim_run_for(sim, 0);
    Syscall *read = sim_submit(sim, (Call){CALL_READ, .id = file, .range = {0, 32 * KIB}});
    ck_assert(read->live);
    sim_run_for(sim, SECOND + scene_config().replica.brick_timeout);
    ck_assert_int_eq(member_status(3).state, MEMBER_IN_SERVICE);
    ck_assert_uint_gt(count_sent(MESSAGE_ANSWER, 3, EVERY_MOUNT), 0);
    isolate(1, false);
    ck_assert_int_eq(sim_await(sim, read)->error, 0);
}
END_TEST

START_TEST(a_mount_that_opens_without_a_brick_that_it_needs_commits_once_that_joins)
{
    ClusterConfig config = scene_config();
    config.replica.confirms = config.replica.min_confirms = 3;
    begin_with_file(config);
    sim_kill_mount(sim);
    isolate(3, true);
    scene_remount(ALL_THREE);
    ck_assert_int_eq(sim_await(sim, scene_make_numbered(ROOT_ID, 1))->error, 0);
    Syscall *fsync = scene_fsync();
    sim_run_for(sim, SECOND);
    ck_assert(fsync->live);
    isolate(3, false);
    await_return(3);
    ck_assert(!fsync->live);
}
END_TEST

START_TEST(a_brick_copies_when_no_journal_has_what_it_needs)
{
    ClusterConfig config = scene_config();
    config.disk.retained_blocks = 0;
    config.disk.checkpoint_blocks = 10;
    if (_i) {
        miss_streams(config, 1);
    } else {
        ObjectId file = begin_with_file(config);
        isolate(3, true);
        write_for(file, 4 * SECOND);
        isolate(3, false);
    }
    ck_assert_int_le(write_for(scene_lookup("a"), SECOND), 20 * MILLISECOND);
    await_return(3);
    ck_assert_uint_eq(fake_disk_jobs_run(cluster_disk(sim->cluster, 3), JOB_ADOPT_COPY), 1);
}
END_TEST

START_TEST(a_brick_that_cannot_keep_up_is_shed)
{
    ClusterConfig config = scene_config();
    config.wb.commit_buffer_bytes = MIB;
    ObjectId file = begin_with_file(config);
    cluster_shape_links(sim->cluster, 3, (LinkShape){.bytes_per_second = MIB});
    Nanos began = scene_now();
    for (unsigned i = 0; i < 100; i++)
        write_confirmed(file, 100 * KIB);
    // At the pace of its links this would take ten seconds.
    ck_assert_int_lt(scene_now() - began, 2 * SECOND);
    ck_assert_int_eq(member_status(3).state, MEMBER_CATCHING_UP);
    SIM_RUN_UNTIL(sim, member_status(3).state == MEMBER_IN_SERVICE);
}
END_TEST

START_TEST(a_live_brick_is_not_replaced_while_only_one_other_has_the_last_blocks)
{
    ClusterConfig config = scene_config();
    config.replica.confirms = config.replica.min_confirms = 3;
    ObjectId file = begin_with_file(config);
    isolate(1, true);
    scene_write(file, 0, 100, 0);
    sim_run_for(sim, 2 * config.replica.brick_timeout);

    Mount *mount = sim->kernel->mount;
    MemberChange change = {3, uuid_of_host(cluster_recruit(mount))};
    SIM_ACT(sim, ck_assert(fs_change_members(mount->fs, &change, NULL)));
    sim_run_for(sim, 2 * config.replica.brick_timeout);
    ck_assert_uint_eq(members_find(&mount->members, &change.id), 0);
    isolate(1, false);
    SIM_RUN_UNTIL(sim, members_find(&mount->members, &change.id) == 3 && mount_is_well(mount));
}
END_TEST

START_TEST(replies_to_mounts_that_came_and_went_do_not_pile_up_on_a_hung_journal)
{
    scene_begin(scene_config());
    Brick *brick = sim->cluster->hosts[0].brick;
    for (unsigned i = 0; i < 2 * MAX_PROMISES; i++)
        promise(brick, FIRST_MOUNT_PEER + i, (Message){.type = MESSAGE_FINISHED});
    ck_assert_uint_eq(brick->syncing.promises.length, MAX_PROMISES);
    drop_promises(brick);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_test(tests, replies_to_mounts_that_came_and_went_do_not_pile_up_on_a_hung_journal);
    tcase_add_test(tests, a_brick_leaves_the_routes_at_once_and_service_after_the_timeout);
    tcase_add_test(tests, a_nearly_full_buffer_does_not_wait_for_the_timeout);
    tcase_add_test(tests, a_brick_that_is_needed_stays_in_service);
    tcase_add_test(tests, a_brick_that_returns_pulls_from_a_peer);
    tcase_add_loop_test(tests, a_brick_returns_under_load, 0, 2);
    tcase_add_loop_test(tests, a_brick_that_is_absent_at_mount_time_joins_later, 0,
                        G_N_ELEMENTS(streams_missed));
    tcase_add_loop_test(tests, a_brick_that_restarts_while_it_catches_up_goes_on, 0, 8);
    tcase_add_test(tests, a_brick_pulls_from_a_peer_that_it_can_reach);
    tcase_add_test(tests, a_brick_that_no_peer_reaches_pulls_through_the_mount);
    tcase_add_test(tests, a_waiting_read_goes_to_a_brick_that_has_just_returned);
    tcase_add_test(tests, a_mount_that_opens_without_a_brick_that_it_needs_commits_once_that_joins);
    tcase_add_loop_test(tests, a_brick_copies_when_no_journal_has_what_it_needs, 0, 2);
    tcase_add_test(tests, a_brick_that_cannot_keep_up_is_shed);
    tcase_add_test(tests, a_live_brick_is_not_replaced_while_only_one_other_has_the_last_blocks);
}
