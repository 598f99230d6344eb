#include "brick/disk/files.h"
#include "brick/disk/store_state.h"
#include "unit/disk/bench.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define TIB (1024 * GIB)

static Bench *start(void)
{
    scratch_enter_brick();
    return bench_open();
}

static Object *make_file(Bench *bench, Object *directory, const char *name, size_t size)
{
    Object *file = do_make(bench, directory, name, S_IFREG | 0644);
    g_autofree char *text = g_strnfill(size, 'x');
    do_write_text(bench, file, 0, text);
    return file;
}

static void expect_read_failure(Bench *bench, const Object *file, uint64_t from)
{
    g_autoptr(GError) error = NULL;
    Query query = {QUERY_READ, file->attributes.id, from, .limit = 1};
    ck_assert_ptr_null(store_query(bench->store, &query, &error));
    ck_assert_int_eq(error->code, EIO);
    g_autofree char *id = g_strdup_printf("%016" PRIx64, file->attributes.id);
    ck_assert_ptr_nonnull(strstr(error->message, id));
}

static uint64_t space_taken(const char *path)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return (uint64_t)status.st_blocks * 512;
}

static void run_sql(const char *sql)
{
    sqlite3 *index;
    ck_assert_int_eq(sqlite3_open(BRICK "/.mwfs/index", &index), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(index, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(index);
}

START_TEST(read_finds_damage_in_its_own_chunk)
{
    g_autoptr(Bench) bench = start();
    Object *file = make_file(bench, bench->root, "f", 200 * KIB);
    // This chunk is summed from the file, and the others from memory.
    do_write_text(bench, file, 70 * KIB, "y");
    bench_checkpoint(bench);
    for (uint64_t chunk = 0; chunk < 4; chunk++) {
        flip_byte(BRICK "/f", (off_t)(chunk * 64 * KIB + 100));
        expect_read_failure(bench, file, chunk * 64 * KIB);
        uint64_t elsewhere = (chunk + 1) % 4 * 64 * KIB;
        g_bytes_unref(
            bench_query(bench, (Query){QUERY_READ, file->attributes.id, elsewhere, .limit = 1}));
        flip_byte(BRICK "/f", (off_t)(chunk * 64 * KIB + 100));
    }
}
END_TEST

START_TEST(small_files_and_streams_are_summed_as_they_are_written)
{
    g_autoptr(Bench) bench = start();
    Object *small = make_file(bench, bench->root, "small", 100);
    Object *stream = make_file(bench, bench->root, "stream", 100 * KIB);
    do_write_text(bench, stream, 100 * KIB, "more");
    bench_apply(bench);
    flip_byte(BRICK "/small", 5);
    flip_byte(BRICK "/stream", 90 * KIB);
    expect_read_failure(bench, small, 0);
    expect_read_failure(bench, stream, 90 * KIB);
}
END_TEST

START_TEST(lost_file_is_never_read_as_zeros_but_can_be_removed)
{
    g_autoptr(Bench) bench = start();
    Object *missing = make_file(bench, bench->root, "missing", 10);
    Object *cut = make_file(bench, bench->root, "cut", 10);
    bench_checkpoint(bench);
    bench_crash(bench);
    g_autofree char *path = object_path(missing->attributes.id);
    remove_path(path);
    remove_path(BRICK "/missing");
    ck_assert_int_eq(truncate(BRICK "/cut", 5), 0);
    bench_recover(bench);
    expect_read_failure(bench, missing, 0);
    expect_read_failure(bench, cut, 0);

    do_unlink(bench, bench->root, "missing");
    do_destroy(bench, missing);
    do_resize(bench, cut, 0);
    expect_logged("is missing");
    bench_checkpoint(bench);
    bench_check(bench);
}
END_TEST

START_TEST(huge_sparse_file_costs_only_its_data)
{
    g_autoptr(Bench) bench = start();
    ObjectId id = do_make(bench, bench->root, "f", S_IFREG | 0644)->attributes.id;
    Record write = {RECORD_WRITE, id, {(const uint8_t *)"ab", 2}, .write = {.size = TIB}};
    bench_emit(bench, write);
    write.write.offset = TIB / 2;
    bench_emit(bench, write);
    write.write.offset = TIB - 2;
    bench_emit(bench, write);
    fake_disk.lacks_fallocate = _i;
    bench_emit(bench, (Record){RECORD_PUNCH, id, .range = {1, TIB - 2}});
    bench_checkpoint(bench);

    ck_assert_uint_lt(space_taken(BRICK "/f"), MIB);
    g_autoptr(GByteArray) expected = g_byte_array_new();
    answer_add_range(expected, (Range){0, PAGE_BYTES});
    answer_add_range(expected, (Range){TIB - PAGE_BYTES, PAGE_BYTES});
    g_autoptr(GBytes) ranges = bench_query(bench, (Query){QUERY_RANGES, id, .limit = 9});
    ck_assert_uint_eq(g_bytes_get_size(ranges), expected->len);
    ck_assert_mem_eq(bytes_of(ranges).data, expected->data, expected->len);
    g_autoptr(GBytes) middle = bench_query(bench, (Query){QUERY_READ, id, TIB / 2, .limit = 2});
    ck_assert_mem_eq(bytes_of(middle).data, "\0\0", 2);
    g_autoptr(GBytes) end = bench_query(bench, (Query){QUERY_READ, id, TIB - 2, .limit = 9});
    ck_assert_uint_eq(g_bytes_get_size(end), 2);
    ck_assert_mem_eq(bytes_of(end).data, "\0b", 2);

    g_autoptr(GError) error = NULL;
    ck_assert(!store_query(bench->store, &(Query){QUERY_READ, id, .limit = UINT32_MAX}, &error));
    ck_assert_int_eq(error->code, E2BIG);
}
END_TEST

START_TEST(allocation_takes_real_space_also_in_a_replay)
{
    g_autoptr(Bench) bench = start();
    Object *file = do_make(bench, bench->root, "f", S_IFREG | 0644);
    do_allocate(bench, file, (Range){0, 256 * KIB});
    bench_check(bench);
    ck_assert_uint_ge(space_taken(BRICK "/f"), 256 * KIB);
    bench_crash(bench);
    bench_recover(bench);
    ck_assert_uint_ge(space_taken(BRICK "/f"), 256 * KIB);
}
END_TEST

START_TEST(largest_file_is_what_the_filesystem_allows)
{
    scratch_enter_brick();
    DiskImage image = {0};
    Store *store;
    MUST((store = store_open(BRICK, NULL, &image, &error)));
    Space space = store_space(store);
    store_close(store);
    ck_assert(space.free_bytes > 0 && space.free_bytes <= space.total_bytes);
    g_auto(Descriptor) file = open("large", O_WRONLY | O_CREAT, 0600);
    ck_assert_uint_le(image.max_file_bytes, MAX_FILE_BYTES);
    ck_assert_int_eq(ftruncate(file, (off_t)image.max_file_bytes), 0);
    ck_assert(image.max_file_bytes == MAX_FILE_BYTES ||
              ftruncate(file, (off_t)image.max_file_bytes + 1) != 0);
}
END_TEST

START_TEST(destroyed_file_stays_until_the_checkpoint_that_it_asks_for)
{
    g_autoptr(Bench) bench = start();
    fake_disk.total_bytes = 256 * MIB;
    for (unsigned i = 0; i < 4; i++) {
        ck_assert(!store_wants_checkpoint(bench->store));
        Object *file = make_file(bench, bench->root, "f", 300 * KIB);
        g_autofree char *path = object_path(file->attributes.id);
        do_unlink(bench, bench->root, "f");
        do_destroy(bench, file);
        bench_apply(bench);
        ck_assert(exists(path));
    }
    ck_assert(store_wants_checkpoint(bench->store));
    bench_crash(bench);
    bench_replay(bench);
    ck_assert_msg(!store_wants_checkpoint(bench->store), "a replay must not be cut short");
    bench_checkpoint(bench);
    ck_assert(!store_wants_checkpoint(bench->store));
    bench_check(bench);
}
END_TEST

START_TEST(removal_that_a_crash_undoes_is_made_again)
{
    g_autoptr(Bench) bench = start();
    Object *file = make_file(bench, bench->root, "f", 10);
    g_autofree char *path = object_path(file->attributes.id);
    do_unlink(bench, bench->root, "f");
    do_destroy(bench, file);
    bench_checkpoint(bench);
    bench_crash(bench);
    put_file(path, "back again");
    bench_recover(bench);
    ck_assert(!exists(path));
}
END_TEST

START_TEST(failed_sync_does_not_move_the_checkpoint)
{
    g_autoptr(Bench) bench = start();
    Object *file = make_file(bench, bench->root, "f", 10);
    bench_checkpoint(bench);
    do_write_text(bench, file, 3, "needs the file");
    do_unlink(bench, bench->root, "f");
    do_destroy(bench, file);
    bench_apply(bench);
    fake_disk.fails_syncfs = true;
    ck_assert(!store_checkpoint(bench->store, bench->position, (Position){0}, NULL));
    fake_disk.fails_syncfs = false;
    bench_crash(bench);
    bench_recover(bench);
    bench_check(bench);
}
END_TEST

START_TEST(checkpoint_syncs_the_index)
{
    g_autoptr(Bench) bench = start();
    bench_checkpoint(bench);
    make_file(bench, bench->root, "f", 10);
    bench_apply(bench);
    fake_disk.fails_syncs = true;
    ck_assert(!store_checkpoint(bench->store, bench->position, (Position){0}, NULL));
}
END_TEST

START_TEST(idle_checkpoint_does_not_sync_the_filesystem)
{
    g_autoptr(Bench) bench = start();
    bench_checkpoint(bench);
    bench->position = (Position){2, 0};
    bench_checkpoint(bench);
    bench_crash(bench);
    bench_recover(bench);
    ck_assert_uint_eq(fake_disk.syncfs_calls, 1);
}
END_TEST

START_TEST(index_that_is_damaged_is_lost_and_a_newer_one_refused)
{
    scratch_enter_brick();
    if (_i == 0)
        remove_path(BRICK "/.mwfs/index");
    else if (_i == 1)
        put_file(BRICK "/.mwfs/index", "");
    else if (_i == 2)
        flip_byte(BRICK "/.mwfs/index", 3);
    else
        run_sql("PRAGMA user_version = 2");
    g_autoptr(GError) error = NULL;
    DiskImage image = {0};
    capture_log();
    Store *store = store_open(BRICK, NULL, &image, &error);
    if (_i == 3) {
        ck_assert(!store && strstr(error->message, "newer"));
        return;
    }
    ck_assert(image.store_is_lost);
    ck_assert(!store_query(store, &(Query){QUERY_ATTRIBUTES, .id = ROOT_ID}, &error));
    ck_assert_int_eq(error->code, EUCLEAN);
    store_close(store);
}
END_TEST

START_TEST(tree_may_be_deeper_than_any_path_or_the_descriptor_limit)
{
    g_autoptr(Bench) bench = start();
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){48, usual.rlim_max}), 0);
    g_autofree char *name = g_strnfill(NAME_MAX, 'n');
    Object *directory = do_make(bench, bench->root, "top", S_IFDIR | 0755);
    for (unsigned depth = 0; depth < 100; depth++) {
        directory = do_make(bench, directory, name, S_IFDIR | 0755);
        make_file(bench, directory, "f", 10);
    }
    bench_checkpoint(bench);
    do_rename(bench, bench->root, "top", bench->root, "moved", false);
    bench_crash(bench);
    bench_recover(bench);
    make_file(bench, directory, "last", 10);
    bench_apply(bench);
    setrlimit(RLIMIT_NOFILE, &usual);
    bench_check(bench);
}
END_TEST

