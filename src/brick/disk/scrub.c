// A piece's digest is that of its rows as a copy of the index would send them, so it is the same on
// every brick. Names that only the plain tree has are left alone: someone put them there.
#include "brick/disk/scrub.h"

#include "base/clock.h"
#include "brick/disk/conform.h"
#include "brick/disk/list_changes.h"
#include "brick/disk/repair.h"
#include "brick/disk/verify.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#define CHUNKS_PER_PIECE 64
#define ENTRIES_PER_PIECE 256
#define OBJECT_WEIGHT (16 * KIB)
#define ENTRY_WEIGHT (4 * KIB)
// Blocks and reads wait behind a scrub's step.
#define STEP_TIME (50 * MILLISECOND)
#define MAX_ANSWER_BYTES (256 * KIB)

typedef struct Scrubber {
    Parts parts;
    Attributes attributes;
    Piece piece;
    GByteArray *rows;
    bool knows_all_sums;
} Scrubber;

static bool object_file_is_right(Scrubber *scrubber, const struct stat *found)
{
    const Attributes *attributes = &scrubber->attributes;
    if ((found->st_mode & S_IFMT) != (attributes->mode & S_IFMT))
        return false;
    if (!S_ISLNK(attributes->mode))
        return !S_ISREG(attributes->mode) || (uint64_t)found->st_size == attributes->size ||
               ((uint64_t)found->st_size > attributes->size &&
                claims_has(objects_claims(scrubber->parts.objects), attributes->id));
    g_auto(Rows) rows =
        database_select(scrubber->parts.index, "SELECT target FROM targets WHERE id = ?",
                        VALUES(number_value(attributes->id)));
    return rows_next(&rows) &&
           objects_points_to(scrubber->parts.objects, attributes->id, rows_bytes(&rows, 0));
}

static bool check_object_file(Scrubber *scrubber, GError **error)
{
    const Attributes *attributes = &scrubber->attributes;
    Parts parts = scrubber->parts;
    if (S_ISDIR(attributes->mode) || S_ISCHR(attributes->mode) || S_ISBLK(attributes->mode))
        return true;
    struct stat found;
    if (objects_stat(parts.objects, attributes->id, &found) &&
        object_file_is_right(scrubber, &found)) {
        Look shown = look_found(&found, tree_look_of(parts.tree, attributes));
        tree_change_look(parts.tree, attributes, &shown);
        return true;
    }
    repair_report(parts.contents, attributes->id, "is missing, or has the wrong length or type");
    return conform_object(parts, attributes, error);
}

// Some filesystems call more than the written pages data, so this alone is no flaw.
static bool check_hole(Scrubber *scrubber, const File *file, Range hole, uint8_t *bytes,
                       GError **error)
{
    Contents *contents = scrubber->parts.contents;
    hole = file_part(file, hole);
    if (hole.length == 0)
        return true;
    off_t data = lseek(objects_file(contents->objects, file->id), (off_t)hole.offset, SEEK_DATA);
    if (data < 0 || (uint64_t)data >= range_end(hole))
        return true;
    return verify_chunk(contents, file, (uint64_t)data / CHUNK_BYTES, ALL_PAGES, &(Chunk){0}, bytes,
                        error) &&
           repair_holes(contents, file, hole, error) && repair_look(contents, file->id, error);
}

static void note_chunk(Scrubber *scrubber, const Chunk *chunk)
{
    change_append(scrubber->rows, (Change){CHANGE_CHUNK, chunk->id, .chunk = *chunk});
    scrubber->piece.weight += page_set_bytes(chunk->pages);
    FOR_EACH_PAGE (page, chunk->pages)
        scrubber->knows_all_sums &= chunk->sums[page] != SUM_UNKNOWN;
    if (chunk->wanted)
        scrubber->piece.flaw = FLAW_DATA;
}

// Before, so that the disk is read and not the cache; after, so that the cache is not flooded.
static void drop_cached_pages(Contents *contents, ObjectId id, uint64_t first_chunk)
{
    posix_fadvise(objects_file(contents->objects, id), (off_t)(first_chunk * CHUNK_BYTES),
                  CHUNKS_PER_PIECE * CHUNK_BYTES, POSIX_FADV_DONTNEED);
}

static bool check_chunks(Scrubber *scrubber, GError **error)
{
    Contents *contents = scrubber->parts.contents;
    File file = {scrubber->attributes.id, scrubber->attributes.size};
    g_autofree uint8_t *bytes = g_malloc(CHUNK_BYTES);
    uint64_t number = MIN(scrubber->piece.at.within, MAX_CHUNKS);
    for (unsigned count = 0; count < CHUNKS_PER_PIECE; count++) {
        Chunk chunk;
        if (!chunks_next(&contents->chunks, file.id, number, &chunk, error))
            return false;
        uint64_t found = chunk.pages ? chunk.number : MAX_CHUNKS;
        if (!check_hole(scrubber, &file, range_between(number * CHUNK_BYTES, found * CHUNK_BYTES),
                        bytes, error))
            return false;
        if (!chunk.pages)
            return true;
        if (!verify_chunk(contents, &file, found, ALL_PAGES, &chunk, bytes, error))
            return false;
        note_chunk(scrubber, &chunk);
        number = found + 1;
    }
    scrubber->piece.next = (ScrubCursor){file.id, number};
    return true;
}

