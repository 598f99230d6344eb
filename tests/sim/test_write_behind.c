// The window, and how requests become blocks.
#include "check_main.h"
#include "scene.h"

#include <sys/stat.h>

static void begin_with_window(uint64_t window_bytes)
{
    ClusterConfig config = scene_config();
    config.wb.window_bytes = window_bytes;
    scene_begin(config);
}

static const Block *sent_block(unsigned index)
{
    const Sent *item = mount_sent(MESSAGE_BLOCK, index);
    ck_assert_ptr_nonnull(item);
    return item->message->block;
}

// With an `id`, those of that object.
static unsigned count_records(const Block *block, ObjectId id)
{
    unsigned count = 0;
    Codec reader = block_records(block);
    for (Record record; record_next(&reader, &record);)
        count += id == 0 || record.id == id;
    return count;
}

START_TEST(a_writer_stops_at_the_window)
{
    begin_with_window(64 * KIB);
    ObjectId file = scene_settled_file("a");
    scene_hold_bricks();
    for (unsigned i = 0; i < 16; i++)
        ck_assert(!scene_write(file, i * 4 * KIB, 4 * KIB, 0)->live);
    Syscall *held = scene_write(file, 64 * KIB, 1, 0);
    sim_run_for(sim, 10 * SECOND);
    ck_assert(held->live && held->change);
    ck_assert_uint_eq(scene_status().pending_bytes, 64 * KIB);
    scene_release_bricks();
    ck_assert_int_eq(sim_await(sim, held)->error, 0);
}
END_TEST

START_TEST(namespace_changes_stop_at_the_window)
{
    begin_with_window(8 * KIB);
    scene_hold_bricks();
    unsigned answered = 0;
    Syscall *held;
    while (!(held = scene_make_numbered(ROOT_ID, answered))->live)
        ck_assert_uint_lt(++answered, 8 * KIB / 200);
    ck_assert_uint_gt(answered, 8 * KIB / 300);
    sim_run_for(sim, 10 * SECOND);
    ck_assert(held->live);
    scene_release_bricks();
    ck_assert_int_eq(sim_await(sim, held)->error, 0);
}
END_TEST

static bool lose_what_follows_block_3(G_GNUC_UNUSED void *context, Envelope envelope)
{
    return !envelope.message->block || envelope.message->block->position.block <= 3;
}

START_TEST(a_held_request_is_answered_once_there_is_room)
{
    begin_with_window(4 * KIB);
    ObjectId file = scene_settled_file("a");
    ck_assert_uint_eq(scene_status().replica.sent, 2);
    scene_filter(lose_what_follows_block_3);
    scene_hold_bricks();
    scene_write(file, 0, 4 * KIB, 0);
    sim_run_for(sim, 5 * MILLISECOND);
    Syscall *held = scene_write(file, 4 * KIB, KIB, 0);
    ck_assert(held->live);
    scene_release_bricks();
    sim_run_for(sim, SECOND);
    ck_assert(!held->live && held->error == 0);
    ck_assert_uint_eq(scene_status().replica.confirmed, 3);
    scene_filter(NULL);
}
END_TEST

START_TEST(window_0_answers_only_what_is_confirmed)
{
    begin_with_window(0);
    ObjectId file = scene_settled_file("a");
    Syscall *call = _i == 0 ? scene_write(file, 0, 1, 0) : scene_make_numbered(ROOT_ID, 1);
    ck_assert(call->live);
    sim_await(sim, call);
    ReplicaStatus status = scene_status().replica;
    ck_assert_uint_eq(status.confirmed, call->change->block);
    ck_assert_uint_lt(status.committed, call->change->block);
}
END_TEST

START_TEST(a_held_requests_block_is_sent_at_once)
{
    begin_with_window(4 * KIB);
    ObjectId file = scene_settled_file("a");
    scene_write(file, 0, 4 * KIB, 0);
    ck_assert_uint_eq(mount_sent_count(MESSAGE_BLOCK), 0);
    Syscall *held = scene_write(file, 4 * KIB, 1, 0);
    ck_assert(held->live);
    ck_assert_uint_eq(held->change->block, sent_block(0)->position.block);
}
END_TEST

static void write_100_small_files(bool flush_behind)
{
    ClusterConfig config = scene_config();
    config.wb.flush_behind = flush_behind;
    scene_begin(config);
    for (unsigned i = 0; i < 100; i++) {
        ObjectId file = scene_make_numbered(ROOT_ID, i)->given;
        ck_assert(!scene_write(file, 0, 2 * KIB, 0)->live);
        sim_run_for(sim, 20 * MICROSECOND);
    }
}

START_TEST(small_files_share_blocks)
{
    write_100_small_files(true);
    sim_await(sim, scene_fsync());
    ck_assert_uint_le(mount_sent_count(MESSAGE_BLOCK), 4);
}
END_TEST

