#include "brick/disk/files.h"
#include "brick/disk/journal.h"
#include "unit/disk/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEGMENTS BRICK "/.mwfs/journal"
#define FIRST_SEGMENT SEGMENTS "/0000000000000001"
// It retains 1 MiB, in segments of 128 KiB.
#define SMALL_DISK_BYTES (16 * MIB)

static Journal *journal;
static DiskImage image;

static void reopen(void)
{
    journal_close(journal);
    if (image.blocks)
        g_array_unref(image.blocks);
    image = (DiskImage){.blocks = g_array_new(FALSE, FALSE, sizeof(JournalBlock))};
    MUST((journal = journal_open(BRICK, &image, &error)));
}

static void start(void)
{
    scratch_enter_brick();
    fake_disk.total_bytes = SMALL_DISK_BYTES;
    capture_log();
    reopen();
}

static Block *make_block(Position position, size_t size)
{
    g_autofree char *text = g_strnfill(size, (char)('a' + position.block % 26));
    Record record = {RECORD_WRITE, 2, {(uint8_t *)text, size}, .write = {.size = size}};
    Block *block = block_begin(position, (Position){0}, record_size(&record));
    block_add(block, &record);
    block_finish(block, position.block % 2);
    return block;
}

static void append(Position position, size_t size)
{
    g_autoptr(Block) block = make_block(position, size);
    MUST(journal_append(journal, block, &error));
}

static void sync_through(BlockNumber committed)
{
    Ledger ledger = {.starts = 7, .stream_count = LEDGER_STREAMS};
    ledger.streams[LEDGER_STREAMS - 1] = (StreamState){.id = 1, .committed = committed};
    MUST(journal_sync(journal, &ledger, &error));
}

static BlockNumber found_committed(void)
{
    return image.ledger.streams[LEDGER_STREAMS - 1].committed;
}

static bool holds(Position position, size_t size)
{
    g_autoptr(Block) block = NULL;
    MUST(journal_load(journal, position, &block, &error));
    g_autoptr(Block) expected = make_block(position, size);
    EXPECT(!block || (block->size == expected->size &&
                      memcmp(block->bytes, expected->bytes, block->size) == 0),
           "a block comes back changed");
    return block != NULL;
}

static off_t size_of(const char *path)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return status.st_size;
}

// With `power_cut`, each segment first loses what was not synced.
static uint64_t measure_segments(bool power_cut)
{
    glob_t found;
    ck_assert_int_eq(glob(SEGMENTS "/*", 0, NULL, &found), 0);
    uint64_t total = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        if (power_cut)
            ck_assert_int_eq(truncate(path, fake_disk_synced_size(path)), 0);
        total += (uint64_t)size_of(path);
    }
    globfree(&found);
    return total;
}

START_TEST(new_journal_is_empty)
{
    start();
    ck_assert(image.blocks->len == 0 && image.ledger.starts == 0);
    ck_assert(!holds((Position){1, 1}, 0));
}
END_TEST

START_TEST(what_is_synced_survives_a_power_cut)
{
    start();
    for (BlockNumber number = 1; number <= 30; number++)
        append((Position){1, number}, 20 * KIB);
    sync_through(30);
    append((Position){1, 31}, 10);
    ck_assert_uint_gt(count_names(SEGMENTS), 3);
    measure_segments(true);
    reopen();
    ck_assert_uint_eq(found_committed(), 30);
    ck_assert_uint_eq(image.blocks->len, 30);
    for (BlockNumber number = 1; number <= 30; number++) {
        JournalBlock listed = g_array_index(image.blocks, JournalBlock, number - 1);
        ck_assert(listed.position.block == number && listed.ends_call == number % 2);
        ck_assert(holds(listed.position, 20 * KIB));
    }
}
END_TEST

START_TEST(what_is_reported_has_been_made_durable)
{
    start();
    append((Position){1, 1}, 10);
    reopen();
    ck_assert_uint_eq(image.blocks->len, 1);
    measure_segments(true);
    reopen();
    ck_assert_uint_eq(image.blocks->len, 1);
}
END_TEST

START_TEST(blocks_of_any_size_are_found_in_any_order)
{
    enum {
        COUNT = 1009,
        STRIDE = 37,
        LARGE = 501
    };
    start();
    for (unsigned i = 0; i < COUNT; i++) {
        BlockNumber half = i * STRIDE % COUNT + 1;
        append((Position){1 + half % 2, 2 * half}, half == LARGE ? MAX_BLOCK_BYTES : half % 50);
        if (i % 100 == 0)
            sync_through(i);
    }
    for (unsigned round = 0; round < 2; round++, reopen()) {
        for (BlockNumber half = 1; half <= COUNT; half++) {
            size_t size = half == LARGE ? MAX_BLOCK_BYTES : half % 50;
            EXPECT(holds((Position){1 + half % 2, 2 * half}, size), "a block is missing");
            EXPECT(half % 10 || !holds((Position){2, 2 * half}, 0), "a block is made up");
        }
    }
}
END_TEST