START_TEST(replay_undoes_a_change_that_only_the_tree_has_had)
{
    g_autoptr(Bench) bench = start();
    Object *file = make_file(bench, bench->root, "f", 10);
    bench_checkpoint(bench);
    file->attributes.mode ^= 0111;
    do_setattr(bench, file);
    bench_apply(bench);
    file->attributes.mode ^= 0111;
    do_setattr(bench, file);
    bench_crash(bench);
    bench_recover(bench);
    bench_check(bench);
}
END_TEST

START_TEST(mending_leaves_alone_what_the_journal_did_not_touch)
{
    g_autoptr(Bench) bench = start();
    Object *directory = do_make(bench, bench->root, "d", S_IFDIR | 0755);
    bench_checkpoint(bench);
    put_file(BRICK "/d/stray", "");
    make_file(bench, directory, "f", 10);
    make_file(bench, bench->root, "g", 10);
    bench_crash(bench);
    bench_recover(bench);
    ck_assert(exists(BRICK "/d/stray") && exists(BRICK "/d/f") && exists(BRICK "/g"));
}
END_TEST

START_TEST(symlink_in_a_directorys_place_is_replaced_and_not_followed)
{
    g_autoptr(Bench) bench = start();
    Object *directory = do_make(bench, bench->root, "d", S_IFDIR | 0755);
    make_file(bench, directory, "old", 10);
    bench_checkpoint(bench);
    bench_crash(bench);
    remove_path(BRICK "/d");
    ck_assert(mkdir("outside", 0700) == 0 && symlink("../outside", BRICK "/d") == 0);
    bench_recover(bench);
    make_file(bench, directory, "new", 10);
    bench_check(bench);
    ck_assert_uint_eq(count_names("outside"), 0);
}
END_TEST

