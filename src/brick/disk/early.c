#include "brick/disk/early.h"

#include "brick/disk/objects.h"
#include "brick/disk/outline.h"

#include <fcntl.h>
#include <unistd.h>

bool early_sync(EarlyWriter *writer)
{
    for (unsigned i = 0; i < writer->unsynced.count; i++) {
        if (fdatasync(writer->unsynced.slots[i].descriptor) != 0)
            return false;
    }
    early_writer_clear(writer);
    return true;
}

void early_writer_clear(EarlyWriter *writer)
{
    descriptor_cache_clear(&writer->unsynced);
}

// `*file` is -1 if there are too many claims or files to sync, or if something else is in the
// file's place, which is for the store to mend.
static bool open_claimed(EarlyWriter *writer, ObjectId id, Position position, Descriptor *file)
{
    *file = -1;
    Descriptor open = descriptor_cache_find(&writer->unsynced, id);
    if (!claims_has_room_for(writer->claims, id) ||
        (open < 0 && writer->unsynced.count == CACHED_DESCRIPTORS))
        return true;
    bool is_first;
    if (!claims_add(writer->claims, id, position, &is_first))
        return false;
    *file = is_first ? -1 : open;
    if (*file >= 0)
        return true;
    if (open >= 0 && !early_sync(writer))
        return false;
    *file = descriptor_cache_add(&writer->unsynced, id,
                                 object_open_to_append(writer->private_directory, id, is_first));
    return *file < 0 || !is_first || object_sync_name(writer->private_directory, id);
}

// The lock keeps the store from passing the block meanwhile, and from setting the file's length.
static bool place(EarlyWriter *writer, Position position, const Record *record, Descriptor *file)
{
    HOLD_CLAIMS(writer->claims);
    *file = -1;
    return !claims_is_above_floor(writer->claims, position) ||
           (open_claimed(writer, record->id, position, file) &&
            (*file < 0 || write_at(*file, record->data, record->write.offset)));
}

bool early_write(EarlyWriter *writer, const Block *block, GBytes **outline)
{
    *outline = NULL;
    g_autoptr(GBytes) made = outline_of(block);
    if (!made)
        return true;
    Codec reader = block_records(block);
    for (Record record; record_next(&reader, &record);) {
        Descriptor file;
        if (!record_is_early(&record))
            continue;
        if (!place(writer, block->position, &record, &file))
            return false;
        if (file < 0)
            return true;
        start_write_back(file, (Range){record.write.offset, record.data.size});
    }
    claims_note_placed(writer->claims, block->position);
    *outline = g_steal_pointer(&made);
    return true;
}

bool early_sync_inherited(const EarlyWriter *writer)
{
    g_autoptr(GArray) ids = claims_list(writer->claims);
    for (unsigned i = 0; i < ids->len; i++) {
        g_auto(Descriptor) file =
            object_open_to_read(writer->private_directory, g_array_index(ids, ObjectId, i));
        if (file >= 0 && !sync_and_forget(file))
            return false;
    }
    return true;
}

void early_claim_inherited(const EarlyWriter *writer, Position position, Bytes outline)
{
    Codec reader = outline_parts(outline);
    for (OutlinePart part; outline_next(&reader, &part);)
        claims_extend(writer->claims, part.id, position);
}

Block *early_verify(const EarlyWriter *writer, Position position, Bytes outline)
{
    Codec reader = outline_parts(outline);
    for (OutlinePart part; outline_next(&reader, &part);) {
        if (part.id != 0 && !claims_has(writer->claims, part.id))
            return NULL;
    }
    g_autoptr(Block) block = outline_fill(outline, writer->private_directory);
    if (!block || !position_equal(block->position, position))
        return NULL;
    claims_note_placed(writer->claims, position);
    return g_steal_pointer(&block);
}
