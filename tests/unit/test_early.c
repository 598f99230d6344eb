// The journal and the store together, where a block's data goes straight to its object.

#include "brick/disk/descriptor_cache.h"
#include "brick/disk/journal.h"
#include "unit/disk/bench.h"

#include <string.h>
#include <unistd.h>

#define PIECE_BYTES (100 * KIB + 7)
#define BULK 2
#define UNBORN 3
#define START_OFFSET MIB

static Journal *journal;
static Store *store;
static DiskImage image;
static BlockNumber last;
static uint64_t size;

static void close_brick(void)
{
    g_clear_pointer(&store, store_close);
    g_clear_pointer(&journal, journal_close);
    g_clear_pointer(&image.blocks, g_array_unref);
}

static void reopen(void)
{
    close_brick();
    image = (DiskImage){.blocks = g_array_new(FALSE, FALSE, sizeof(JournalBlock))};
    MUST((journal = journal_open(BRICK, &image, &error)));
    MUST((store = store_open(BRICK, journal_claims(journal), &image, &error)));
    journal_check_against_store(journal, &image);
}

static void append(Record record)
{
    g_autoptr(Block) block =
        block_begin((Position){1, ++last}, (Position){0}, record_size(&record));
    block_add(block, &record);
    block_finish(block, true);
    MUST(journal_append(journal, block, &error));
}

static void append_attributes(ObjectId id, uint32_t mode)
{
    append((Record){RECORD_ATTRIBUTES, id,
                    .attributes = {.id = id, .parent = ROOT_ID, .mode = mode, .links = 1}});
}

static void append_write(ObjectId id, uint64_t offset, char letter)
{
    g_autofree char *text = g_strnfill(PIECE_BYTES, letter);
    bool fresh = offset >= size;
    size = MAX(size, offset + PIECE_BYTES);
    append((Record){RECORD_WRITE,
                    id,
                    {(uint8_t *)text, PIECE_BYTES},
                    .write = {.offset = offset, .size = size, .fresh = fresh}});
}

static void commit(void)
{
    Ledger ledger = {.stream_count = 1, .streams = {{.id = 1, .committed = last}}};
    MUST(journal_sync(journal, &ledger, &error));
}

static void apply(BlockNumber after, BlockNumber through)
{
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func((GDestroyNotify)block_unref);
    while (after++ < through) {
        Block *block;
        MUST(journal_load(journal, (Position){1, after}, &block, &(uint64_t){0}, &error));
        ck_assert_ptr_nonnull(block);
        g_ptr_array_add(blocks, block);
    }
    MUST(store_apply(store, blocks, &error));
}

static void checkpoint_at(BlockNumber number)
{
    MUST(store_checkpoint(store, (Position){1, number}, (Position){0}, &error));
}

static void recover(void)
{
    reopen();
    ck_assert(!image.ledger.doubted);
    apply(image.checkpoint.block, last);
    checkpoint_at(last);
}

static void assert_pieces(const char *letters)
{
    for (size_t i = 0; letters[i]; i++) {
        Query query = {QUERY_READ, BULK, START_OFFSET + i * PIECE_BYTES, .limit = PIECE_BYTES};
        g_autoptr(GBytes) answer = NULL;
        MUST((answer = store_query(store, &query, &error)));
        g_autofree char *expected = g_strnfill(PIECE_BYTES, letters[i]);
        ck_assert_uint_eq(g_bytes_get_size(answer), PIECE_BYTES);
        ck_assert_mem_eq(g_bytes_get_data(answer, NULL), expected, PIECE_BYTES);
    }
    g_autofree char *path = object_path(BULK);
    struct stat found;
    ck_assert_int_eq(stat(path, &found), 0);
    ck_assert_uint_eq(found.st_size, START_OFFSET + strlen(letters) * PIECE_BYTES);
}

static void lose_last_piece(void)
{
    g_autofree char *path = object_path(BULK);
    ck_assert_int_eq(truncate(path, (off_t)(size - 1)), 0);
}

// Blocks 3 and 4 are the pieces a and b. Nothing is applied or synced.
static void start(void)
{
    scratch_enter_brick();
    capture_log();
    reopen();
    append_attributes(ROOT_ID, S_IFDIR | 0755);
    append_attributes(BULK, S_IFREG | 0644);
    append_write(BULK, START_OFFSET, 'a');
    append_write(BULK, size, 'b');
}

START_TEST(the_journal_keeps_no_copy_and_a_commit_syncs_the_object)
{
    commit();
    ck_assert_uint_lt(journal_reserved_bytes(journal), 2 * KIB);
    g_autofree char *path = object_path(BULK);
    ck_assert_uint_eq(fake_disk_synced_size(path), size);
    recover();
    assert_pieces("ab");
    ck_assert_uint_eq(count_names(BRICK "/.mwfs/claims"), 0);
}
END_TEST

