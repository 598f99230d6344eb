// Routes and reads over links that are slow, far or broken.
#include "brick/state.h"
#include "check_main.h"
#include "load.h"

#include <errno.h>

static const LinkShape fast = {.bytes_per_second = 100 * MIB};
static const LinkShape slow = {.bytes_per_second = 5 * MIB};

// With three bricks the other entry has no duty, so the mount has to fill a gap.
static const struct {
    unsigned bricks;
    bool only_falls_silent;
    Nanos longest_wait;
} entry_losses[] = {{4, false, 4 * LINK_TIME}, {4, true, 4 * LINK_TIME}, {3, false, 6 * LINK_TIME}};

START_TEST(with_two_entries_the_loss_of_one_causes_no_pause)
{
    ClusterConfig config = scene_config();
    config.replica.redundancy = 2;
    config.replica.bricks = entry_losses[_i].bricks;
    scene_begin(config);
    ObjectId file = scene_settled_file("a");
    Nanos began = scene_now();
    scene_write(file, 0, 100, 0);
    Syscall *flush = sim_submit(sim, (Call){CALL_FLUSH, .id = file});
    BrickNumber entry = mount_sent(MESSAGE_BLOCK, 0)->to;
    if (!entry_losses[_i].only_falls_silent)
        SIM_ACT(sim, cluster_crash_brick(sim->cluster, entry, false));
    else
        network_hold(sim->cluster->network, entry);
    sim_await(sim, flush);
    ck_assert_int_le(scene_now() - began, entry_losses[_i].longest_wait);
    ck_assert_int_le(write_for(file, SECOND), 4 * LINK_TIME);
    network_release(sim->cluster->network, entry);
}
END_TEST

START_TEST(a_slow_brick_is_no_entry_and_comes_last_in_the_chain)
{
    scene_begin(scene_config());
    ObjectId file = scene_settled_file("a");
    cluster_shape_links(sim->cluster, 2, fast);
    cluster_shape_links(sim->cluster, 3, fast);
    cluster_shape_links(sim->cluster, 1, slow);
    for (unsigned i = 0; i < 20; i++)
        scene_write(file, i * 100 * KIB, 100 * KIB, 0);
    sim_check_stores(sim);
    ck_assert_uint_eq(member_status(1).rank, 3);
    ck_assert_uint_eq(count_sent(MESSAGE_BLOCK, EVERY_MOUNT, 1), 0);
    ck_assert_uint_eq(count_sent(MESSAGE_BLOCK, 1, 2) + count_sent(MESSAGE_BLOCK, 1, 3), 0);
    ck_assert_uint_gt(count_sent(MESSAGE_BLOCK, 2, 3), 0);
    ck_assert_uint_gt(count_sent(MESSAGE_BLOCK, 3, 2), 0);
}
END_TEST

START_TEST(under_bulk_load_each_brick_passes_to_the_one_above)
{
    scene_begin(scene_config());
    ObjectId file = scene_settled_file("a");
    FOR_EACH_BRICK (brick, brick_set_all(3))
        cluster_shape_links(sim->cluster, brick, fast);
    unsigned back_before = count_sent(MESSAGE_BLOCK, 2, 1);
    for (unsigned i = 0; i < 6; i++)
        scene_write(file, i * 100 * KIB, 100 * KIB, 0);
    sim_check_stores(sim);
    ck_assert_uint_gt(count_sent(MESSAGE_BLOCK, EVERY_MOUNT, 2), 0);
    ck_assert_uint_eq(count_sent(MESSAGE_BLOCK, 2, 1), back_before);
}
END_TEST

START_TEST(ranks_follow_latency)
{
    scene_begin(scene_config());
    cluster_shape_links(sim->cluster, 2, (LinkShape){.delay = 3 * MILLISECOND});
    cluster_shape_links(sim->cluster, 1, (LinkShape){.delay = 30 * MILLISECOND});
    sim_run_for(sim, 90 * SECOND);
    ck_assert_uint_eq(member_status(3).rank, 1);
    ck_assert_uint_eq(member_status(2).rank, 2);
    ck_assert_uint_eq(member_status(1).rank, 3);
    cluster_shape_links(sim->cluster, 1, (LinkShape){0});
    sim_run_for(sim, 3 * SECOND);
    ck_assert_uint_eq(member_status(1).rank, 1);
}
END_TEST

