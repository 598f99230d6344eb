// When commits are asked for, and what happens while they cannot be had.
#include "check_main.h"
#include "scene.h"

#include <errno.h>
#include <sys/stat.h>

static uint64_t commit_requests(void)
{
    return scene_status().replica.commit_requests;
}

static uint64_t disk_syncs(void)
{
    return fake_disk_jobs_run(cluster_disk(sim->cluster, 1), JOB_SYNC);
}

static void begin_with_buffer(uint64_t bytes)
{
    ClusterConfig config = scene_config();
    config.wb.commit_buffer_bytes = bytes;
    scene_begin(config);
}

START_TEST(an_idle_stream_is_committed_after_about_50_ms)
{
    scene_begin(scene_config());
    Syscall *write = scene_write(scene_settled_file("a"), 0, 100, 0);
    Nanos written = scene_now();
    SIM_RUN_UNTIL(sim, scene_status().replica.committed >= write->change->block);
    ck_assert_int_ge(scene_now() - written, 40 * MILLISECOND);
    ck_assert_int_le(scene_now() - written, 70 * MILLISECOND);
}
END_TEST

START_TEST(a_busy_stream_is_committed_at_each_interval)
{
    ClusterConfig config = scene_config();
    config.wb.commit_interval = 300 * MILLISECOND;
    scene_begin(config);
    ObjectId file = scene_settled_file("a");
    uint64_t requests_before = commit_requests();
    Syscall *writes[100];
    for (unsigned i = 0; i < G_N_ELEMENTS(writes); i++) {
        writes[i] = scene_write(file, i, 1, 0);
        sim_run_for(sim, 10 * MILLISECOND);
        if (i >= 30)
            ck_assert_uint_ge(scene_status().replica.committed, writes[i - 30]->change->block);
    }
    ck_assert_uint_eq(commit_requests() - requests_before, 3);
}
END_TEST

START_TEST(half_a_buffer_asks_for_a_commit)
{
    begin_with_buffer(MIB);
    ObjectId file = scene_settled_file("a");
    uint64_t requests_before = commit_requests();
    uint64_t written = 0;
    for (; commit_requests() == requests_before; written += 16 * KIB)
        ck_assert(!scene_write(file, written, 16 * KIB, 0)->live);
    ck_assert_uint_ge(written, 480 * KIB);
    ck_assert_uint_le(written, 512 * KIB);
}
END_TEST

START_TEST(a_full_buffer_holds_writers_back)
{
    begin_with_buffer(256 * KIB);
    ObjectId file = scene_settled_file("a");
    scene_freeze_disks(LANE_JOURNAL);
    Syscall *held;
    uint64_t written = 0;
    for (; !(held = scene_write(file, written, 16 * KIB, 0))->live; written += 16 * KIB)
        ck_assert_uint_le(scene_status().buffered_bytes, 256 * KIB);
    ck_assert_uint_ge(written, 224 * KIB);
    sim_run_for(sim, 10 * SECOND);
    ck_assert(held->live && !held->change);
    ck_assert_uint_eq(scene_status().pending_bytes, 0);
    scene_freeze_disks(LANES_NONE);
    ck_assert_int_eq(sim_await(sim, held)->error, 0);
}
END_TEST

// An O_DSYNC write, and one larger than the buffer.
START_TEST(a_stable_writes_commit_rides_on_its_block)
{
    begin_with_buffer(256 * KIB);
    ObjectId file = scene_settled_file("a");
    Syscall *write =
        _i == 0 ? scene_write(file, 0, 10, WRITE_SYNCS) : scene_write(file, 0, 300 * KIB, 0);
    const Sent *last = mount_sent(MESSAGE_BLOCK, mount_sent_count(MESSAGE_BLOCK) - 1);
    ck_assert(write->live && last && last->message->delivery.stable);
    ck_assert_uint_eq(mount_sent_count(MESSAGE_COMMIT), 0);
    Nanos asked = scene_now();
    sim_await(sim, write);
    ck_assert_int_lt(scene_now() - asked, 2 * SYNC_TIME);
    sim_cut_power(sim);
    scene_remount(cluster_bricks(sim->cluster));
    ck_assert_uint_eq(scene_node("a")->attributes.size, write->asked.data.size);
}
END_TEST

START_TEST(concurrent_fsyncs_share_disk_syncs)
{
    scene_begin(scene_config());
    uint64_t syncs_before = disk_syncs();
    Syscall *last = NULL;
    for (unsigned i = 0; i < 16; i++) {
        scene_make_numbered(ROOT_ID, i);
        last = scene_fsync();
        sim_run_for(sim, SYNC_TIME / 20);
    }
    sim_await(sim, last);
    ck_assert_uint_eq(scene_status().waiting_calls, 0);
    ck_assert_uint_le(disk_syncs() - syncs_before, 2);
}
END_TEST

