// Every change assigns bytes, so making the same changes again on a file that has had some of them
// gives the same file. That is all that a replay needs.
//
// A chunk is summed from memory when all its data is at hand: it was empty, the write covers it, or
// it is the chunk that the last write ended in. Any other is summed from the file, once, at the
// checkpoint.
#include "brick/disk/contents.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct Reservation {
    ObjectId id;
    Range range;
} Reservation;

struct Contents {
    Database *index;
    Objects *objects;
    // In a replay the disk may hold later files too, so space is reserved only at its end, and only
    // for what is still allocated then. NULL afterwards.
    GArray *reservations;
    struct {
        ObjectId id; // 0 for none
        uint64_t number;
        size_t size; // the rest of the chunk is zeros
        uint8_t bytes[CHUNK_BYTES];
    } recent;
};

Contents *contents_new(Database *index, Objects *objects)
{
    Contents *contents = g_new0(Contents, 1);
    contents->index = index;
    contents->objects = objects;
    contents->reservations = g_array_new(FALSE, FALSE, sizeof(Reservation));
    return contents;
}

void contents_free(Contents *contents)
{
    if (contents && contents->reservations)
        g_array_unref(contents->reservations);
    g_free(contents);
}

static bool fail_file(GError **error, const char *action, ObjectId id)
{
    if (errno == ENOENT)
        return fail(error, EIO, "the file of object %016" PRIx64 " is missing", id);
    return fail_errno(error, "cannot %s object %016" PRIx64, action, id);
}

static bool is_recent(const Contents *contents, const Chunk *chunk)
{
    return contents->recent.id == chunk->id && contents->recent.number == chunk->number;
}

static Bytes patch_recent(Contents *contents, size_t at, Bytes piece)
{
    if (at > contents->recent.size)
        memset(contents->recent.bytes + contents->recent.size, 0, at - contents->recent.size);
    memcpy(contents->recent.bytes + at, piece.data, piece.size);
    contents->recent.size = MAX(contents->recent.size, at + piece.size);
    return (Bytes){contents->recent.bytes, contents->recent.size};
}

// `piece` is now at byte `at` of the chunk, of which `old_size` bytes were within the file.
static void sum_from_memory(Contents *contents, Chunk *chunk, size_t old_size, size_t at,
                            Bytes piece)
{
    if (piece.size == CHUNK_BYTES && !is_recent(contents, chunk)) {
        chunk->summed = true;
        chunk->sum = chunk_sum(piece);
        return;
    }
    if (old_size == 0 || (at == 0 && piece.size >= old_size)) {
        contents->recent.id = chunk->id;
        contents->recent.number = chunk->number;
        contents->recent.size = 0;
    }
    chunk->summed = is_recent(contents, chunk);
    if (chunk->summed)
        chunk->sum = chunk_sum(patch_recent(contents, at, piece));
}

bool contents_write(Contents *contents, File *file, uint64_t offset, Bytes data, GError **error)
{
    if (data.size == 0)
        return true;
    Descriptor descriptor = objects_file(contents->objects, file->id);
    if (descriptor < 0 || !write_at(descriptor, data, offset))
        return fail_file(error, "write to", file->id);
    Range range = {offset, data.size};
    for (uint64_t number = offset / CHUNK_BYTES; number < chunks_end(range); number++) {
        Range part = range_overlap(range, chunk_range(number));
        Range old = range_overlap((Range){0, file->length}, chunk_range(number));
        Chunk chunk = {.id = file->id, .number = number, .pages = chunk_pages(number, part)};
        sum_from_memory(contents, &chunk, old.length, part.offset % CHUNK_BYTES,
                        (Bytes){data.data + (part.offset - offset), part.length});
        if (!chunks_put(contents->index, &chunk, error))
            return false;
    }
    file->length = MAX(file->length, range_end(range));
    return true;
}

