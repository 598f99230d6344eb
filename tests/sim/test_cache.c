// What the mount answers from memory. The kernel checks each result against the model.
#include "check_main.h"
#include "scene.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static Syscall *submit_read(ObjectId file, uint64_t offset, uint64_t length)
{
    return sim_submit(sim, (Call){CALL_READ, .id = file, .range = {offset, length}});
}

static void assert_miss(ObjectId directory, const char *name)
{
    Call lookup = {CALL_LOOKUP, .id = directory, .name = name};
    ck_assert_int_eq(sim_call(sim, lookup)->error, ENOENT);
}

START_TEST(a_pending_write_is_read_from_memory)
{
    scene_begin(scene_config());
    ObjectId file = scene_settled_file("a");
    scene_hold_bricks();
    scene_write(file, 0, 200 * KIB, 0);
    scene_write(file, 1000, 10, 0);
    Syscall *read = submit_read(file, 0, MIB);
    ck_assert(!read->live && read->error == 0);
    scene_release_bricks();
}
END_TEST

START_TEST(pending_changes_lie_over_what_a_brick_gives)
{
    scene_begin(scene_config());
    ObjectId file = scene_make("a", S_IFREG);
    scene_write(file, 0, 64 * KIB, 0);
    scene_settle();
    scene_freeze_disks(LANE_JOURNAL);
    scene_write(file, 5000, 100, 0);
    sim_call(sim, (Call){CALL_SETATTR, .id = file, .change = {CHANGE_SIZE, .size = 30000}});
    scene_write(file, 50000, 100, 0);
    ck_assert_int_eq(sim_await(sim, submit_read(file, 0, MIB))->error, 0);
    ck_assert_uint_eq(mount_sent_count(MESSAGE_QUERY), 1);
    scene_freeze_disks(LANES_NONE);
}
END_TEST

START_TEST(a_miss_in_a_made_directory_sends_no_query)
{
    scene_begin(scene_config());
    ObjectId directory = scene_make("d", S_IFDIR);
    scene_make_numbered(directory, 1);
    scene_settle();
    assert_miss(directory, "missing");
    ck_assert_uint_eq(mount_sent_count(MESSAGE_QUERY), 0);
}
END_TEST

START_TEST(a_miss_in_a_listed_directory_sends_no_query)
{
    scene_begin(scene_config());
    ObjectId directory = scene_make("d", S_IFDIR);
    for (unsigned i = 0; i < 20; i++)
        scene_make_numbered(directory, i);
    scene_remount(cluster_bricks(sim->cluster));
    scene_lookup("d");
    scene_settle();
    assert_miss(directory, "before");
    ck_assert_uint_eq(mount_sent_count(MESSAGE_QUERY), 1);
    sim_list(sim, directory);
    ck_assert_uint_eq(mount_sent_count(MESSAGE_QUERY), 2);
    assert_miss(directory, "after");
    ck_assert_uint_eq(mount_sent_count(MESSAGE_QUERY), 2);
}
END_TEST

START_TEST(a_file_with_more_holes_than_one_answer_holds_is_known_whole)
{
    const uint64_t runs = 17000;
    scene_begin(scene_config());
    ObjectId file = scene_make("a", S_IFREG);
    for (uint64_t i = 0; i < runs; i++) {
        sim_call(sim, (Call){CALL_FALLOCATE, .id = file, .range = {2 * i * PAGE_BYTES, 1}});
        sim_run_for(sim, 100 * MICROSECOND);
    }
    scene_remount(cluster_bricks(sim->cluster));
    scene_lookup("a");
    scene_settle();
    uint64_t last_hole = (2 * runs - 3) * PAGE_BYTES;
    Call seek = {CALL_SEEK, .id = file, .flags = SEEK_DATA, .range.offset = last_hole};
    ck_assert_int_eq(sim_call(sim, seek)->error, 0);
    ck_assert_uint_gt(mount_sent_count(MESSAGE_QUERY), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_test(tests, a_pending_write_is_read_from_memory);
    tcase_add_test(tests, pending_changes_lie_over_what_a_brick_gives);
    tcase_add_test(tests, a_miss_in_a_made_directory_sends_no_query);
    tcase_add_test(tests, a_miss_in_a_listed_directory_sends_no_query);
    tcase_add_test(tests, a_file_with_more_holes_than_one_answer_holds_is_known_whole);
}