static bool check_data(Scrubber *scrubber, GError **error)
{
    ScrubCursor at = scrubber->piece.at;
    drop_cached_pages(scrubber->parts.contents, at.id, MIN(at.within, MAX_CHUNKS));
    bool checked = check_chunks(scrubber, error);
    drop_cached_pages(scrubber->parts.contents, at.id, MIN(at.within, MAX_CHUNKS));
    return checked;
}

static bool check_entries(Scrubber *scrubber, GError **error)
{
    Parts parts = scrubber->parts;
    Piece *piece = &scrubber->piece;
    Link link = {.cookie = piece->at.within};
    for (unsigned count = 0; count < ENTRIES_PER_PIECE; count++) {
        if (!index_next_link(parts.index, piece->at.id, link.cookie, &link, error))
            return false;
        if (!link.child)
            return true;
        list_entry(&link, scrubber->rows);
        piece->weight += ENTRY_WEIGHT;
        if (tree_shows(parts.tree, &link))
            continue;
        piece->flaw = FLAW_NAMES;
        parts.contents->repairs.need_sync = true;
        tree_doubt(parts.tree, link.directory, link.name.text);
        tree_mend(parts.tree);
    }
    piece->next = (ScrubCursor){piece->at.id, link.cookie};
    return true;
}

// `object->id` is 0 if there is none.
static bool find_object(Database *index, ObjectId from, Change *object, GError **error)
{
    *object = (Change){.kind = CHANGE_OBJECT};
    g_auto(Rows) rows = database_select(index,
                                        "SELECT attributes, stream, block FROM objects "
                                        "WHERE id >= ? AND links IS NOT NULL ORDER BY id",
                                        VALUES(number_value(MIN(from, MAX_INDEX_KEY))));
    if (rows_next(&rows) && rows_attributes(&rows, 0, &object->attributes)) {
        object->id = object->attributes.id;
        object->position = rows_position(&rows, 1);
    }
    return rows_check(&rows, error);
}

static bool check_piece(Parts parts, const Change *object, uint64_t within, Piece *piece,
                        GError **error)
{
    g_autoptr(GByteArray) rows = g_byte_array_new();
    Scrubber scrubber = {
        parts,
        object->attributes,
        {{object->id, within},
         {object->id + 1, 0},
         object->position,
         .weight = within == 0 ? OBJECT_WEIGHT : 0},
        rows,
        .knows_all_sums = true,
    };
    uint32_t mode = object->attributes.mode;
    uint64_t reports = parts.contents->damage_reports;
    if (!list_object_itself(parts.index, object, rows, error) ||
        !check_object_file(&scrubber, error) || (S_ISREG(mode) && !check_data(&scrubber, error)) ||
        (S_ISDIR(mode) && !check_entries(&scrubber, error)))
        return false;
    *piece = scrubber.piece;
    piece->digest = scrubber.knows_all_sums ? XXH3_64bits(rows->data, rows->len) : 0;
    if (parts.contents->damage_reports > reports)
        piece->flaw = FLAW_DATA;
    return true;
}

GBytes *scrub_pieces(Parts parts, const Query *query, GError **error)
{
    objects_forget(parts.objects);
    tree_forget(parts.tree);
    if (query->id == 0)
        database_forget_pages(parts.index);
    g_autoptr(GByteArray) answer = g_byte_array_new();
    Nanos deadline = clock_steady() + STEP_TIME;
    ScrubCursor at = {query->id, MIN(query->from, MAX_INDEX_KEY)};
    for (uint32_t count = 0; count < query->limit && answer->len < MAX_ANSWER_BYTES; count++) {
        Change object;
        Piece piece;
        if (!find_object(parts.index, at.id, &object, error))
            return NULL;
        if (!object.id)
            break;
        if (!check_piece(parts, &object, object.id == at.id ? at.within : 0, &piece, error))
            return NULL;
        g_autofree char *path =
            piece.flaw || query->limit == 1 ? index_path_of(parts.index, object.id) : NULL;
        piece.path = (Bytes){(const uint8_t *)path, path ? strnlen(path, PATH_MAX) : 0};
        answer_add_piece(answer, piece);
        at = piece.next;
        if (clock_steady() >= deadline)
            break;
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&answer));
}

GBytes *scrub_weigh(Database *index, const Query *query, GError **error)
{
    g_auto(Rows) rows = database_select(
        index,
        "SELECT attributes FROM objects WHERE id >= ? AND links IS NOT NULL ORDER BY id LIMIT ?",
        VALUES(number_value(MIN(query->id, MAX_INDEX_KEY)), number_value(query->limit)));
    Piece piece = {.at.id = query->id};
    for (Attributes attributes; rows_next(&rows) && rows_attributes(&rows, 0, &attributes);) {
        piece.next.id = attributes.id + 1;
        piece.weight += OBJECT_WEIGHT + (S_ISDIR(attributes.mode)   ? attributes.size * ENTRY_WEIGHT
                                         : S_ISREG(attributes.mode) ? attributes.allocated
                                                                    : 0);
    }
    if (!rows_check(&rows, error))
        return NULL;
    GByteArray *answer = g_byte_array_new();
    if (piece.weight > 0)
        answer_add_piece(answer, piece);
    return g_byte_array_free_to_bytes(answer);
}
