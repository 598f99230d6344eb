#include "unit/disk/follower.h"

#include "brick/disk/change.h"

#include <inttypes.h>

Follower *follower_open(Bench *source)
{
    Identity identity = sample_identity();
    ck_assert_int_eq(mkdir(FOLLOWER, 0700), 0);
    MUST(directory_format(FOLLOWER, &identity, &error));
    Follower *follower = g_new0(Follower, 1);
    follower->source = source;
    follower_start(follower, false);
    return follower;
}

void follower_close(Follower *follower)
{
    store_close(follower->store);
    g_free(follower);
}

void follower_apply(Follower *follower, Position position)
{
    const GPtrArray *history = follower->source->history;
    g_autoptr(GPtrArray) blocks = g_ptr_array_new();
    bool in_call = false;
    for (unsigned i = 0; i < history->len; i++) {
        Block *block = history->pdata[i];
        if (position_within(block->position, follower->position) ||
            !(in_call || position_within(block->position, position)))
            continue;
        g_ptr_array_add(blocks, block);
        follower->position = block->position;
        in_call = !block->ends_call;
    }
    MUST(store_apply(follower->store, blocks, &error));
}

void follower_checkpoint(Follower *follower)
{
    MUST(store_checkpoint(follower->store, follower->position, (Position){0}, &error));
    follower->checkpoint = follower->position;
}

void follower_crash(Follower *follower)
{
    store_close(g_steal_pointer(&follower->store));
}

bool follower_start(Follower *follower, bool is_copy)
{
    DiskImage image = {.is_copy = is_copy};
    MUST((follower->store = store_open(FOLLOWER, NULL, &image, &error)));
    if (image.store_is_lost)
        return false;
    EXPECT(position_equal(image.checkpoint, follower->checkpoint), "the checkpoint has moved");
    Position reached = follower->position;
    follower->position = follower->checkpoint;
    follower_apply(follower, reached);
    follower_checkpoint(follower);
    return true;
}

void follower_begin_copy(Follower *follower, bool afresh, uint32_t limit)
{
    if (!afresh)
        follower_checkpoint(follower);
    follower->cursor =
        (ChangeCursor){.since = afresh ? (Position){0} : follower->position, .limit = limit};
    follower->in_pass = false;
    MUST(store_begin_copy(follower->store, afresh, &follower->cursor.highest, &error));
}

bool follower_take_page(Follower *follower)
{
    Bench *source = follower->source;
    ChangeCursor *cursor = &follower->cursor;
    bench_apply(source);
    bool at_end;
    bool too_old;
    g_autoptr(GBytes) page = NULL;
    MUST((page = store_list_changes(source->store, cursor, &at_end, &too_old, &error)) || too_old);
    if (too_old) {
        follower_begin_copy(follower, true, cursor->limit);
        return false;
    }
    follower->moved_bytes += g_bytes_get_size(page);
    follower->reached = source->position;
    if (!follower->in_pass)
        follower->pass_began = follower->reached;
    follower->in_pass = !at_end;
    if (at_end)
        *cursor = (ChangeCursor){.since = follower->pass_began, .limit = 2 * cursor->limit};
    MUST(store_take_changes(follower->store, page, &cursor->highest, &error));
    return at_end && position_equal(follower->pass_began, follower->reached);
}

void follower_adopt(Follower *follower)
{
    follower->position = follower->checkpoint = follower->reached;
    MUST(store_adopt_copy(follower->store, follower->reached, &error));
}

void follower_copy(Follower *follower, bool afresh)
{
    follower_begin_copy(follower, afresh, 4 * KIB);
    while (!follower_take_page(follower))
        continue;
    follower_adopt(follower);
}

GBytes *follower_ask(Follower *follower, ChunkCursor *cursor, bool *at_end, Position *newest)
{
    g_autoptr(GBytes) request = NULL;
    MUST(store_list_wanted(follower->store, cursor, &request, at_end, &error));
    if (!request)
        return NULL;
    GBytes *reply;
    bench_apply(follower->source);
    MUST((reply = store_read_wanted(follower->source->store, request, newest, &error)));
    follower->moved_bytes += g_bytes_get_size(reply);
    return reply;
}

void follower_fill(Follower *follower, GBytes *reply)
{
    MUST(store_fill_wanted(follower->store, reply, &(unsigned){0}, &error));
}

void follower_sweep(Follower *follower)
{
    ChunkCursor cursor = {0};
    for (bool at_end = false; !at_end;) {
        g_autoptr(GBytes) reply = follower_ask(follower, &cursor, &at_end, &(Position){0});
        if (reply)
            follower_fill(follower, reply);
    }
}

// Every row, with its stamp and its sums.
static GBytes *whole_index(Store *store)
{
    ChangeCursor cursor = {.limit = MAX_CHANGES_PAGE_BYTES};
    bool at_end;
    GBytes *page;
    MUST((page = store_list_changes(store, &cursor, &at_end, &(bool){0}, &error)));
    ck_assert(at_end);
    return page;
}

static void compare_indexes(Store *source, Store *copy)
{
    g_autoptr(GBytes) expected_rows = whole_index(source);
    g_autoptr(GBytes) found_rows = whole_index(copy);
    Codec expected = codec_reader(bytes_of(expected_rows));
    Codec found = codec_reader(bytes_of(found_rows));
    Change row;
    Change other = {0};
    for (size_t at = 0; change_next(&expected, &row); at = expected.at) {
        EXPECT(change_next(&found, &other) && found.at == expected.at &&
                   memcmp(found.bytes + at, expected.bytes + at, found.at - at) == 0,
               "a row of kind %d of %" PRIx64 " is copied as one of kind %d of %" PRIx64, row.kind,
               row.id, other.kind, other.id);
    }
    EXPECT(!codec_has_more(&found), "the copy has more rows");
}

void follower_check(Follower *follower)
{
    Bench *source = follower->source;
    bench_apply(source);
    follower_apply(follower, source->position);
    follower_sweep(follower);
    uint64_t wanted = store_wanted_bytes(follower->store);
    EXPECT(wanted == 0, "%" PRIu64 " bytes are still wanted", wanted);
    follower_checkpoint(follower);
    compare_indexes(source->store, follower->store);
    bench_compare(source, FOLLOWER, follower->store);
}
