#include "rescue/audit.h"

#include "brick/disk/chunks.h"
#include "brick/disk/index.h"
#include "brick/disk/objects.h"

// The ids of the objects that the files may show as they were later than the checkpoint.
static GHashTable *find_unsettled(const Survivor *survivor)
{
    GHashTable *ids = g_hash_table_new_full(hash_id, g_int64_equal, g_free, NULL);
    const GArray *blocks = survivor->image.blocks;
    for (unsigned i = 0; i < blocks->len; i++) {
        Position position = g_array_index(blocks, JournalBlock, i).position;
        g_autoptr(Block) block = NULL;
        if (position_within(position, survivor->image.checkpoint) ||
            !position_within(position, survivor_committed(survivor)) ||
            !journal_load(survivor->journal, position, &block, &(uint64_t){0}, NULL) || !block)
            continue;
        Codec reader = block_records(block);
        for (Record record; record_next(&reader, &record);) {
            ObjectId id = record.type == RECORD_ATTRIBUTES ? record.attributes.id : record.id;
            g_hash_table_add(ids, g_memdup2(&id, sizeof id));
        }
    }
    return ids;
}

static bool chunk_is_right(Descriptor file, const Chunk *chunk, uint8_t *bytes)
{
    ssize_t size = read_at(file, bytes, CHUNK_BYTES, chunk_range(chunk->number).offset);
    if (size < 0)
        return false;
    memset(bytes + size, 0, CHUNK_BYTES - (size_t)size);
    FOR_EACH_PAGE (page, chunk->pages) {
        if (page_sum((Bytes){bytes + page * PAGE_BYTES, PAGE_BYTES}) != chunk->sums[page])
            return false;
    }
    return true;
}

// A file has a link for each name in the plain tree, and its own; but a copy may have lost those.
static bool check_file(const Survivor *survivor, const Attributes *attributes, bool *right,
                       GError **error)
{
    g_auto(Descriptor) file = object_open_to_read(survivor->private_directory, attributes->id);
    struct stat found;
    *right = file >= 0 && fstat(file, &found) == 0 && S_ISREG(found.st_mode) &&
             (uint64_t)found.st_size == attributes->size &&
             (found.st_nlink > attributes->links || survivor->image.is_copy);
    g_autofree uint8_t *bytes = g_malloc(CHUNK_BYTES);
    g_auto(Rows) rows =
        database_select(survivor->index, SELECT_CHUNK "WHERE id = ? ORDER BY number",
                        VALUES(number_value(attributes->id)));
    for (Chunk chunk; *right && rows_next_chunk(&rows, &chunk);)
        *right = chunk_is_right(file, &chunk, bytes);
    return rows_check(&rows, error);
}

bool audit_survivor(const Survivor *survivor, Audit *audit, GError **error)
{
    *audit = (Audit){.bad_paths = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GHashTable) unsettled = find_unsettled(survivor);
    g_auto(Rows) rows =
        database_select(survivor->index,
                        "SELECT attributes FROM objects WHERE links IS NOT NULL ORDER BY id", NULL);
    for (Attributes attributes; rows_next(&rows) && rows_attributes(&rows, 0, &attributes);) {
        audit->objects++;
        if (!S_ISREG(attributes.mode))
            continue;
        if (g_hash_table_contains(unsettled, &attributes.id) ||
            claims_has(journal_claims(survivor->journal), attributes.id)) {
            audit->unsettled_files++;
            continue;
        }
        bool right;
        if (!check_file(survivor, &attributes, &right, error))
            return false;
        audit->checked_bytes += attributes.allocated;
        if (!right && audit->bad_files++ < MAX_NAMED_FILES)
            g_ptr_array_add(audit->bad_paths, index_path_of(survivor->index, attributes.id));
    }
    return rows_check(&rows, error);
}

void audit_clear(Audit *audit)
{
    g_clear_pointer(&audit->bad_paths, g_ptr_array_unref);
}