START_TEST(a_run_of_fsyncs_costs_one_disk_sync_each)
{
    scene_begin(scene_config());
    ObjectId file = scene_settled_file("a");
    uint64_t syncs_before = disk_syncs();
    for (unsigned i = 0; i < 20; i++) {
        scene_write(file, i, 1, 0);
        sim_await(sim, scene_fsync());
    }
    ck_assert_uint_le(disk_syncs() - syncs_before, 20);
}
END_TEST

START_TEST(after_the_timeout_calls_fail_and_queued_data_is_kept)
{
    ClusterConfig config = scene_config();
    config.replica.timeout = 5 * SECOND;
    scene_begin(config);
    ObjectId file = scene_settled_file("a");
    scene_hold_bricks();
    scene_write(file, 0, 1000, 0);
    Syscall *fsync = scene_fsync();
    sim_run_for(sim, 4900 * MILLISECOND);
    ck_assert(fsync->live);

    sim->kernel->excused_error = EIO;
    sim_run_for(sim, 200 * MILLISECOND);
    ck_assert(!fsync->live && fsync->error == EIO);
    Syscall *refused = scene_write(file, 1000, 1000, 0);
    ck_assert(!refused->live && refused->error == EIO && !refused->change);

    sim->kernel->excused_error = 0;
    scene_release_bricks();
    sim_await(sim, scene_fsync());
    ck_assert_int_eq(sim_await(sim, scene_write(file, 0, 1, 0))->error, 0);
    sim_cut_power(sim);
    scene_remount(cluster_bricks(sim->cluster));
    ck_assert_uint_eq(scene_node("a")->attributes.size, 1000);
}
END_TEST

START_TEST(timeout_0_waits_for_ever)
{
    ClusterConfig config = scene_config();
    config.replica.timeout = 0;
    scene_begin(config);
    scene_freeze_disks(LANES_BOTH);
    scene_make_numbered(ROOT_ID, 1);
    Syscall *fsync = scene_fsync();
    sim_run_for(sim, 200 * SECOND);
    ck_assert(fsync->live);
    ck_assert_int_eq(scene_make_numbered(ROOT_ID, 2)->error, 0);
    scene_freeze_disks(LANES_NONE);
    ck_assert_int_eq(sim_await(sim, fsync)->error, 0);
}
END_TEST

START_TEST(a_full_disk_refuses_the_call_and_unlink_makes_room)
{
    ClusterConfig config = scene_config();
    config.disk.capacity_bytes = 8 * MIB;
    scene_begin(config);
    ObjectId file = scene_make("a", S_IFREG);
    uint64_t written = 0;
    Syscall *write;
    while ((write = sim_await(sim, scene_write(file, written, 64 * KIB, 0)))->error == 0)
        written += 64 * KIB;
    ck_assert(write->error == ENOSPC && !write->change);
    ck_assert_uint_ge(written, 6 * MIB);
    ck_assert_int_eq(sim_await(sim, scene_write(file, 0, 64 * KIB, 0))->error, 0);
    unsigned files = 0;
    while (sim_await(sim, scene_make_numbered(ROOT_ID, files))->error == 0)
        files++;

    ck_assert_int_eq(sim_call(sim, (Call){CALL_UNLINK, .id = ROOT_ID, .name = "a"})->error, 0);
    SIM_ACT(sim, kernel_forget(sim->kernel, file, 1));
    ck_assert_int_eq(sim_await(sim, scene_write(scene_make("b", S_IFREG), 0, MIB, 0))->error, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_test(tests, an_idle_stream_is_committed_after_about_50_ms);
    tcase_add_test(tests, a_busy_stream_is_committed_at_each_interval);
    tcase_add_test(tests, half_a_buffer_asks_for_a_commit);
    tcase_add_test(tests, a_full_buffer_holds_writers_back);
    tcase_add_loop_test(tests, a_stable_writes_commit_rides_on_its_block, 0, 2);
    tcase_add_test(tests, concurrent_fsyncs_share_disk_syncs);
    tcase_add_test(tests, a_run_of_fsyncs_costs_one_disk_sync_each);
    tcase_add_test(tests, after_the_timeout_calls_fail_and_queued_data_is_kept);
    tcase_add_test(tests, timeout_0_waits_for_ever);
    tcase_add_test(tests, a_full_disk_refuses_the_call_and_unlink_makes_room);
}