START_TEST(tree_failures_are_logged_once_and_are_not_fatal)
{
    g_autoptr(Bench) bench = start();
    Object *file = make_file(bench, bench->root, "f", 10);
    bench_checkpoint(bench);
    g_autofree char *path = object_path(file->attributes.id);
    remove_path(path);
    do_link(bench, bench->root, "one", file);
    do_link(bench, bench->root, "two", file);
    make_file(bench, bench->root, "g", 10);
    bench_apply(bench);
    ck_assert(exists(BRICK "/f") && exists(BRICK "/g"));
    ck_assert_ptr_nonnull(strstr(bench->log->str, "plain tree"));
    ck_assert_str_eq(strchr(bench->log->str, '\n'), "\n");
}
END_TEST

static void make_lost_found(void)
{
    ck_assert_int_eq(mkdir(BRICK "/lost+found", 0700), 0);
    put_file(BRICK "/lost+found/#12", "rescued");
}

START_TEST(filesystems_lost_found_is_left_alone)
{
    bool from_the_start = _i;
    scratch_enter();
    if (from_the_start)
        make_lost_found();
    Identity identity = sample_identity();
    MUST(directory_format(BRICK, &identity, &error));
    if (!from_the_start)
        make_lost_found();
    g_autoptr(Bench) bench = bench_open();
    make_file(bench, do_make(bench, bench->root, "lost+found", S_IFDIR | 0755), "f", 10);
    bench_apply(bench);
    bench_crash(bench);
    bench_recover(bench);
    ck_assert(exists(BRICK "/.mwfs/displaced/lost+found/f"));
    do_rename(bench, bench->root, "lost+found", bench->root, "moved", false);
    bench_apply(bench);
    ck_assert(exists(BRICK "/moved/f") && exists(BRICK "/lost+found/#12"));
    ck_assert_uint_eq(count_names(BRICK "/lost+found"), 1);
}
END_TEST

