#include "brick/disk/entry.h"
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
#define SECOND_SEGMENT SEGMENTS "/0000000000000002"
#define THIRD_SEGMENT SEGMENTS "/0000000000000003"
// It retains 1 MiB, in segments of 128 KiB.
#define SMALL_DISK_BYTES (16 * MIB)

static Journal *journal;
static DiskImage image;
static Position checkpoint;
static uint64_t bytes_after;

static void reopen(void)
{
    journal_close(journal);
    if (image.blocks)
        g_array_unref(image.blocks);
    image = (DiskImage){.blocks = g_array_new(FALSE, FALSE, sizeof(JournalBlock))};
    MUST((journal = journal_open(BRICK, &image, &error)));
    image.checkpoint = checkpoint;
    journal_check_against_store(journal, &image);
}

static bool is_distrusted(void)
{
    return image.ledger.doubted && image.ledger.rebuild;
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

static void trim(Position position)
{
    checkpoint = position;
    MUST(journal_trim(journal, position, &error));
}

static BlockNumber found_committed(void)
{
    return image.ledger.streams[LEDGER_STREAMS - 1].committed;
}

static bool holds(Position position, size_t size)
{
    g_autoptr(Block) block = NULL;
    MUST(journal_load(journal, position, &block, &bytes_after, &error));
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
    ck_assert(found_committed() == 30 && !image.ledger.doubted);
    ck_assert_uint_eq(image.blocks->len, 30);
    for (BlockNumber number = 1; number <= 30; number++) {
        JournalBlock listed = g_array_index(image.blocks, JournalBlock, number - 1);
        ck_assert(listed.position.block == number && listed.ends_call == number % 2);
        ck_assert(holds(listed.position, 20 * KIB));
        ck_assert_uint_eq(bytes_after / (20 * KIB), 31 - number);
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

// Leaves the journal as it is while a sync has yet to return.
static void interrupt_sync(BlockNumber committed)
{
    fake_disk.fails_syncs = true;
    Ledger ledger = {.stream_count = LEDGER_STREAMS};
    ledger.streams[LEDGER_STREAMS - 1].committed = committed;
    ck_assert(!journal_sync(journal, &ledger, NULL));
    fake_disk.fails_syncs = false;
}

// Whichever byte is bad, all before its entry is there, and nothing after it.
START_TEST(reading_stops_where_the_tail_is_torn)
{
    bool cut = _i;
    start();
    sync_through(0);
    off_t first = size_of(FIRST_SEGMENT) - FRAME_BYTES;
    append((Position){1, 1}, 10);
    off_t after_one = size_of(FIRST_SEGMENT);
    append((Position){1, 2}, 10);
    off_t after_two = size_of(FIRST_SEGMENT);
    interrupt_sync(2);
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
        ck_assert(found_committed() == 0 && !image.ledger.doubted);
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
    interrupt_sync(6);
    flip_byte(FIRST_SEGMENT, end_of_block - 1);
    reopen();
    expect_logged("torn");
    append((Position){1, 7}, 10);
    reopen();
    ck_assert(found_committed() == 5 && !image.ledger.doubted);
    ck_assert(!holds((Position){1, 6}, 10) && holds((Position){1, 7}, 10));
}
END_TEST

START_TEST(no_synced_byte_is_lost_unnoticed)
{
    start();
    for (BlockNumber number = 1; number <= 2; number++) {
        append((Position){1, number}, 10);
        sync_through(number);
    }
    for (off_t bad = 0; bad < size_of(FIRST_SEGMENT); bad++) {
        flip_byte(FIRST_SEGMENT, bad);
        reopen();
        unsigned held = holds((Position){1, 1}, 10) + holds((Position){1, 2}, 10);
        EXPECT(is_distrusted() || (held == 2 && found_committed() == 2), "byte %jd", (intmax_t)bad);
        EXPECT(held + (found_committed() == 2) >= 2, "byte %jd took others", (intmax_t)bad);
        flip_byte(FIRST_SEGMENT, bad);
    }
}
END_TEST

static void fill_three_segments(void)
{
    start();
    for (BlockNumber number = 1; number <= 18; number++)
        append((Position){1, number}, 20 * KIB);
    sync_through(18);
    ck_assert_uint_eq(count_names(SEGMENTS), 3);
}

START_TEST(lost_blocks_matter_until_the_store_has_them)
{
    fill_three_segments();
    if (_i < 2)
        remove_path(_i == 0 ? FIRST_SEGMENT : SECOND_SEGMENT);
    else if (_i < 4)
        ck_assert_int_eq(truncate(SECOND_SEGMENT, _i == 2 ? 0 : 50 * KIB), 0);
    else
        flip_byte(SECOND_SEGMENT, 50 * KIB);
    checkpoint = (Position){1, 2};
    reopen();
    ck_assert(is_distrusted() && found_committed() == 18 && holds((Position){1, 18}, 20 * KIB));
    checkpoint = (Position){1, 14};
    reopen();
    ck_assert(!image.ledger.doubted && !image.ledger.rebuild);
}
END_TEST

START_TEST(lost_ledger_is_not_forgotten_in_a_second_crash)
{
    fill_three_segments();
    checkpoint = (Position){1, 18};
    if (_i < 2)
        remove_path(_i == 0 ? THIRD_SEGMENT : SEGMENTS);
    else
        put_file(THIRD_SEGMENT, _i == 2 ? "" : "other bytes");
    reopen();
    expect_logged("damaged or missing");
    ck_assert(is_distrusted());
    append((Position){1, 19}, 10);
    reopen();
    ck_assert(is_distrusted());
    sync_through(19);
    reopen();
    ck_assert(found_committed() == 19 && !image.ledger.doubted);
}
END_TEST

START_TEST(copy_is_told_from_the_original)
{
    static const char *const commands[] = {
        "mv brick old && cp -a old brick", "cp -a brick old && rm -r brick && cp -r old brick",
        "touch -d yesterday " FIRST_SEGMENT, // as `cp -a` over the brick leaves it
    };
    start();
    append((Position){1, 1}, 10);
    sync_through(1);
    ck_assert(rename(BRICK, "moved") == 0 && rename("moved", BRICK) == 0);
    reopen();
    ck_assert(!image.is_copy);
    run_shell(commands[_i]);
    reopen();
    reopen();
    ck_assert(image.is_copy && !image.ledger.rebuild && holds((Position){1, 1}, 10));
    append((Position){1, 2}, 10);
    reopen();
    ck_assert(!image.is_copy && image.ledger.doubted);
}
END_TEST

START_TEST(block_damaged_after_opening_is_an_error)
{
    start();
    append((Position){1, 1}, 100);
    flip_byte(FIRST_SEGMENT, size_of(FIRST_SEGMENT) - 1);
    Block *block;
    g_autoptr(GError) error = NULL;
    ck_assert(!journal_load(journal, (Position){1, 1}, &block, &bytes_after, &error));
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
    trim((Position){1, 50});
    ck_assert(!holds((Position){1, 40}, 20 * KIB));
    for (BlockNumber number = 51; number <= 200; number++)
        ck_assert(holds((Position){1, number}, 20 * KIB));

    trim((Position){2, 0});
    ck_assert_uint_le(measure_segments(false), SMALL_DISK_BYTES / 16);
    reopen();
    ck_assert(found_committed() == 99 && !image.ledger.doubted);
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
        trim((Position){stream, 1});
        if (crashing) {
            append((Position){stream, 2}, 10);
            g_autofree char *path = g_strdup_printf(SEGMENTS "/%016x", (unsigned)stream);
            flip_byte(path, size_of(path) - 1);
        }
        reopen();
        ck_assert(found_committed() == stream && !image.ledger.doubted);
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
    tcase_add_loop_test(tests, reading_stops_where_the_tail_is_torn, 0, 2);
    tcase_add_test(tests, torn_segment_is_never_appended_to);
    tcase_add_test(tests, no_synced_byte_is_lost_unnoticed);
    tcase_add_loop_test(tests, lost_blocks_matter_until_the_store_has_them, 0, 5);
    tcase_add_loop_test(tests, lost_ledger_is_not_forgotten_in_a_second_crash, 0, 4);
    tcase_add_loop_test(tests, copy_is_told_from_the_original, 0, 3);
    tcase_add_test(tests, block_damaged_after_opening_is_an_error);
    tcase_add_test(tests, failed_sync_is_reported);
    tcase_add_test(tests, trimming_keeps_the_needed_the_newest_and_the_ledger);
    tcase_add_loop_test(tests, many_starts_leave_few_files, 0, 2);
}
