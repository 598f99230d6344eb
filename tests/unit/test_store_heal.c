// One store heals from another. In the random tests the iteration is the seed.
#include "brick/disk/files.h"
#include "unit/disk/calls.h"
#include "unit/disk/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define SEEDS 6
#define ROUNDS 8
#define FOLLOWERS_INDEX FOLLOWER "/.mwfs/index"

static Bench *bench;
static Follower *follower;

static void start(unsigned seed)
{
    seed_dice(seed);
    scratch_enter_brick();
    bench = bench_open();
    follower = follower_open(bench);
}

static void move_on(unsigned calls)
{
    while (calls-- > 0)
        (below(3) ? do_any_call : do_any_write)(bench);
    bench_apply(bench);
}

static void restart(void)
{
    follower_crash(follower);
    ck_assert(follower_start(follower, false));
}

// The source keeps its log of removals for the follower, but now and then forgets it.
static void checkpoint_source(void)
{
    Position kept = below(6) ? follower->checkpoint : bench->position;
    MUST(store_checkpoint(bench->store, bench->position, kept, &error));
}

// The index is committed before the files are seen to.
static void crash_while_adopting(void)
{
    fake_disk.fails_syncfs = true;
    ck_assert(!store_adopt_copy(follower->store, follower->reached, NULL));
    fake_disk.fails_syncfs = false;
    follower->position = follower->checkpoint = follower->reached;
    restart();
}

static void copy_under_load(void)
{
    follower_begin_copy(follower, below(6) == 0, 1 + below(1500));
    for (unsigned pages = 0; !follower_take_page(follower); pages++) {
        if (pages < 60 && below(2))
            move_on(below(12));
        if (below(30) == 0)
            checkpoint_source();
        if (pages > 30 || below(30) > 0)
            continue;
        if (below(2))
            restart();
        else
            MUST(store_abort_copy(follower->store, &error));
        follower_begin_copy(follower, false, 1 + below(1500));
    }
    if (below(4) == 0)
        crash_while_adopting();
    else
        follower_adopt(follower);
}

static void mend_under_load(void)
{
    ChunkCursor cursor = {0};
    for (bool at_end = false; !at_end && below(8) > 0;) {
        move_on(below(20));
        if (below(2))
            follower_apply(follower, bench->position);
        Position newest;
        g_autoptr(GBytes) reply = follower_ask(follower, &cursor, &at_end, &newest);
        move_on(below(20));
        if (reply && below(3))
            follower_apply(follower, below(2) ? newest : bench->position);
        if (reply)
            follower_fill(follower, reply);
        if (below(4) == 0)
            follower_checkpoint(follower);
        if (below(3) == 0)
            restart();
    }
}

START_TEST(lagging_store_ends_equal_to_its_source)
{
    if (_i % 2)
        drop_privileges();
    start(_i);
    for (unsigned round = 0; round < ROUNDS; round++) {
        if (below(3) == 0)
            bench->position = (Position){bench->position.stream + 1, 0};
        move_on(below(300));
        checkpoint_source();
        copy_under_load();
        mend_under_load();
        if (below(3))
            follower_check(follower);
    }
    bench_checkpoint(bench);
    follower_check(follower);
    bench_compare(bench, BRICK, bench->store);
}
END_TEST

static uint64_t differing_bytes(void)
{
    static uint8_t found[MAX_TEST_FILE_BYTES];
    uint64_t total = 0;
    for (unsigned i = 0; i < bench->objects->len; i++) {
        const Object *object = bench->objects->pdata[i];
        if (!S_ISREG(object->attributes.mode))
            continue;
        g_autofree char *path = object_path_in(FOLLOWER, object->attributes.id);
        g_auto(Descriptor) file = open_file(AT_FDCWD, path, O_RDONLY, 0);
        memset(found, 0, sizeof found);
        read_at(file, found, sizeof found, 0);
        for (size_t at = 0; at < object->data->len; at += PAGE_BYTES) {
            size_t size = MIN(PAGE_BYTES, object->data->len - at);
            total += memcmp(found + at, object->data->data + at, size) != 0 ? size : 0;
        }
    }
    return total;
}

