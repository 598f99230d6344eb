// Every change assigns bytes, so making the same changes again on a file that has had some of them
// gives the same file. That is all that a replay needs.
//
// Sums are taken from memory. A change to part of a page needs the rest of it, and takes that only
// if it has the old sum; otherwise the page is wanted. The exception is a replay, where the rest
// may be ahead of the index: such a page is summed from the file when the replay is over.
#include "brick/disk/contents.h"

#include "brick/disk/outline.h"
#include "brick/disk/removals.h"
#include "brick/disk/repair.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

// Writes this large start for the disk at once. Left to a checkpoint they would hold up commits.
#define EAGER_WRITE_BYTES (64 * KIB)

// A range that has a page with no sum, or is to be reserved. In a replay the disk may hold later
// files too, so space is reserved only at its end, and only for what is still allocated then.
typedef struct Postponed {
    ObjectId id;
    Range range;
} Postponed;

// `range` is about to become `data`, or with none, zeros.
typedef struct Edit {
    const File *file;
    Descriptor descriptor;
    Range range;
    const uint8_t *data;
} Edit;

Contents *contents_new(const char *brick_path, Chunks chunks, Objects *objects, Tree *tree)
{
    Contents *contents = g_new0(Contents, 1);
    contents->chunks = chunks;
    contents->brick_path = brick_path;
    contents->objects = objects;
    contents->tree = tree;
    contents->replaying = true;
    contents->postponed = g_array_new(FALSE, FALSE, sizeof(Postponed));
    return contents;
}

void contents_free(Contents *contents)
{
    if (contents)
        g_array_unref(contents->postponed);
    g_free(contents);
}

static void postpone(Contents *contents, ObjectId id, Range range)
{
    g_array_append_vals(contents->postponed, &(Postponed){id, range}, 1);
}

// Whether `contents->recent` has, or can be given, the page's bytes. `old` is where the file has
// them.
static bool recall(Contents *contents, Descriptor descriptor, Range old, uint64_t sum)
{
    if (sum == contents->recent.sum)
        return true;
    if (sum == SUM_UNKNOWN)
        return false;
    memset(contents->recent.bytes, 0, PAGE_BYTES);
    if (sum != SUM_OF_ZEROS)
        read_at(descriptor, contents->recent.bytes, old.length, old.offset);
    contents->recent.sum = page_sum((Bytes){contents->recent.bytes, PAGE_BYTES});
    return sum == contents->recent.sum;
}

static void lose_sum(Contents *contents, Chunk *chunk, unsigned page)
{
    if (!contents->replaying)
        repair_want(contents, chunk, page_bit(page));
    else if (chunk->sums[page] != SUM_UNKNOWN)
        postpone(contents, chunk->id, page_range(chunk->number, page));
    chunk->sums[page] = SUM_UNKNOWN;
}

static void edit_page(Contents *contents, const Edit *edit, Chunk *chunk, unsigned page)
{
    Range whole = page_range(chunk->number, page);
    Range old = file_part(edit->file, whole);
    Range part = range_overlap(edit->range, whole);
    const uint8_t *piece = edit->data ? edit->data + (part.offset - edit->range.offset) : NULL;
    bool leaves_nothing = range_overlap(old, part).length == old.length;
    uint64_t *sum = &chunk->sums[page];
    if (part.length == PAGE_BYTES) {
        *sum = piece ? page_sum((Bytes){piece, PAGE_BYTES}) : SUM_OF_ZEROS;
    } else if (recall(contents, edit->descriptor, old, leaves_nothing ? SUM_OF_ZEROS : *sum)) {
        uint8_t *place = contents->recent.bytes + part.offset % PAGE_BYTES;
        if (piece)
            memcpy(place, piece, part.length);
        else
            memset(place, 0, part.length);
        *sum = contents->recent.sum = page_sum((Bytes){contents->recent.bytes, PAGE_BYTES});
    } else {
        lose_sum(contents, chunk, page);
    }
    // A wanted page that turns out to be zeros must still be cleared.
    if (*sum == SUM_OF_ZEROS && !leaves_nothing && chunk->wanted & page_bit(page))
        *sum = SUM_UNKNOWN;
    if (leaves_nothing)
        chunk->wanted &= ~page_bit(page);
}

