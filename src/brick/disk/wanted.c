// The index has a sum for each page, so the asker knows by itself which of its pages differ, and
// asks only for those. It takes a page that has the sum that it expects, whatever else has happened
// to the chunk. Where it has no sum it takes the source's, if the two have the same version.
#include "brick/disk/wanted.h"

#include "brick/disk/change.h"
#include "brick/disk/repair.h"
#include "brick/disk/verify.h"

#include <errno.h>
#include <fcntl.h>

// One call looks at no more than this, however much of it turns out right.
#define MAX_EXAMINED_BYTES (16 * MIB)
#define MAX_REQUESTED_BYTES (WANTED_BATCH_BYTES + CHUNK_BYTES)
// Less than this is better left for the checkpoint to write together with its neighbours.
#define EARLY_WRITE_BACK_BYTES (256 * KIB)

typedef struct Want {
    ObjectId id;
    uint64_t number;
    PageSet pages;
} Want;

typedef struct Supply {
    Want sent;
    PageSet lacking;  // of those asked for, the source wants these too
    Position changed; // zero if the source has no such chunk
    uint64_t sums[PAGES_PER_CHUNK];
    Bytes data[PAGES_PER_CHUNK]; // without trailing zeros
} Supply;

static void want_fields(Codec *codec, void *value)
{
    Want *want = value;
    codec_key(codec, &want->id);
    codec_u64(codec, &want->number);
    codec_u32(codec, &want->pages);
    codec_require(codec, want->number < MAX_CHUNKS && want->pages <= ALL_PAGES);
}

static void supply_fields(Codec *codec, void *value)
{
    Supply *supply = value;
    want_fields(codec, &supply->sent);
    codec_u32(codec, &supply->lacking);
    codec_stamp(codec, &supply->changed);
    FOR_EACH_PAGE (page, supply->sent.pages) {
        codec_u64(codec, &supply->sums[page]);
        codec_bytes(codec, &supply->data[page]);
        codec_require(codec, supply->data[page].size <= PAGE_BYTES);
    }
}

// `file->id` is 0 unless the object is a regular file.
static bool find_file(Contents *contents, ObjectId id, File *file, GError **error)
{
    if (file->id == id)
        return true;
    Attributes attributes;
    if (!index_get_object(contents->chunks.index, id, &attributes, NULL, error))
        return false;
    *file = S_ISREG(attributes.mode) ? (File){id, attributes.size} : (File){0};
    return true;
}

bool wanted_list(Contents *contents, ChunkCursor *cursor, GBytes **request, bool *at_end,
                 GError **error)
{
    g_autoptr(GByteArray) wants = g_byte_array_new();
    g_autofree uint8_t *bytes = g_malloc(CHUNK_BYTES);
    File file = {0};
    for (uint64_t examined = 0, requested = 0;;) {
        Chunk chunk;
        if (!chunks_next_wanted(&contents->chunks, *cursor, &chunk, error))
            return false;
        *at_end = chunk.pages == 0;
        if (*at_end || requested >= WANTED_BATCH_BYTES || examined >= MAX_EXAMINED_BYTES)
            break;
        examined += page_set_bytes(chunk.wanted);
        if (!find_file(contents, chunk.id, &file, error))
            return false;
        if (!file.id)
            return fail(error, EUCLEAN, "the index has a chunk of no file");
        if (!verify_chunk(contents, &file, chunk.number, chunk.wanted, &chunk, bytes, error))
            return false;
        if (chunk.wanted)
            codec_append(wants, want_fields, &(Want){chunk.id, chunk.number, chunk.wanted});
        requested += page_set_bytes(chunk.wanted);
        *cursor = (ChunkCursor){chunk.id, chunk.number + 1};
    }
    if (wants->len > 0)
        *request = g_byte_array_free_to_bytes(g_steal_pointer(&wants));
    return true;
}

static bool check_request(Bytes request, GError **error)
{
    Codec reader = codec_reader(request);
    uint64_t requested = 0;
    for (Want want; codec_next(&reader, want_fields, &want, sizeof want);) {
        requested += page_set_bytes(want.pages);
        codec_require(&reader, want.pages != 0 && requested <= MAX_REQUESTED_BYTES);
    }
    return !reader.failed || fail(error, EBADMSG, "a request for chunks makes no sense");
}

// `supply` borrows `bytes`.
static bool read_chunk(Contents *contents, const File *file, Want want, Supply *supply,
                       uint8_t *bytes, GError **error)
{
    Chunk chunk = {0};
    if (file->id && !verify_chunk(contents, file, want.number, want.pages, &chunk, bytes, error))
        return false;
    *supply = (Supply){
        .sent = {want.id, want.number, want.pages & chunk.pages & ~chunk.wanted},
        .lacking = want.pages & chunk.wanted,
        .changed = chunk.changed,
    };
    FOR_EACH_PAGE (page, supply->sent.pages) {
        supply->sums[page] = chunk.sums[page];
        supply->data[page] = without_trailing_zeros((Bytes){bytes + page * PAGE_BYTES, PAGE_BYTES});
    }
    return true;
}