static bool set_length(Contents *contents, File *file, uint64_t length, GError **error)
{
    Descriptor descriptor = objects_file(contents->objects, file->id);
    if (descriptor < 0 || TEMP_FAILURE_RETRY(ftruncate(descriptor, (off_t)length)) != 0)
        return fail_file(error, "set the length of", file->id);
    file->length = length;
    return true;
}

bool contents_grow(Contents *contents, File *file, uint64_t length, GError **error)
{
    g_assert(length >= file->length);
    return length == file->length || set_length(contents, file, length, error);
}

static bool free_pages(Contents *contents, ObjectId id, Range range, GError **error)
{
    if (contents->recent.id == id)
        contents->recent.id = 0;
    return chunks_free(contents->index, id, range, error);
}

bool contents_truncate(Contents *contents, File *file, uint64_t offset, GError **error)
{
    return (offset > file->length || set_length(contents, file, offset, error)) &&
           free_pages(contents, file->id, range_between(offset, MAX_FILE_BYTES), error);
}

typedef bool RunAction(Contents *contents, ObjectId id, Range run, GError **error);

// Acts on each part of `range` that is allocated.
static bool for_each_run(Contents *contents, ObjectId id, Range range, RunAction *action,
                         GError **error)
{
    while (range.length > 0) {
        Range run;
        if (!chunks_first_run(contents->index, id, range, &run, error))
            return false;
        if (run.length == 0)
            break;
        if (!action(contents, id, range_overlap(run, range), error))
            return false;
        range = range_between(range_end(run), range_end(range));
    }
    return true;
}

static bool write_zeros(Contents *contents, ObjectId id, Range run, GError **error)
{
    g_autofree uint8_t *zeros = g_malloc0(CHUNK_BYTES);
    Descriptor descriptor = objects_file(contents->objects, id);
    for (uint64_t at = run.offset; at < range_end(run); at += CHUNK_BYTES) {
        Bytes piece = {zeros, MIN(CHUNK_BYTES, range_end(run) - at)};
        if (descriptor < 0 || !write_at(descriptor, piece, at))
            return fail_file(error, "write to", id);
    }
    return true;
}

static bool change_space(Contents *contents, ObjectId id, int mode, Range range)
{
    Descriptor descriptor = objects_file(contents->objects, id);
    return descriptor >= 0 &&
           TEMP_FAILURE_RETRY(fallocate(descriptor, mode | FALLOC_FL_KEEP_SIZE, (off_t)range.offset,
                                        (off_t)range.length)) == 0;
}

static bool punch_file(Contents *contents, const File *file, Range range, GError **error)
{
    if (change_space(contents, file->id, FALLOC_FL_PUNCH_HOLE, range))
        return true;
    // EFBIG: the range reaches past the largest file that this filesystem has.
    if (errno != EOPNOTSUPP && errno != ENOSYS && errno != EFBIG)
        return fail_file(error, "punch a hole in", file->id);
    return for_each_run(contents, file->id, range_overlap(range, (Range){0, file->length}),
                        write_zeros, error);
}

bool contents_punch(Contents *contents, const File *file, Range range, GError **error)
{
    return range.length == 0 || (punch_file(contents, file, range, error) &&
                                 free_pages(contents, file->id, range, error));
}

static bool reserve(Contents *contents, ObjectId id, Range range, GError **error)
{
    return change_space(contents, id, 0, range) || errno == EOPNOTSUPP || errno == ENOSYS ||
           fail_file(error, "allocate space for", id);
}

bool contents_allocate(Contents *contents, const File *file, Range range, GError **error)
{
    if (range.length == 0)
        return true;
    Descriptor descriptor = objects_file(contents->objects, file->id);
    if (descriptor < 0)
        return fail_file(error, "allocate space for", file->id);
    if (range.length > disk_bytes(descriptor))
        return fail(error, ENOSPC, "it allocates more than the disk holds");
    if (contents->reservations)
        g_array_append_vals(contents->reservations, &(Reservation){file->id, range}, 1);
    else if (!reserve(contents, file->id, range, error))
        return false;
    return chunks_allocate(contents->index, file->id, range, error);
}