// Whichever byte is bad, all before its entry is there, and nothing after it.
START_TEST(reading_stops_at_the_first_bad_entry)
{
    bool cut = _i;
    start();
    off_t first = size_of(FIRST_SEGMENT);
    append((Position){1, 1}, 10);
    off_t after_one = size_of(FIRST_SEGMENT);
    sync_through(1);
    off_t after_ledger = size_of(FIRST_SEGMENT);
    append((Position){1, 2}, 10);
    off_t after_two = size_of(FIRST_SEGMENT);
    sync_through(2);
    g_autofree char *whole = NULL;
    size_t size;
    MUST(g_file_get_contents(FIRST_SEGMENT, &whole, &size, &error));
    g_auto(Descriptor) file = open(FIRST_SEGMENT, O_WRONLY);

    for (off_t bad = first; bad < (off_t)size; bad++) {
        ck_assert(write_at(file, (Bytes){(uint8_t *)whole, size}, 0));
        if (cut)
            ck_assert_int_eq(ftruncate(file, bad), 0);
        else
            flip_byte(FIRST_SEGMENT, bad);
        reopen();
        ck_assert_uint_eq(image.blocks->len, (bad >= after_one) + (bad >= after_two));
        ck_assert_uint_eq(found_committed(), bad >= after_ledger);
    }
}
END_TEST

// Writing over the bad block would bring back the ledger behind it.
START_TEST(torn_segment_is_never_appended_to)
{
    start();
    sync_through(5);
    append((Position){1, 6}, 10);
    off_t end_of_block = size_of(FIRST_SEGMENT);
    sync_through(6);
    flip_byte(FIRST_SEGMENT, end_of_block - 1);
    reopen();
    ck_assert_ptr_nonnull(strstr(capture_log()->str, "torn"));
    append((Position){1, 7}, 10);
    reopen();
    ck_assert_uint_eq(found_committed(), 5);
    ck_assert(!holds((Position){1, 6}, 10) && holds((Position){1, 7}, 10));
}
END_TEST

START_TEST(journal_without_a_sure_ledger_is_refused)
{
    start();
    sync_through(1);
    if (_i == 0)
        flip_byte(FIRST_SEGMENT, 32);
    else if (_i == 1)
        ck_assert_int_eq(rename(FIRST_SEGMENT, SEGMENTS "/0000000000000002"), 0);
    else
        remove_path(_i == 2 ? FIRST_SEGMENT : SEGMENTS);
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(journal_open(BRICK, &image, &error));
    ck_assert_ptr_nonnull(strstr(error->message, "journal"));
}
END_TEST

START_TEST(block_damaged_after_opening_is_an_error)
{
    start();
    append((Position){1, 1}, 100);
    flip_byte(FIRST_SEGMENT, size_of(FIRST_SEGMENT) - 1);
    Block *block;
    g_autoptr(GError) error = NULL;
    ck_assert(!journal_load(journal, (Position){1, 1}, &block, &error));
    ck_assert_int_eq(error->code, EUCLEAN);
}
END_TEST

START_TEST(failed_sync_is_reported)
{
    start();
    fake_disk.fails_syncs = true;
    g_autoptr(GError) error = NULL;
    ck_assert(!journal_sync(journal, &(Ledger){0}, &error));
    ck_assert_int_eq(error->code, EIO);
}
END_TEST

START_TEST(trimming_keeps_the_needed_the_newest_and_the_ledger)
{
    start();
    sync_through(99);
    for (BlockNumber number = 1; number <= 200; number++)
        append((Position){1, number}, 20 * KIB);
    MUST(journal_trim(journal, (Position){1, 50}, (Position){1, 50}, &error));
    ck_assert(!holds((Position){1, 40}, 20 * KIB));
    for (BlockNumber number = 51; number <= 200; number++)
        ck_assert(holds((Position){1, number}, 20 * KIB));

    MUST(journal_trim(journal, (Position){2, 0}, (Position){2, 0}, &error));
    ck_assert_uint_le(measure_segments(false), SMALL_DISK_BYTES / 16);
    reopen();
    ck_assert_uint_eq(found_committed(), 99);
    for (BlockNumber number = 160; number <= 200; number++)
        ck_assert(holds((Position){1, number}, 20 * KIB));
}
END_TEST

START_TEST(many_starts_leave_few_files)
{
    bool crashing = _i;
    start();
    unsigned descriptors = count_names("/proc/self/fd");
    for (StreamId stream = 1; stream <= 100; stream++) {
        append((Position){stream, 1}, 10);
        sync_through(stream);
        MUST(journal_trim(journal, (Position){stream, 1}, (Position){stream, 1}, &error));
        if (crashing) {
            append((Position){stream, 2}, 10);
            g_autofree char *path = g_strdup_printf(SEGMENTS "/%016x", (unsigned)stream);
            flip_byte(path, size_of(path) - 1);
        }
        reopen();
        ck_assert_uint_eq(found_committed(), stream);
    }
    ck_assert_uint_le(count_names(SEGMENTS), crashing ? 32 : 1);
    ck_assert_uint_eq(count_names("/proc/self/fd"), descriptors);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, new_journal_is_empty);
    tcase_add_test(tests, what_is_synced_survives_a_power_cut);
    tcase_add_test(tests, what_is_reported_has_been_made_durable);
    tcase_add_test(tests, blocks_of_any_size_are_found_in_any_order);
    tcase_add_loop_test(tests, reading_stops_at_the_first_bad_entry, 0, 2);
    tcase_add_test(tests, torn_segment_is_never_appended_to);
    tcase_add_loop_test(tests, journal_without_a_sure_ledger_is_refused, 0, 4);
    tcase_add_test(tests, block_damaged_after_opening_is_an_error);
    tcase_add_test(tests, failed_sync_is_reported);
    tcase_add_test(tests, trimming_keeps_the_needed_the_newest_and_the_ledger);
    tcase_add_loop_test(tests, many_starts_leave_few_files, 0, 2);
}