START_TEST(a_checkpoint_leaves_later_data_alone)
{
    commit();
    apply(0, 3);
    checkpoint_at(3);
    reopen();
    checkpoint_at(3);
    recover();
    assert_pieces("ab");
}
END_TEST

START_TEST(data_that_was_never_synced_may_be_missing)
{
    lose_last_piece();
    reopen();
    ck_assert(!image.ledger.doubted);
    ck_assert_uint_eq(image.blocks->len, 3);
    commit();
    reopen();
    ck_assert(!image.ledger.doubted);
}
END_TEST

// The second commit is what promises the data that the first process left.
START_TEST(data_that_was_synced_and_is_missing_is_damage)
{
    if (_i == 1)
        reopen();
    commit();
    lose_last_piece();
    reopen();
    ck_assert(image.ledger.doubted && image.ledger.rebuild);
}
END_TEST

START_TEST(a_crash_after_an_overwrite_can_be_replayed)
{
    append_write(BULK, START_OFFSET, 'c');
    commit();
    apply(0, last);
    recover();
    assert_pieces("cb");
}
END_TEST

START_TEST(what_lies_past_the_end_of_the_stream_goes)
{
    append_attributes(UNBORN, S_IFREG | 0644);
    append_write(UNBORN, size, 'c');
    commit();
    if (_i == 1)
        reopen();
    apply(0, 3);
    store_end_stream(store, 1);
    checkpoint_at(3);
    assert_pieces("a");
    g_autofree char *path = object_path(UNBORN);
    ck_assert(!exists(path));
    ck_assert_uint_eq(count_names(BRICK "/.mwfs/claims"), 0);
}
END_TEST

START_TEST(a_late_copy_of_a_block_does_not_undo_an_overwrite)
{
    append_write(BULK, START_OFFSET, 'c');
    commit();
    apply(0, last);
    last = 2;
    size = 0;
    append_write(BULK, START_OFFSET, 'a');
    assert_pieces("cb");
}
END_TEST

START_TEST(with_too_many_claims_the_journal_keeps_whole_blocks)
{
    uint64_t bulk_size = size;
    for (ObjectId id = UNBORN; id < UNBORN + MAX_CLAIMS; id++) {
        append_attributes(id, S_IFREG | 0644);
        size = 0;
        append_write(id, START_OFFSET, 'x');
        commit();
    }
    size = bulk_size;
    append_write(BULK, size, 'c');
    commit();
    ck_assert_uint_eq(count_names(BRICK "/.mwfs/claims"), MAX_CLAIMS);
    ck_assert_uint_eq(journal_reserved_bytes(journal) / PIECE_BYTES, 1);
    recover();
    assert_pieces("abc");

    append_write(UNBORN + MAX_CLAIMS - 1, size, 'y');
    ck_assert_uint_eq(count_names(BRICK "/.mwfs/claims"), 1);
}
END_TEST

START_TEST(many_growing_files_cost_a_commit_few_syncs)
{
    commit();
    const unsigned never = 1000;
    fake_disk.sync_to_fail = never;
    for (unsigned round = 0; round < 6; round++) {
        for (ObjectId id = UNBORN; id < UNBORN + 2 * CACHED_DESCRIPTORS; id++) {
            size = 0;
            append_write(id, START_OFFSET + round * PIECE_BYTES, 'x');
        }
        if (round == 0)
            fake_disk.sync_to_fail = never; // past the making of the claims
    }
    commit();
    ck_assert_uint_le(never - fake_disk.sync_to_fail, 2 * CACHED_DESCRIPTORS);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, close_brick);
    tcase_add_test(tests, the_journal_keeps_no_copy_and_a_commit_syncs_the_object);
    tcase_add_test(tests, a_checkpoint_leaves_later_data_alone);
    tcase_add_test(tests, data_that_was_never_synced_may_be_missing);
    tcase_add_loop_test(tests, data_that_was_synced_and_is_missing_is_damage, 0, 2);
    tcase_add_test(tests, a_crash_after_an_overwrite_can_be_replayed);
    tcase_add_loop_test(tests, what_lies_past_the_end_of_the_stream_goes, 0, 2);
    tcase_add_test(tests, a_late_copy_of_a_block_does_not_undo_an_overwrite);
    tcase_add_test(tests, with_too_many_claims_the_journal_keeps_whole_blocks);
    tcase_add_test(tests, many_growing_files_cost_a_commit_few_syncs);
}
