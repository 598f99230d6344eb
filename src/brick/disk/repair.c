#include "brick/disk/repair.h"

#include "base/log.h"

#include <errno.h>
#include <inttypes.h>

bool fail_file(GError **error, const char *action, ObjectId id)
{
    // From a filesystem these two mean that it is failing, and the store has other uses for them.
    if (errno == EUCLEAN || errno == EBADMSG)
        errno = EIO;
    return fail_errno(error, "cannot %s object %016" PRIx64, action, id);
}

// Until a checkpoint has recorded the damage, a replay could take it for good.
void repair_report(Contents *contents, ObjectId id, const char *what)
{
    contents->repairs.found_damage = contents->repairs.need_sync = true;
    contents->damage_reports++;
    if (contents->last_damaged != id)
        log_warning("brick %s: the file of object %016" PRIx64 " %s", contents->brick_path, id,
                    what);
    contents->last_damaged = id;
}

void repair_want(Contents *contents, Chunk *chunk, PageSet pages)
{
    PageSet news = pages & ~chunk->wanted;
    if (news == 0)
        return;
    g_autofree char *what = g_strdup_printf("fails its checksum at offset %" PRIu64,
                                            chunk_span(chunk->number, news).offset);
    repair_report(contents, chunk->id, what);
    chunk->wanted |= news;
}

// `why` is for the log, if some of the data was thought to be there.
static bool want_from(Contents *contents, ObjectId id, uint64_t offset, const char *why,
                      GError **error)
{
    Range lost = range_between(offset, MAX_FILE_BYTES);
    for (Chunk chunk = {.number = offset / CHUNK_BYTES};; chunk.number++) {
        if (!chunks_next(&contents->chunks, id, chunk.number, &chunk, error))
            return false;
        if (chunk.pages == 0)
            return true;
        chunk.wanted |= chunk_data(&chunk) & chunk_pages(chunk.number, lost);
        if (chunk.wanted == chunk.wanted_in_row)
            continue;
        repair_report(contents, id, why);
        if (!chunks_put(&contents->chunks, &chunk, error))
            return false;
    }
}

bool repair_remake(Contents *contents, const File *file, GError **error)
{
    Objects *objects = contents->objects;
    contents->repairs.need_sync = true;
    if (!objects_remove_unclaimed(objects, file->id))
        return fail_file(error, "remake", file->id);
    bool is_old = tree_give_back(contents->tree, file->id);
    if (!is_old && !objects_make_file(objects, file->id, S_IRUSR | S_IWUSR, &(Look){0}))
        return fail_file(error, "remake", file->id);
    Descriptor descriptor = objects_file(objects, file->id);
    if (descriptor < 0 || !objects_set_length(objects, file->id, descriptor, file->length))
        return fail_file(error, "remake", file->id);
    tree_relink(contents->tree, file->id);
    return want_from(contents, file->id, 0, "is missing", error) &&
           (!is_old || repair_holes(contents, file, WHOLE_FILE, error));
}

static bool is_lost(int cause)
{
    return cause == ENOENT || cause == ELOOP || cause == EISDIR || cause == ENXIO;
}

// Someone is running the file from the plain tree, and goes on with the old one.
static bool part_from_program(Contents *contents, const File *file, GError **error)
{
    if (!objects_replace_with_copy(contents->objects, file->id))
        return fail_file(error, "copy", file->id);
    contents->repairs.need_sync = true;
    tree_relink(contents->tree, file->id);
    return repair_reserve(contents, file, WHOLE_FILE, error) &&
           repair_look(contents, file->id, error);
}

// Without remaking it.
static Descriptor open_as_is(Contents *contents, const File *file, GError **error)
{
    Descriptor descriptor = objects_file(contents->objects, file->id);
    if (descriptor < 0 && errno == ETXTBSY) {
        if (!part_from_program(contents, file, error))
            return -1;
        descriptor = objects_file(contents->objects, file->id);
    }
    if (descriptor < 0)
        fail_file(error, "open", file->id);
    return descriptor;
}

Descriptor repair_open(Contents *contents, const File *file, GError **error)
{
    Descriptor descriptor = objects_file(contents->objects, file->id);
    if (descriptor >= 0)
        return descriptor;
    if (is_lost(errno)) {
        objects_forget(contents->objects);
        repair_report(contents, file->id, "is missing");
        if (!repair_remake(contents, file, error) ||
            !repair_reserve(contents, file, WHOLE_FILE, error) ||
            !repair_look(contents, file->id, error))
            return -1;
    }
    return open_as_is(contents, file, error);
}

bool repair_length(Contents *contents, const File *file, GError **error)
{
    Descriptor descriptor = open_as_is(contents, file, error);
    if (descriptor < 0)
        return false;
    contents->repairs.need_sync = true;
    struct stat found;
    // Twice if it grows, since that frees nothing.
    if (fstat(descriptor, &found) != 0 ||
        !objects_set_length(contents->objects, file->id, descriptor, file->length) ||
        ((uint64_t)found.st_size < file->length &&
         !objects_set_length(contents->objects, file->id, descriptor, file->length)))
        return fail_file(error, "set the length of", file->id);
    // The page in which it ended may have lost only zeros, and is left to its checksum.
    return (uint64_t)found.st_size >= file->length ||
           want_from(contents, file->id, round_up((uint64_t)found.st_size, PAGE_BYTES),
                     "has been cut short", error);
}

bool repair_holes(Contents *contents, const File *file, Range range, GError **error)
{
    Descriptor descriptor = open_as_is(contents, file, error);
    if (descriptor < 0)
        return false;
    contents->repairs.need_sync = true;
    range = range_overlap(range, (Range){0, round_up(file->length, PAGE_BYTES)});
    while (range.length > 0) {
        Range data;
        if (!chunks_first_run(&contents->chunks, file->id, chunk_data, range, &data, error))
            return false;
        if (data.length == 0)
            data.offset = range_end(range);
        if (!objects_clear(contents->objects, file->id, descriptor,
                           range_between(range.offset, data.offset), file->length))
            return fail_file(error, "punch a hole in", file->id);
        range = range_between(range_end(data), range_end(range));
    }
    return true;
}

bool repair_reserve(Contents *contents, const File *file, Range range, GError **error)
{
    while (range.length > 0) {
        Range run;
        if (!chunks_first_run(&contents->chunks, file->id, chunk_reserved, range, &run, error))
            return false;
        if (run.length == 0)
            break;
        Descriptor descriptor = objects_file(contents->objects, file->id);
        if (descriptor < 0 || !reserve_range(descriptor, run))
            return fail_file(error, "allocate space for", file->id);
        range = range_between(range_end(run), range_end(range));
    }
    return true;
}

bool repair_look(Contents *contents, ObjectId id, GError **error)
{
    Attributes attributes;
    if (!index_get_object(contents->chunks.index, id, &attributes, NULL, error))
        return false;
    if (attributes.id)
        tree_change_look(contents->tree, &attributes, &(Look){0});
    return true;
}