START_TEST(ordinary_user_keeps_using_mode_000)
{
    drop_privileges();
    g_autoptr(Bench) bench = start();
    Object *directory = do_make(bench, bench->root, "d", S_IFDIR);
    Object *file = do_make(bench, directory, "f", S_IFREG);
    bench_checkpoint(bench);
    bench_crash(bench);
    bench_recover(bench);
    do_write_text(bench, file, 0, "secret");
    do_link(bench, directory, "g", file);
    bench_check(bench);
}
END_TEST

// The ids that the objects of the next test have.
enum {
    OUTER = 10,
    INNER,
    REGULAR,
    SYMLINK,
    NAMELESS,
    GONE,
    UNKNOWN
};

static const Record senseless[] = {
    {RECORD_WRITE, UNKNOWN, .write = {0}},
    {RECORD_WRITE, OUTER, .write = {0}},
    {RECORD_WRITE, SYMLINK, .write = {0}},
    {RECORD_WRITE, GONE, .write = {0}},
    {RECORD_WRITE, REGULAR, .write = {.size = 1}},
    {RECORD_TRUNCATE, REGULAR, .range = {0}},
    {RECORD_ALLOCATE, REGULAR, .range = {0, MAX_FILE_BYTES}},
    {RECORD_ATTRIBUTES, .attributes = {REGULAR, .mode = S_IFDIR}},
    {RECORD_ATTRIBUTES, .attributes = {GONE, .mode = S_IFREG}},
    {RECORD_ATTRIBUTES, .attributes = {UNKNOWN, .mode = 0644}},
    {RECORD_ATTRIBUTES, .attributes = {UINT64_MAX, .mode = S_IFREG}},
    {RECORD_TARGET, REGULAR, .data = {(const uint8_t *)"t", 1}},
    {RECORD_TARGET, SYMLINK, .data = {(const uint8_t *)"t", 1}},
    {RECORD_DESTROY, .id = REGULAR},
    {RECORD_DESTROY, .id = ROOT_ID},
    {RECORD_SET_XATTR, UNKNOWN, .xattr_name = "user.a"},
    {RECORD_LINK, ROOT_ID, .link = {RESERVED_NAME, REGULAR, 99}},
    {RECORD_LINK, ROOT_ID, .link = {"..", REGULAR, 99}},
    {RECORD_LINK, ROOT_ID, .link = {"outer", REGULAR, 99}},
    {RECORD_LINK, ROOT_ID, .link = {"new", UNKNOWN, 99}},
    {RECORD_LINK, ROOT_ID, .link = {"new", REGULAR, UINT64_MAX}},
    {RECORD_LINK, SYMLINK, .link = {"new", REGULAR, 99}},
    {RECORD_LINK, INNER, .link = {"new", OUTER, 99}},
    {RECORD_LINK, INNER, .link = {"new", ROOT_ID, 99}},
    {RECORD_LINK, NAMELESS, .link = {"new", NAMELESS, 99}},
    {RECORD_UNLINK, ROOT_ID, .link.name = RESERVED_NAME},
    {RECORD_UNLINK, ROOT_ID, .link.name = "outer"},
    {RECORD_MOVE, ROOT_ID, .move = {"outer", INNER, "new", 99, false}},
    {RECORD_MOVE, ROOT_ID, .move = {"outer", OUTER, "new", 99, false}},
    {RECORD_MOVE, ROOT_ID, .move = {"outer", ROOT_ID, "outer", 99, false}},
    {RECORD_MOVE, ROOT_ID, .move = {"outer", ROOT_ID, RESERVED_NAME, 99, false}},
    {RECORD_MOVE, ROOT_ID, .move = {"file", OUTER, "inner", 99, false}},
    {RECORD_MOVE, ROOT_ID, .move = {"file", ROOT_ID, "new", 99, true}},
    {RECORD_MOVE, OUTER, .move = {"inner", ROOT_ID, "outer", 99, false}},
    {RECORD_MOVE, OUTER, .move = {"inner", ROOT_ID, "outer", 99, true}},
};