GBytes *wanted_read(Contents *contents, Bytes request, Position *newest, GError **error)
{
    *newest = (Position){0};
    if (!check_request(request, error))
        return NULL;
    g_autoptr(GByteArray) reply = g_byte_array_new();
    g_autofree uint8_t *bytes = g_malloc(CHUNK_BYTES);
    Codec reader = codec_reader(request);
    File file = {0};
    for (Want want; codec_next(&reader, want_fields, &want, sizeof want);) {
        Supply supply;
        if (!find_file(contents, want.id, &file, error) ||
            !read_chunk(contents, &file, want, &supply, bytes, error))
            return NULL;
        codec_append(reply, supply_fields, &supply);
        if (position_within(*newest, supply.changed))
            *newest = supply.changed;
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&reply));
}

typedef struct Filler {
    Contents *contents;
    File file;
    Range written; // of that file, from the first byte to the last
    unsigned unmatched;
    uint8_t bytes[CHUNK_BYTES];
} Filler;

static bool finish_file(Filler *filler, GError **error)
{
    Range written = filler->written;
    filler->written = (Range){0};
    if (written.length >= EARLY_WRITE_BACK_BYTES)
        sync_file_range(objects_file(filler->contents->objects, filler->file.id),
                        (off_t)written.offset, (off_t)written.length, SYNC_FILE_RANGE_WRITE);
    return written.length == 0 || repair_look(filler->contents, filler->file.id, error);
}

// Copies to `filler->bytes` the pages that can be taken, and gives the chunk their sums.
static PageSet choose_pages(Filler *filler, const Supply *supply, Chunk *chunk)
{
    bool is_same_version = position_equal(supply->changed, chunk->changed);
    PageSet taken = 0;
    // Of one version there is only one sum, so a source that has another will never have ours.
    PageSet hopeless = supply->lacking;
    FOR_EACH_PAGE (page, supply->sent.pages & chunk->wanted) {
        Bytes data = supply->data[page];
        uint64_t sum = supply->sums[page];
        if (page_sum(data) != sum ||
            data.size > file_part(&filler->file, page_range(chunk->number, page)).length)
            continue;
        if (chunk->sums[page] == SUM_UNKNOWN ? is_same_version : chunk->sums[page] == sum) {
            uint8_t *place = filler->bytes + page * PAGE_BYTES;
            memcpy(place, data.data, data.size);
            memset(place + data.size, 0, PAGE_BYTES - data.size);
            chunk->sums[page] = sum;
            taken |= page_bit(page);
        } else if (is_same_version) {
            hopeless |= page_bit(page);
        }
    }
    filler->unmatched += (chunk->wanted & ~taken & ~hopeless) != 0;
    return taken;
}

static bool write_pages(Filler *filler, Descriptor descriptor, uint64_t number, PageSet pages)
{
    while (pages != 0) {
        PageSet run = pages & (page_bit(page_set_next(~pages, page_set_next(pages, 0))) - 1);
        Range part = file_part(&filler->file, chunk_span(number, run));
        if (part.length > 0 &&
            !write_at(descriptor, (Bytes){filler->bytes + part.offset % CHUNK_BYTES, part.length},
                      part.offset))
            return false;
        uint64_t start =
            filler->written.length > 0 ? MIN(filler->written.offset, part.offset) : part.offset;
        filler->written = range_between(start, MAX(range_end(filler->written), range_end(part)));
        pages &= ~run;
    }
    return true;
}

static bool fill_chunk(Filler *filler, const Supply *supply, GError **error)
{
    Contents *contents = filler->contents;
    ObjectId id = supply->sent.id;
    if (id != filler->file.id &&
        !(finish_file(filler, error) && find_file(contents, id, &filler->file, error)))
        return false;
    if (!filler->file.id)
        return true;
    Chunk chunk;
    Descriptor descriptor = repair_open(contents, &filler->file, error);
    if (descriptor < 0 || !chunks_get(&contents->chunks, id, supply->sent.number, &chunk, error))
        return false;
    PageSet taken = choose_pages(filler, supply, &chunk);
    if (taken == 0)
        return true;
    if (!write_pages(filler, descriptor, chunk.number, taken))
        return fail_file(error, "write to", id);
    chunk.wanted &= ~taken;
    contents->repairs.settled_bytes += page_set_bytes(taken);
    // Damage to this file from now on is news.
    if (contents->last_damaged == id)
        contents->last_damaged = 0;
    return chunks_put(&contents->chunks, &chunk, error);
}

bool wanted_fill(Contents *contents, Bytes reply, unsigned *unmatched, GError **error)
{
    Supply supply;
    Codec reader = codec_reader(reply);
    while (codec_next(&reader, supply_fields, &supply, sizeof supply))
        continue;
    if (reader.failed)
        return fail(error, EBADMSG, "a reply with chunks makes no sense");

    g_autofree Filler *filler = g_new0(Filler, 1);
    filler->contents = contents;
    reader = codec_reader(reply);
    while (codec_next(&reader, supply_fields, &supply, sizeof supply)) {
        if (!fill_chunk(filler, &supply, error))
            return false;
    }
    *unmatched = filler->unmatched;
    return finish_file(filler, error);
}
