// What the mount answers from memory. The kernel checks each result against the model.
#include "check_main.h"
#include "scene.h"

#include <errno.h>
#include <fcntl.h>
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

START_TEST(new_names_in_a_directory_that_has_outgrown_the_cache_seldom_need_a_query)
{
    ClusterConfig config = scene_config();
    config.cache_items = 32;
    scene_begin(config);
    ObjectId directory = scene_make("d", S_IFDIR);
    unsigned queries = 0;
    for (unsigned i = 0; i < 500; i++) {
        sim_await(sim, scene_make_numbered(directory, i));
        queries += mount_sent_count(MESSAGE_QUERY);
        scene_settle();
    }
    ck_assert_uint_le(queries, 5);
    ck_assert_int_eq(sim_await(sim, scene_make_numbered(directory, 0))->error, EEXIST);
}
END_TEST

START_TEST(a_miss_in_a_listed_directory_sends_no_query)
{
    scene_begin(scene_config());
    ObjectId directory = scene_make("d", S_IFDIR);
    for (unsigned i = 0; i < 200; i++)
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

#define TREE_DIRECTORIES 10
#define TREE_FILES 20

static ObjectId call_by_number(CallType type, ObjectId directory, unsigned number, uint32_t mode)
{
    g_autofree char *name = g_strdup_printf("%u", number);
    return sim_call(sim, (Call){type, .id = directory, .name = name, .make.mode = mode | 0700})
        ->given;
}

static void make_cold_tree(void)
{
    scene_begin(scene_config());
    for (unsigned i = 0; i < TREE_DIRECTORIES; i++) {
        ObjectId directory = call_by_number(CALL_MAKE, ROOT_ID, i, S_IFDIR);
        for (unsigned k = 0; k < TREE_FILES; k++)
            sim_await(sim,
                      scene_write(call_by_number(CALL_MAKE, directory, k, S_IFREG), 0, 3000, 0));
    }
    scene_remount(cluster_bricks(sim->cluster));
    scene_settle();
}

static ObjectId look_up_in_tree(unsigned directory, unsigned file)
{
    return call_by_number(CALL_LOOKUP, call_by_number(CALL_LOOKUP, ROOT_ID, directory, 0), file, 0);
}

START_TEST(a_walk_through_small_files_seldom_waits_and_fetches_nothing_twice)
{
    make_cold_tree();
    Nanos began = scene_now();
    sim_await(sim, submit_read(look_up_in_tree(0, 0), 0, MIB));
    Nanos first = scene_now() - began;
    for (unsigned i = 1; i < TREE_DIRECTORIES * TREE_FILES; i++)
        sim_await(sim, submit_read(look_up_in_tree(i / TREE_FILES, i % TREE_FILES), 0, MIB));
    ck_assert_int_lt(scene_now() - began, first * TREE_DIRECTORIES * TREE_FILES / 10);
    ck_assert_uint_eq(mount_sent_count(MESSAGE_QUERY), 1 + TREE_DIRECTORIES * (1 + TREE_FILES));
}
END_TEST

// Once while its bytes are on their way, and once when they have come.
START_TEST(a_file_that_was_fetched_ahead_shows_a_later_write)
{
    make_cold_tree();
    sim_await(sim, submit_read(look_up_in_tree(0, 0), 0, MIB));
    ObjectId next = look_up_in_tree(0, 2);
    submit_read(look_up_in_tree(0, 1), 0, MIB);
    if (_i == 1)
        scene_settle();
    scene_write(next, 10, 10, 0);
    scene_settle();
    ck_assert_int_eq(sim_await(sim, submit_read(next, 0, MIB))->error, 0);
}
END_TEST

static bool last_write_is_fresh(ObjectId file, uint64_t offset)
{
    scene_settle();
    sim_await(sim, scene_write(file, offset, 10, WRITE_SYNCS));
    Codec reader = block_records(mount_sent(MESSAGE_BLOCK, 0)->message->block);
    Record record;
    ck_assert(record_next(&reader, &record));
    return record.write.fresh;
}

START_TEST(a_write_is_fresh_only_while_a_new_file_has_only_grown)
{
    scene_begin(scene_config());
    ObjectId file = scene_settled_file("a");
    ck_assert(last_write_is_fresh(file, 0));
    ck_assert(last_write_is_fresh(file, 100));
    Call spoilers[] = {
        {CALL_WRITE, .id = file, .data = {(const uint8_t *)"x", 1}, .range.offset = 109},
        {CALL_SETATTR, .id = file, .change = {CHANGE_SIZE, .size = 50}},
        {CALL_FALLOCATE, .id = file, .flags = FALLOC_FL_ZERO_RANGE, .range = {0, 5}},
    };
    sim_call(sim, spoilers[_i]);
    ck_assert(!last_write_is_fresh(file, 200));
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
    tcase_add_test(tests, new_names_in_a_directory_that_has_outgrown_the_cache_seldom_need_a_query);
    tcase_add_test(tests, a_miss_in_a_listed_directory_sends_no_query);
    tcase_add_test(tests, a_walk_through_small_files_seldom_waits_and_fetches_nothing_twice);
    tcase_add_loop_test(tests, a_file_that_was_fetched_ahead_shows_a_later_write, 0, 2);
    tcase_add_loop_test(tests, a_write_is_fresh_only_while_a_new_file_has_only_grown, 0, 3);
    tcase_add_test(tests, a_file_with_more_holes_than_one_answer_holds_is_known_whole);
}