static const Record sensible[] = {
    {RECORD_ATTRIBUTES, .attributes = {OUTER, .mode = S_IFDIR, .links = 3}},
    {RECORD_ATTRIBUTES, .attributes = {INNER, .mode = S_IFDIR, .links = 2}},
    {RECORD_ATTRIBUTES, .attributes = {REGULAR, .mode = S_IFREG, .links = 1, .size = 5}},
    {RECORD_ATTRIBUTES, .attributes = {SYMLINK, .mode = S_IFLNK, .links = 1}},
    {RECORD_ATTRIBUTES, .attributes = {NAMELESS, .mode = S_IFDIR}},
    {RECORD_ATTRIBUTES, .attributes = {GONE, .mode = S_IFREG}},
    {RECORD_TARGET, SYMLINK, .data = {(const uint8_t *)"..", 2}},
    {RECORD_LINK, ROOT_ID, .link = {"outer", OUTER, 3}},
    {RECORD_LINK, OUTER, .link = {"inner", INNER, 4}},
    {RECORD_LINK, ROOT_ID, .link = {"file", REGULAR, 5}},
    {RECORD_LINK, ROOT_ID, .link = {"symlink", SYMLINK, 6}},
    {RECORD_DESTROY, .id = GONE},
};

static Bench *start_with_samples(void)
{
    Bench *bench = start();
    for (size_t i = 0; i < G_N_ELEMENTS(sensible); i++)
        bench_emit(bench, sensible[i]);
    bench_apply(bench);
    return bench;
}

START_TEST(senseless_record_is_an_error)
{
    g_autoptr(Bench) bench = start_with_samples();
    bench_emit(bench, senseless[_i]);
    g_autoptr(GError) error = NULL;
    ck_assert(!bench_try_apply(bench, &error));
    ck_assert_int_eq(error->code, senseless[_i].type == RECORD_ALLOCATE ? ENOSPC : EINVAL);
    ck_assert(exists(BRICK "/.mwfs/identity") && exists(BRICK "/outer/inner"));
    ck_assert_uint_eq(count_names("."), 1);
}
END_TEST

START_TEST(what_does_not_exist_has_an_empty_answer)
{
    g_autoptr(Bench) bench = start_with_samples();
    for (ObjectId id = GONE; id <= UNKNOWN; id++) {
        Query query = {_i, id, _i == QUERY_ORPHANS ? UINT64_MAX : 0, 10, "name"};
        g_autoptr(GBytes) answer = bench_query(bench, query);
        ck_assert_uint_eq(g_bytes_get_size(answer), 0);
    }
}
END_TEST