static bool make_reservations(Contents *contents, GError **error)
{
    g_autoptr(GArray) reservations = g_steal_pointer(&contents->reservations);
    for (unsigned i = 0; reservations && i < reservations->len; i++) {
        const Reservation *wanted = &g_array_index(reservations, Reservation, i);
        Descriptor descriptor = objects_file(contents->objects, wanted->id);
        struct stat before;
        if (descriptor < 0 || fstat(descriptor, &before) != 0)
            return fail_file(error, "allocate space for", wanted->id);
        if (!for_each_run(contents, wanted->id, wanted->range, reserve, error))
            return false;
        // fallocate counts as a modification, and the file has been given its times already.
        futimens(descriptor, (struct timespec[]){before.st_atim, before.st_mtim});
    }
    return true;
}

static bool sum_from_file(Contents *contents, Chunk *chunk, uint8_t *buffer, GError **error)
{
    size_t wanted = g_bit_storage(chunk->pages) * PAGE_BYTES;
    Descriptor descriptor = objects_file(contents->objects, chunk->id);
    ssize_t size =
        descriptor < 0 ? -1 : read_at(descriptor, buffer, wanted, chunk->number * CHUNK_BYTES);
    if (size < 0)
        return fail_file(error, "read", chunk->id);
    chunk->summed = true;
    chunk->sum = chunk_sum((Bytes){buffer, (size_t)size});
    return chunks_put(contents->index, chunk, error);
}

bool contents_settle(Contents *contents, GError **error)
{
    if (!make_reservations(contents, error))
        return false;
    g_autofree uint8_t *buffer = g_malloc(CHUNK_BYTES);
    for (Chunk chunk; chunks_first_unsummed(contents->index, &chunk, error);) {
        if (chunk.pages == 0)
            return true;
        if (!sum_from_file(contents, &chunk, buffer, error))
            return false;
    }
    return false;
}

// `bytes` are the file's, from the start of chunk `number` to its end or the file's.
static bool verify(Contents *contents, ObjectId id, uint64_t number, Bytes bytes, GError **error)
{
    Chunk chunk;
    if (!chunks_get(contents->index, id, number, &chunk, error))
        return false;
    if (chunk.pages != 0 && !chunk.summed)
        return true;
    uint64_t expected = chunk.pages != 0 ? chunk.sum : chunk_sum((Bytes){0});
    return chunk_sum(bytes) == expected ||
           fail(error, EIO, "object %016" PRIx64 " fails its checksum at offset %" PRIu64, id,
                number * CHUNK_BYTES);
}

static bool read_chunks(Contents *contents, ObjectId id, Range span, uint8_t *bytes, GError **error)
{
    Descriptor descriptor = objects_file(contents->objects, id);
    ssize_t size = descriptor < 0 ? -1 : read_at(descriptor, bytes, span.length, span.offset);
    if (size < 0)
        return fail_file(error, "read", id);
    if ((size_t)size < span.length)
        return fail(error, EIO, "the file of object %016" PRIx64 " has been cut short", id);
    for (size_t at = 0; at < span.length; at += CHUNK_BYTES) {
        Bytes chunk = {bytes + at, MIN(CHUNK_BYTES, span.length - at)};
        if (!verify(contents, id, (span.offset + at) / CHUNK_BYTES, chunk, error))
            return false;
    }
    return true;
}

GBytes *contents_read(Contents *contents, const File *file, Range range, GError **error)
{
    g_assert(range.length > 0 && range_end(range) <= file->length);
    Range span = range_between(round_down(range.offset, CHUNK_BYTES),
                               MIN(round_up(range_end(range), CHUNK_BYTES), file->length));
    g_autofree uint8_t *bytes = g_malloc(span.length);
    if (!read_chunks(contents, file->id, span, bytes, error))
        return NULL;
    // A copy, so that whoever keeps a small answer does not keep whole chunks.
    if (range.length < span.length)
        return g_bytes_new(bytes + (range.offset - span.offset), range.length);
    return g_bytes_new_take(g_steal_pointer(&bytes), span.length);
}