// What a crash makes it want again is found on its own disk.
START_TEST(little_more_moves_than_differs)
{
    start(100 + _i);
    move_on(1000);
    follower_check(follower);
    move_on(1000);
    uint64_t differing = differing_bytes();
    ck_assert_uint_gt(differing, WANTED_BATCH_BYTES);
    follower_copy(follower, _i % 2);
    g_autoptr(GBytes) reply = follower_ask(follower, &(ChunkCursor){0}, &(bool){0}, &(Position){0});
    follower_fill(follower, reply);
    restart();
    follower_check(follower);
    ck_assert_uint_le(follower->moved_bytes, differing + differing / 20);
}
END_TEST

static Object *start_with_file(void)
{
    start(0);
    Object *directory = do_make(bench, bench->root, "d", S_IFDIR | 0755);
    Object *file = do_make(bench, directory, "f", S_IFREG | 0644);
    g_autofree char *text = g_strnfill(100 * KIB, 'x');
    do_write_text(bench, file, 8 * KIB, text);
    do_link(bench, bench->root, "g", file);
    do_symlink(bench, directory, "s", "f");
    bench_checkpoint(bench);
    follower_check(follower);
    return file;
}

static uint64_t space_taken(void)
{
    struct stat status;
    ck_assert_int_eq(stat(FOLLOWER "/g", &status), 0);
    return (uint64_t)status.st_blocks * 512;
}

START_TEST(reserved_space_follows_a_copy)
{
    Object *file = start_with_file();
    do_allocate(bench, file, (Range){200 * KIB, 100 * KIB});
    follower_copy(follower, false);
    ck_assert_uint_ge(space_taken(), 200 * KIB);
    do_resize(bench, file, file->attributes.size);
    do_resize(bench, file, 150 * KIB);
    follower_copy(follower, false);
    ck_assert_uint_lt(space_taken(), 150 * KIB);
}
END_TEST

static bool can_read(Store *store, const Object *file)
{
    g_autoptr(GError) error = NULL;
    Query query = {QUERY_READ, file->attributes.id, .limit = MIB};
    g_autoptr(GBytes) answer = store_query(store, &query, &error);
    if (!answer)
        ck_assert_int_eq(error->code, EIO);
    else
        ck_assert_mem_eq(bytes_of(answer).data, file->data->data, file->data->len);
    return answer != NULL;
}

START_TEST(bad_or_missing_file_is_never_served_and_is_mended)
{
    static const struct {
        const char *damage;
        uint64_t lost_bytes;
    } cases[] = {
        {"printf y | dd of=g bs=1 seek=70000 conv=notrunc status=none", PAGE_BYTES},
        {"printf y | dd of=g bs=1 seek=5 conv=notrunc status=none", 0},
        {"truncate -s 100K g", 8 * KIB},
        {"rm $object", 0},
        {"rm $object g d/f", 100 * KIB},
        {"rm g d/f; rm $object; mkdir $object", 100 * KIB},
    };
    Object *file = start_with_file();
    follower_crash(follower);
    g_autofree char *path = object_path_in(".", file->attributes.id);
    g_autofree char *command =
        g_strdup_printf("cd " FOLLOWER "; object=%s; %s", path, cases[_i].damage);
    run_shell(command);
    follower_start(follower, false);
    ck_assert(can_read(follower->store, file) == (cases[_i].lost_bytes == 0));
    expect_logged("the file of object");
    ck_assert_uint_eq(store_wanted_bytes(follower->store), cases[_i].lost_bytes);
    follower_check(follower);
    ck_assert_uint_le(follower->moved_bytes, cases[_i].lost_bytes + KIB);
}
END_TEST

START_TEST(rot_in_the_source_does_not_spread)
{
    bool is_overwritten_in_part = _i;
    Object *file = start_with_file();
    do_write_text(bench, file, 20 * KIB, "newer");
    do_write_text(bench, file, 40 * KIB, "elsewhere");
    bench_checkpoint(bench);
    flip_byte(BRICK "/g", 20 * KIB + 2);
    if (is_overwritten_in_part)
        do_write_text(bench, file, 21 * KIB, "beside it");
    follower_copy(follower, false);
    follower_sweep(follower);
    ck_assert_uint_eq(store_wanted_bytes(follower->store), PAGE_BYTES);
    ck_assert_uint_eq(store_wanted_bytes(bench->store), PAGE_BYTES);
    ck_assert(!can_read(follower->store, file) && !can_read(bench->store, file));

    g_autofree char *page = g_strnfill(PAGE_BYTES, 'p');
    do_write_text(bench, file, 20 * KIB, page);
    follower_check(follower);
}
END_TEST