START_TEST(too_many_names_in_doubt_give_way_to_a_walk_of_the_whole_tree)
{
    g_autoptr(Bench) bench = start();
    make_file(bench, do_make(bench, bench->root, "d", S_IFDIR | 0755), "f", 10);
    bench_checkpoint(bench);
    remove_path(BRICK "/d/f");
    for (ObjectId unknown = 1000; unknown < 200000; unknown++)
        tree_doubt(bench->store->parts.tree, unknown, "name");
    tree_mend(bench->store->parts.tree);
    bench_check(bench);
}
END_TEST

START_TEST(a_file_whose_program_has_ended_is_not_swapped_for_a_copy)
{
    g_autoptr(Bench) bench = start();
    const Object *file = make_file(bench, bench->root, "f", 10);
    bench_checkpoint(bench);
    objects_forget(bench->store->parts.objects);
    ck_assert(objects_replace_with_copy(bench->store->parts.objects, file->attributes.id));
    struct stat shown;
    ck_assert(stat(BRICK "/f", &shown) == 0 && shown.st_nlink == 2);
}
END_TEST

START_TEST(a_copy_that_fails_leaves_no_draft)
{
    scratch_enter();
    put_file(BRICK "/f", "data");
    g_auto(Descriptor) directory = open_directory(AT_FDCWD, BRICK);
    fake_disk.fails_syncs = true;
    ck_assert(!replace_with_copy(directory, "f"));
    ck_assert_uint_eq(count_names(BRICK), 1);
}
END_TEST

START_TEST(cycle_in_a_damaged_index_is_an_error)
{
    g_autoptr(Bench) bench = start_with_samples();
    bench_emit(bench, (Record){RECORD_LINK, ROOT_ID, .link = {"other", NAMELESS, 7}});
    bench_checkpoint(bench);
    bench_crash(bench);
    run_sql("UPDATE entries SET directory = 11 WHERE child = 10");
    bench_recover(bench);
    bench_emit(bench, (Record){RECORD_MOVE, ROOT_ID, .move = {"other", INNER, "new", 99, false}});
    g_autoptr(GError) error = NULL;
    ck_assert(!bench_try_apply(bench, &error));
    ck_assert_int_eq(error->code, EUCLEAN);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, read_finds_damage_in_its_own_chunk);
    tcase_add_test(tests, small_files_and_streams_are_summed_as_they_are_written);
    tcase_add_test(tests, lost_file_is_never_read_as_zeros_but_can_be_removed);
    tcase_add_loop_test(tests, huge_sparse_file_costs_only_its_data, 0, 2);
    tcase_add_test(tests, allocation_takes_real_space_also_in_a_replay);
    tcase_add_test(tests, largest_file_is_what_the_filesystem_allows);
    tcase_add_test(tests, destroyed_file_stays_until_the_checkpoint_that_it_asks_for);
    tcase_add_test(tests, removal_that_a_crash_undoes_is_made_again);
    tcase_add_test(tests, failed_sync_does_not_move_the_checkpoint);
    tcase_add_test(tests, checkpoint_syncs_the_index);
    tcase_add_test(tests, idle_checkpoint_does_not_sync_the_filesystem);
    tcase_add_loop_test(tests, index_that_is_damaged_is_lost_and_a_newer_one_refused, 0, 4);
    tcase_add_test(tests, tree_may_be_deeper_than_any_path_or_the_descriptor_limit);
    tcase_add_test(tests, replay_undoes_a_change_that_only_the_tree_has_had);
    tcase_add_test(tests, mending_leaves_alone_what_the_journal_did_not_touch);
    tcase_add_test(tests, too_many_names_in_doubt_give_way_to_a_walk_of_the_whole_tree);
    tcase_add_test(tests, symlink_in_a_directorys_place_is_replaced_and_not_followed);
    tcase_add_test(tests, tree_failures_are_logged_once_and_are_not_fatal);
    tcase_add_loop_test(tests, filesystems_lost_found_is_left_alone, 0, 2);
    tcase_add_test(tests, ordinary_user_keeps_using_mode_000);
    tcase_add_loop_test(tests, senseless_record_is_an_error, 0, G_N_ELEMENTS(senseless));
    tcase_add_loop_test(tests, what_does_not_exist_has_an_empty_answer, 0, QUERY_ORPHANS + 1);
    tcase_add_test(tests, a_file_whose_program_has_ended_is_not_swapped_for_a_copy);
    tcase_add_test(tests, a_copy_that_fails_leaves_no_draft);
    tcase_add_test(tests, cycle_in_a_damaged_index_is_an_error);
}