START_TEST(the_mount_sends_the_copy_that_a_broken_pair_cannot)
{
    ClusterConfig config = scene_config();
    config.replica.sequences = 1;
    config.replica.confirms = config.replica.min_confirms = 3;
    config.replica.chain = _i;
    scene_begin(config);
    ObjectId file = scene_settled_file("a");
    SIM_ACT(sim, cluster_cut_link(sim->cluster, 1, 2, true));
    ck_assert_int_le(write_for(file, 200 * MILLISECOND), 10 * LINK_TIME);
    ck_assert_uint_eq(member_status(1).unreachable, brick_bit(2));
    ck_assert_uint_ge(count_sent(MESSAGE_BLOCK, EVERY_MOUNT, 2),
                      count_sent(MESSAGE_BLOCK, EVERY_MOUNT, 1));

    SIM_ACT(sim, cluster_cut_link(sim->cluster, 1, 2, false));
    scene_settle();
    write_for(file, 50 * MILLISECOND);
    ck_assert_uint_eq(count_sent(MESSAGE_BLOCK, EVERY_MOUNT, 2), 0);
}
END_TEST

static Syscall *begin_uncached_read(void)
{
    scene_begin(scene_config());
    write_confirmed(scene_settled_file("a"), KIB);
    scene_remount(cluster_bricks(sim->cluster));
    ObjectId file = scene_lookup("a");
    scene_settle();
    Syscall *read = sim_submit(sim, (Call){CALL_READ, .id = file, .range = {0, 8 * KIB}});
    ck_assert_uint_eq(count_sent(MESSAGE_QUERY, EVERY_MOUNT, 1), 1);
    return read;
}

START_TEST(a_read_fails_over_at_once)
{
    Syscall *read = begin_uncached_read();
    SIM_ACT(sim, cluster_cut_link(sim->cluster, 1, EVERY_MOUNT, true));
    sim_run_for(sim, 4 * LINK_TIME);
    ck_assert(!read->live);
}
END_TEST

START_TEST(a_read_waits_while_all_links_are_down)
{
    Syscall *read = begin_uncached_read();
    FOR_EACH_BRICK (brick, cluster_bricks(sim->cluster))
        SIM_ACT(sim, cluster_cut_link(sim->cluster, brick, EVERY_MOUNT, true));
    sim_run_for(sim, 20 * SECOND);
    ck_assert(read->live);
    SIM_ACT(sim, cluster_cut_link(sim->cluster, 3, EVERY_MOUNT, false));
    sim_run_for(sim, SECOND);
    ck_assert_msg(read->live, "one brick of three cannot renew the lease");
    SIM_ACT(sim, cluster_cut_link(sim->cluster, 2, EVERY_MOUNT, false));
    sim_run_for(sim, 6 * LINK_TIME);
    ck_assert(!read->live);
}
END_TEST

static bool fail_each_query(G_GNUC_UNUSED void *context, Envelope envelope)
{
    if (envelope.message->type == MESSAGE_QUERY && envelope.to != 1)
        fake_disk_fail_next(cluster_disk(sim->cluster, envelope.to), JOB_QUERY);
    return true;
}

START_TEST(a_read_fails_once_the_only_brick_that_could_answer_leaves_service)
{
    Syscall *read = begin_uncached_read();
    sim->kernel->excused_error = EIO;
    scene_filter(fail_each_query);
    network_drop_all(sim->cluster->network);
    sim_run_for(sim, 10 * MILLISECOND);
    SIM_ACT(sim, cluster_cut_link(sim->cluster, 1, EVERY_MOUNT, true));
    sim_run_for(sim, 500 * MILLISECOND);
    ck_assert(read->live);
    // News of a link shifts the probes, so that the brick leaves after the read's own time-out.
    SIM_ACT(sim, cluster_cut_link(sim->cluster, 2, EVERY_MOUNT, false));
    sim_run_for(sim, 4 * SECOND);
    ck_assert(!read->live);
    ck_assert_int_eq(read->error, EIO);
    scene_filter(NULL);
}
END_TEST

#define LARGE_READS 8