START_TEST(without_flush_behind_each_request_leaves_by_itself)
{
    write_100_small_files(false);
    ck_assert_uint_eq(mount_sent_count(MESSAGE_BLOCK), 200);
}
END_TEST

START_TEST(a_lone_write_leaves_after_about_a_millisecond)
{
    scene_begin(scene_config());
    scene_write(scene_settled_file("a"), 0, 100, 0);
    Nanos written = scene_now();
    SIM_RUN_UNTIL(sim, mount_sent(MESSAGE_BLOCK, 0));
    ck_assert_int_ge(scene_now() - written, MILLISECOND / 2);
    ck_assert_int_le(scene_now() - written, 2 * MILLISECOND);
}
END_TEST

START_TEST(neighbouring_writes_merge)
{
    scene_begin(scene_config());
    ObjectId file = scene_settled_file("a");
    for (unsigned i = 0; i < 50; i++)
        scene_write(file, i * 128, 128, 0);
    scene_write(file, 10000, 128, 0);
    sim_await(sim, scene_fsync());
    ck_assert_uint_eq(mount_sent_count(MESSAGE_BLOCK), 1);
    ck_assert_uint_eq(count_records(sent_block(0), 0), 2);
}
END_TEST

START_TEST(a_call_that_spans_blocks_shares_them_with_no_other)
{
    scene_begin(scene_config());
    ObjectId small = scene_make("small", S_IFREG);
    ObjectId large = scene_settled_file("large");
    scene_write(small, 0, 10, 0);
    scene_write(large, 0, 300 * KIB, 0);
    scene_write(small, 10, 10, 0);
    sim_await(sim, scene_fsync());
    ck_assert_uint_eq(mount_sent_count(MESSAGE_BLOCK), 5);
    for (unsigned i = 0; i < 5; i++) {
        const Block *block = sent_block(i);
        ck_assert_uint_eq(count_records(block, 0), 1);
        ck_assert_uint_eq(count_records(block, i == 0 || i == 4 ? small : large), 1);
        ck_assert(block->ends_call == (i != 1 && i != 2));
    }
}
END_TEST

START_TEST(flush_waits_for_the_confirmation_of_its_own_file)
{
    scene_begin(scene_config());
    ObjectId other = scene_make("other", S_IFREG);
    ObjectId file = scene_settled_file("a");
    scene_hold_bricks();
    scene_freeze_disks(LANES_BOTH);
    scene_write(file, 0, 10, 0);
    Syscall *flush = sim_submit(sim, (Call){CALL_FLUSH, .id = file});
    ck_assert_uint_eq(mount_sent_count(MESSAGE_BLOCK), 1);
    ck_assert(!sim_submit(sim, (Call){CALL_FLUSH, .id = other})->live);
    sim_run_for(sim, SECOND);
    ck_assert(flush->live);
    scene_release_bricks();
    ck_assert_int_eq(sim_await(sim, flush)->error, 0);
    scene_freeze_disks(LANES_NONE);
}
END_TEST

static uint64_t mebibytes_answered_without_a_commit(ObjectId file)
{
    scene_freeze_disks(LANES_BOTH);
    uint64_t answered = 0;
    for (; answered < 12; answered++) {
        const Syscall *write = scene_write(file, answered * MIB, MIB, 0);
        sim_run_for(sim, 10 * MILLISECOND);
        if (write->live)
            break;
    }
    scene_freeze_disks(LANES_NONE);
    scene_settle();
    return answered;
}

START_TEST(a_bulk_writer_stays_close_while_another_program_syncs)
{
    scene_begin(scene_config());
    ObjectId file = scene_settled_file("a");
    scene_write(file, 0, 1, 0);
    Syscall *fsync = scene_fsync();
    scene_write(file, 0, MIB, 0);
    sim_await(sim, fsync);
    ck_assert_uint_le(mebibytes_answered_without_a_commit(file), 4);
    sim_run_for(sim, 3 * SECOND);
    scene_write(file, 0, 1, 0);
    sim_await(sim, scene_fsync());
    ck_assert_uint_eq(mebibytes_answered_without_a_commit(file), 12);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_test(tests, a_writer_stops_at_the_window);
    tcase_add_test(tests, namespace_changes_stop_at_the_window);
    tcase_add_test(tests, a_held_request_is_answered_once_there_is_room);
    tcase_add_loop_test(tests, window_0_answers_only_what_is_confirmed, 0, 2);
    tcase_add_test(tests, a_held_requests_block_is_sent_at_once);
    tcase_add_test(tests, small_files_share_blocks);
    tcase_add_test(tests, without_flush_behind_each_request_leaves_by_itself);
    tcase_add_test(tests, a_lone_write_leaves_after_about_a_millisecond);
    tcase_add_test(tests, neighbouring_writes_merge);
    tcase_add_test(tests, a_call_that_spans_blocks_shares_them_with_no_other);
    tcase_add_test(tests, flush_waits_for_the_confirmation_of_its_own_file);
    tcase_add_test(tests, a_bulk_writer_stays_close_while_another_program_syncs);
}