static bool is_lost_in_use(void)
{
    g_autoptr(GError) error = NULL;
    ChangeCursor cursor = {.limit = MIB};
    g_autoptr(GBytes) page =
        store_list_changes(follower->store, &cursor, &(bool){0}, &(bool){0}, &error);
    EXPECT(page || error->code == EUCLEAN, "%s", error->message);
    return !page;
}

// A page that is never read does no harm, and then all must still be right.
START_TEST(damage_to_any_page_of_the_index_is_found_and_healed)
{
    start_with_file();
    struct stat index;
    ck_assert_int_eq(stat(FOLLOWERS_INDEX, &index), 0);
    unsigned losses = 0;
    for (off_t page = 0; page < index.st_size; page += PAGE_BYTES) {
        follower_crash(follower);
        flip_byte(FOLLOWERS_INDEX, page + (off_t)PAGE_BYTES - 20);
        DiskImage image = {0};
        MUST((follower->store = store_open(FOLLOWER, NULL, &image, &error)));
        g_autoptr(GError) error = NULL;
        store_checkpoint(follower->store, follower->position, (Position){0}, &error);
        EXPECT(!error || error->code == EUCLEAN, "%s", error->message);
        losses += is_lost_in_use();
        follower->moved_bytes = 0;
        follower_copy(follower, true);
        follower_check(follower);
        ck_assert_uint_lt(follower->moved_bytes, 2 * KIB);
    }
    ck_assert_uint_gt(losses, 8);
}
END_TEST

START_TEST(senseless_payload_does_no_harm)
{
    Object *file = start_with_file();
    move_on(60);
    do_write_text(bench, file, 0, "news");
    bench_apply(bench);
    ChangeCursor cursor = {.limit = MIB};
    g_autoptr(GBytes) page =
        store_list_changes(bench->store, &cursor, &(bool){0}, &(bool){0}, NULL);
    for (unsigned i = 0; i < 300; i++) {
        g_autoptr(GByteArray) bytes = g_bytes_unref_to_array(g_bytes_ref(page));
        bytes->data[below(bytes->len)] ^= 1U << below(8);
        g_autoptr(GBytes) bad = g_bytes_new(bytes->data, below(2) ? bytes->len : below(bytes->len));
        g_autoptr(GError) error = NULL;
        g_bytes_unref(store_read_wanted(follower->store, bad, &(Position){0}, NULL));
        store_fill_wanted(follower->store, bad, &(unsigned){0}, NULL);
        follower_begin_copy(follower, false, MIB);
        EXPECT(store_take_changes(follower->store, bad, &(uint64_t){0}, &error) ||
                   error->code == EBADMSG,
               "%s", error->message);
        ck_assert(store_abort_copy(follower->store, NULL));
    }
    follower_check(follower);
}
END_TEST

START_TEST(copied_brick_is_relinked)
{
    static const char *const copiers[] = {
        "cp -r old " FOLLOWER,
        "cp -a old " FOLLOWER "; rm -r " FOLLOWER "/.mwfs/objects",
        "cp -a old " FOLLOWER "; rm -r " FOLLOWER "/d; touch " FOLLOWER "/stray",
    };
    Object *file = start_with_file();
    follower_crash(follower);
    ck_assert_int_eq(rename(FOLLOWER, "old"), 0);
    run_shell(copiers[_i]);
    // The first start is cut short, and by the second the brick no longer knows that it is a copy.
    MUST((follower->store = store_open(FOLLOWER, NULL, &(DiskImage){.is_copy = true}, &error)));
    restart();
    do_write_text(bench, file, 0, "shows under both names");
    follower_check(follower);
    ck_assert_uint_eq(follower->moved_bytes, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lagging_store_ends_equal_to_its_source, 0, SEEDS);
    tcase_add_loop_test(tests, little_more_moves_than_differs, 0, 2);
    tcase_add_test(tests, reserved_space_follows_a_copy);
    tcase_add_loop_test(tests, bad_or_missing_file_is_never_served_and_is_mended, 0, 6);
    tcase_add_loop_test(tests, rot_in_the_source_does_not_spread, 0, 2);
    tcase_add_test(tests, damage_to_any_page_of_the_index_is_found_and_healed);
    tcase_add_test(tests, senseless_payload_does_no_harm);
    tcase_add_loop_test(tests, copied_brick_is_relinked, 0, 3);
}