static bool write_chunk(Contents *contents, const Edit *edit, uint64_t number, GError **error)
{
    Chunk chunk = {.id = edit->file->id, .number = number};
    bool needs_old_row = range_overlap(edit->range, chunk_range(number)).length < CHUNK_BYTES ||
                         contents->chunks.wanted_bytes > 0;
    if (needs_old_row && !chunks_get(&contents->chunks, chunk.id, number, &chunk, error))
        return false;
    PageSet pages = chunk_pages(number, edit->range);
    FOR_EACH_PAGE (page, pages)
        edit_page(contents, edit, &chunk, page);
    chunk.pages |= pages;
    chunk.changed = contents->position;
    return chunks_put(&contents->chunks, &chunk, error);
}

static bool write_data(Contents *contents, const Edit *edit, const Record *write)
{
    if (record_is_early(write) &&
        claims_redeem(objects_claims(contents->objects), write->id, contents->position))
        return true;
    if (!write_at(edit->descriptor, write->data, edit->range.offset))
        return false;
    if (edit->range.length >= EAGER_WRITE_BYTES)
        start_write_back(edit->descriptor, edit->range);
    return true;
}

bool contents_write(Contents *contents, File *file, const Record *write, GError **error)
{
    uint64_t offset = write->write.offset;
    Bytes data = write->data;
    if (data.size == 0)
        return true;
    Edit edit = {file, repair_open(contents, file, error), {offset, data.size}, data.data};
    if (edit.descriptor < 0)
        return false;
    for (uint64_t number = offset / CHUNK_BYTES; number < chunks_end(edit.range); number++) {
        if (!write_chunk(contents, &edit, number, error))
            return false;
    }
    file->length = MAX(file->length, range_end(edit.range));
    return write_data(contents, &edit, write) || fail_file(error, "write to", file->id);
}

static bool set_length(Contents *contents, Descriptor descriptor, File *file, uint64_t length,
                       GError **error)
{
    file->length = length;
    return objects_set_length(contents->objects, file->id, descriptor, length) ||
           fail_file(error, "set the length of", file->id);
}

bool contents_grow(Contents *contents, File *file, uint64_t length, GError **error)
{
    g_assert(length >= file->length);
    if (length == file->length)
        return true;
    Descriptor descriptor = repair_open(contents, file, error);
    return descriptor >= 0 && set_length(contents, descriptor, file, length, error);
}

// For a chunk at either end of the range. Says whether it keeps some of its pages.
static bool free_part(Contents *contents, const Edit *edit, uint64_t number, bool *stays,
                      GError **error)
{
    Chunk chunk;
    if (!chunks_get(&contents->chunks, edit->file->id, number, &chunk, error))
        return false;
    Range whole_pages = range_between(round_up(edit->range.offset, PAGE_BYTES),
                                      round_down(range_end(edit->range), PAGE_BYTES));
    PageSet touched = chunk.pages & chunk_pages(number, edit->range);
    chunk.pages &= ~chunk_pages(number, whole_pages);
    *stays = chunk.pages != 0;
    if (!*stays || touched == 0)
        return true;
    FOR_EACH_PAGE (page, touched)
        edit_page(contents, edit, &chunk, page);
    chunk.changed = contents->position;
    return chunks_put(&contents->chunks, &chunk, error);
}

// Frees each page wholly within the range.
static bool free_pages(Contents *contents, const Edit *edit, GError **error)
{
    if (edit->range.length == 0)
        return true;
    uint64_t first = edit->range.offset / CHUNK_BYTES;
    uint64_t last = chunks_end(edit->range) - 1;
    bool first_stays;
    bool last_stays = false;
    if (!free_part(contents, edit, first, &first_stays, error) ||
        (last > first && !free_part(contents, edit, last, &last_stays, error)))
        return false;
    Removal removal = {REMOVAL_OF_CHUNKS, edit->file->id, first + first_stays,
                       last + 1 - last_stays, .position = contents->position};
    Database *index = contents->chunks.index;
    return chunks_remove(&contents->chunks, removal.id, removal.first, removal.beyond, END_OF_TIME,
                         error) &&
           (!database_has_changed_rows(index) || removals_add(index, &removal, error));
}

