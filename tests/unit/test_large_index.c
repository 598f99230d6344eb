// An index with many rows.
#include "brick/disk/chunks.h"
#include "brick/disk/index_file.h"
#include "brick/disk/list_changes.h"
#include "unit/disk/scratch.h"

#include <string.h>
#include <sys/stat.h>

#define FILE_ID 7
#define CHUNKS 40000

static Chunks chunks;

static void change_chunk(uint64_t number, Position position)
{
    Chunk chunk = {FILE_ID, number, position, .pages = ALL_PAGES};
    memset(chunk.sums, 2, sizeof chunk.sums);
    MUST(chunks_put(&chunks, &chunk, &error));
}

// Nothing is committed yet.
static void begin_with_large_file(void)
{
    scratch_enter_brick();
    MUST(chunks.index = index_open(BRICK, &(Position){0}, &error));
    Attributes file = {.id = FILE_ID, .mode = S_IFREG, .links = 1, .size = CHUNKS * CHUNK_BYTES};
    MUST(index_put_object(chunks.index, &file, (Position){2, 9}, &error));
    for (uint64_t number = 0; number < CHUNKS; number++)
        change_chunk(number, (Position){1, 1});
}

static void close_index(void)
{
    database_close(chunks.index);
}

static uint64_t bytes_read(void)
{
    g_autofree char *text = NULL;
    ck_assert(g_file_get_contents("/proc/self/io", &text, NULL, NULL));
    return g_ascii_strtoull(text + strlen("rchar:"), NULL, 10);
}

static GArray *list_changed_chunks(Position since, uint32_t limit)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    ChangeCursor cursor = {.since = since, .limit = limit};
    for (bool at_end = false; !at_end;) {
        g_autoptr(GBytes) page = NULL;
        MUST(page = list_changes(chunks.index, &cursor, &at_end, &(bool){0}, &error));
        Codec reader = codec_reader(bytes_of(page));
        for (Change change; change_next(&reader, &change);)
            if (change.kind == CHANGE_CHUNK)
                g_array_append_val(numbers, change.chunk.number);
    }
    return numbers;
}

START_TEST(the_changes_to_a_large_file_are_found_without_reading_all_its_rows)
{
    static const uint64_t changed[] = {0, 63, 64, 65, 127, 128, 20000, 20001, CHUNKS - 1};
    for (unsigned i = 0; i < G_N_ELEMENTS(changed); i++)
        change_chunk(changed[i], (Position){2, i + 1});
    // Neither of these may take back the stamp of a stretch.
    change_chunk(20002, (Position){1, 1});
    MUST(chunks_remove(&chunks, FILE_ID, 129, 20000, END_OF_TIME, &error));
    MUST(database_commit(chunks.index, &error));
    database_forget_pages(chunks.index);

    uint64_t before = bytes_read();
    g_autoptr(GArray) found = list_changed_chunks((Position){1, 1}, _i ? MIB : 1);
    ck_assert_uint_lt(bytes_read() - before, 256 * KIB);
    ck_assert_uint_eq(found->len, G_N_ELEMENTS(changed));
    ck_assert_mem_eq(found->data, changed, sizeof changed);

    uint64_t left;
    MUST(chunks_remove_all(&chunks, FILE_ID, &error));
    MUST(database_get_number(chunks.index, "SELECT count(*) FROM stretches", NULL, &left, &error));
    ck_assert_uint_eq(left, 0);
}
END_TEST

START_TEST(no_failed_sync_of_a_large_commit_is_made_again)
{
    fake_disk.sync_to_fail = _i;
    ck_assert(!database_commit(chunks.index, NULL));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, begin_with_large_file, close_index);
    tcase_add_loop_test(tests, the_changes_to_a_large_file_are_found_without_reading_all_its_rows,
                        0, 2);
    tcase_add_loop_test(tests, no_failed_sync_of_a_large_commit_is_made_again, 1, 4);
}