static Nanos spread_of_answers(void)
{
    Nanos first = NEVER, last = 0;
    FOR_EACH_POINTER (Sent, item, sent) {
        if (item->message->type == MESSAGE_ANSWER &&
            bytes_of(item->message->payload).size >= LARGE_BULK_BYTES) {
            first = MIN(first, item->time);
            last = item->time;
        }
    }
    return last - first;
}

enum {
    NOBODY_WRITES,
    THE_READER_WRITES,
    ANOTHER_WRITES
};

START_TEST(large_answers_give_way_only_to_another_mounts_blocks)
{
    const size_t size = 100 * KIB;
    scene_begin_shared(scene_config(), 2);
    ObjectId read = scene_settled_file("read");
    scene_write(read, 0, LARGE_READS * size, 0);
    scene_settle();
    Kernel *reader = sim->kernel = sim->kernels->pdata[0];
    sim_call(sim, (Call){CALL_READ, .id = scene_lookup("read"), .range = {0, 1}});
    sim->kernel = sim->kernels->pdata[_i == ANOTHER_WRITES];
    ObjectId written = scene_settled_file("written");
    FOR_EACH_BRICK (brick, brick_set_all(3))
        network_shape_link(sim->cluster->network, brick, brick % 3 + 1, slow);

    sim->kernel = sim->kernels->pdata[_i == ANOTHER_WRITES];
    if (_i != NOBODY_WRITES)
        scene_write(written, 0, 9 * size, 0);
    sim_run_for(sim, 10 * MILLISECOND);
    sim->kernel = reader;
    Syscall *last = NULL;
    for (unsigned i = 0; i < LARGE_READS; i++)
        last = sim_submit(sim, (Call){CALL_READ, .id = read, .range = {i * size, size}});
    sim_await(sim, last);
    ck_assert_int_eq(spread_of_answers() >= 50 * MILLISECOND, _i == ANOTHER_WRITES);
}
END_TEST

static BlockNumber withheld;

static bool withhold_a_block_from_brick_3(G_GNUC_UNUSED void *context, Envelope envelope)
{
    const Block *block = envelope.message->block;
    return envelope.to != 3 || !block || block->position.block != withheld;
}

// Behind a gap nothing can be applied. In the second run the journal takes nothing either.
START_TEST(what_a_brick_holds_in_memory_is_bounded)
{
    ClusterConfig config = scene_config();
    config.wb.commit_buffer_bytes = 256 * MIB;
    scene_begin(config);
    ObjectId file = scene_settled_file("a");
    withheld = scene_status().replica.sent + 1;
    scene_filter(withhold_a_block_from_brick_3);
    fake_disk_freeze(cluster_disk(sim->cluster, 3), _i ? LANE_JOURNAL : LANES_NONE);
    for (unsigned i = 0; i < 900; i++)
        write_confirmed(file, 120 * KIB);
    const Brick *brick = sim->cluster->hosts[2].brick;
    ck_assert_uint_gt(brick->holding.memory_bytes, 64 * MIB);
    ck_assert_uint_le(brick->holding.memory_bytes + brick->spilling_bytes, (_i ? 97 : 73) * MIB);
    scene_filter(NULL);
    scene_freeze_disks(LANES_NONE);
    sim_check_stores(sim);
    ck_assert_int_eq(member_status(3).state, MEMBER_IN_SERVICE);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_loop_test(tests, with_two_entries_the_loss_of_one_causes_no_pause, 0,
                        G_N_ELEMENTS(entry_losses));
    tcase_add_test(tests, a_slow_brick_is_no_entry_and_comes_last_in_the_chain);
    tcase_add_test(tests, under_bulk_load_each_brick_passes_to_the_one_above);
    tcase_add_test(tests, ranks_follow_latency);
    tcase_add_loop_test(tests, the_mount_sends_the_copy_that_a_broken_pair_cannot, 0, 2);
    tcase_add_loop_test(tests, large_answers_give_way_only_to_another_mounts_blocks, 0, 3);
    tcase_add_test(tests, a_read_fails_over_at_once);
    tcase_add_test(tests, a_read_waits_while_all_links_are_down);
    tcase_add_test(tests, a_read_fails_once_the_only_brick_that_could_answer_leaves_service);
    tcase_add_loop_test(tests, what_a_brick_holds_in_memory_is_bounded, 0, 2);
}