bool contents_truncate(Contents *contents, File *file, uint64_t offset, GError **error)
{
    Edit edit = {file, repair_open(contents, file, error),
                 .range = range_between(offset, MAX_FILE_BYTES)};
    return edit.descriptor >= 0 && free_pages(contents, &edit, error) &&
           (offset > file->length || set_length(contents, edit.descriptor, file, offset, error));
}

bool contents_punch(Contents *contents, const File *file, Range range, GError **error)
{
    Edit edit = {file, repair_open(contents, file, error), .range = range};
    return edit.descriptor >= 0 && free_pages(contents, &edit, error) &&
           (clear_range(edit.descriptor, range) || fail_file(error, "punch a hole in", file->id));
}

static bool allocate_chunk(Contents *contents, ObjectId id, uint64_t number, PageSet pages,
                           GError **error)
{
    Chunk chunk;
    if (!chunks_get(&contents->chunks, id, number, &chunk, error))
        return false;
    if ((pages & ~chunk.pages) == 0)
        return true;
    chunk.pages |= pages;
    chunk.changed = contents->position;
    return chunks_put(&contents->chunks, &chunk, error);
}

bool contents_allocate(Contents *contents, const File *file, Range range, GError **error)
{
    if (range.length == 0)
        return true;
    Descriptor descriptor = repair_open(contents, file, error);
    if (descriptor < 0)
        return false;
    if (range.length > disk_bytes(descriptor))
        return fail(error, ENOSPC, "it allocates more than the disk holds");
    if (contents->replaying)
        postpone(contents, file->id, range);
    else if (!reserve_range(descriptor, range))
        return fail_file(error, "allocate space for", file->id);
    for (uint64_t number = range.offset / CHUNK_BYTES; number < chunks_end(range); number++) {
        if (!allocate_chunk(contents, file->id, number, chunk_pages(number, range), error))
            return false;
    }
    return true;
}

static bool sum_from_file(Contents *contents, const File *file, uint64_t offset, GError **error)
{
    Chunk chunk;
    Descriptor descriptor = repair_open(contents, file, error);
    if (descriptor < 0 ||
        !chunks_get(&contents->chunks, file->id, offset / CHUNK_BYTES, &chunk, error))
        return false;
    unsigned page = offset / PAGE_BYTES % PAGES_PER_CHUNK;
    if (chunk.sums[page] != SUM_UNKNOWN || chunk.wanted & page_bit(page))
        return true;
    uint8_t bytes[PAGE_BYTES];
    Range part = file_part(file, page_range(chunk.number, page));
    if (read_at(descriptor, bytes, part.length, part.offset) == (ssize_t)part.length)
        chunk.sums[page] = page_sum((Bytes){bytes, part.length});
    else
        repair_want(contents, &chunk, page_bit(page));
    return chunks_put(&contents->chunks, &chunk, error);
}

static bool catch_up(Contents *contents, const Postponed *postponed, GError **error)
{
    Attributes attributes;
    if (!index_get_object(contents->chunks.index, postponed->id, &attributes, NULL, error))
        return false;
    File file = {attributes.id, attributes.size};
    return !file.id || (sum_from_file(contents, &file, postponed->range.offset, error) &&
                        repair_reserve(contents, &file, postponed->range, error) &&
                        repair_look(contents, file.id, error));
}

bool contents_settle(Contents *contents, GError **error)
{
    contents->replaying = false;
    for (unsigned i = 0; i < contents->postponed->len; i++) {
        if (!catch_up(contents, &g_array_index(contents->postponed, Postponed, i), error))
            return false;
    }
    g_array_set_size(contents->postponed, 0);
    return true;
}
