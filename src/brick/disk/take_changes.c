// A row in a page is true of the source when the page is made. So any row here that conflicts with
// it is out of date and may go: its own fate is listed later, in this pass or the next.
#include "brick/disk/take_changes.h"

#include "brick/disk/change.h"
#include "brick/disk/conform.h"

#include <errno.h>

// The type that the object of a row must have, or 0 for any.
static uint32_t owner_type(const Change *change)
{
    switch (change->kind) {
    case CHANGE_OBJECT:
        return change->attributes.mode & S_IFMT;
    case CHANGE_TARGET:
        return S_IFLNK;
    case CHANGE_ENTRY:
        return S_IFDIR;
    case CHANGE_CHUNK:
        return S_IFREG;
    default:
        return 0;
    }
}

static bool senseless(GError **error)
{
    return fail(error, EBADMSG, "a page of changes makes no sense");
}

// Removals come first, and then objects in order of id. Only the first may be one that an earlier
// page began.
static bool check_page(Database *index, Bytes page, GError **error)
{
    Codec reader = codec_reader(page);
    Attributes owner = {0};
    ObjectId previous = 0;
    for (Change change; change_next(&reader, &change);) {
        if (change.kind == CHANGE_REMOVAL) {
            if (previous)
                return senseless(error);
            continue;
        }
        bool is_object = change.kind == CHANGE_OBJECT;
        if (is_object ? change.id <= previous : change.id != previous && previous)
            return senseless(error);
        if (change.id != previous && !index_get_object(index, change.id, &owner, NULL, error))
            return false;
        if (is_object && !owner.id)
            owner = change.attributes;
        uint32_t type = owner_type(&change);
        if (!owner.id || (type != 0 && type != (owner.mode & S_IFMT)))
            return senseless(error);
        previous = change.id;
    }
    return !reader.failed || senseless(error);
}

// `link->child` is 0 if there is none.
static bool drop_link(Database *index, const Link *link, GError **error)
{
    return !link->child ||
           (index_remove_link(index, link, error) && conform_note_name(index, link, error));
}

static bool take_removal(Chunks *chunks, const Removal *removal, GError **error)
{
    Database *index = chunks->index;
    if (removal->kind == REMOVAL_OF_ENTRY) {
        Link link;
        return index_get_link_by_cookie(index, removal->id, removal->first, &link, error) &&
               drop_link(index, &link, error);
    }
    if (removal->kind == REMOVAL_OF_CHUNKS)
        return chunks_remove(chunks, removal->id, removal->first, removal->beyond,
                             removal->position, error) &&
               (!database_has_changed_rows(index) ||
                conform_note_object(index, removal->id, removal->first, removal->beyond, error));
    Attributes attributes;
    if (!index_get_object(index, removal->id, &attributes, NULL, error))
        return false;
    return !attributes.id || (chunks_remove_all(chunks, removal->id, error) &&
                              index_destroy_object(index, &attributes, error));
}

static bool take_object(Database *index, const Change *change, GError **error)
{
    Attributes old;
    // Whatever file a new object may have is not to be trusted.
    return index_get_object(index, change->id, &old, NULL, error) &&
           conform_note_object(index, change->id, 0, old.id ? 0 : MAX_CHUNKS, error) &&
           index_put_object(index, &change->attributes, change->position, error) &&
           database_run(index, "DELETE FROM xattrs WHERE id = ?", VALUES(number_value(change->id)),
                        error);
}

static bool take_entry(Database *index, const Change *change, GError **error)
{
    Link link = link_at(change->id, change->name);
    link.cookie = change->entry.cookie;
    link.child = change->entry.child;
    link.type = change->entry.type;
    link.changed = change->position;
    Link old;
    if (!index_get_link_by_cookie(index, link.directory, link.cookie, &old, error) ||
        !drop_link(index, &old, error))
        return false;
    if (link.type == S_IFDIR &&
        !(index_get_link_to(index, link.child, &old, error) && drop_link(index, &old, error)))
        return false;
    return index_remove_link(index, &link, error) && index_add_link(index, &link, error) &&
           conform_note_name(index, &link, error);
}

static bool take_chunk(Chunks *chunks, Chunk chunk, GError **error)
{
    Chunk old;
    if (!chunks_get(chunks, chunk.id, chunk.number, &old, error))
        return false;
    bool is_same_version = old.pages == chunk.pages && position_equal(old.changed, chunk.changed);
    FOR_EACH_PAGE (page, chunk.pages) {
        if (is_same_version && old.sums[page] != SUM_UNKNOWN)
            chunk.sums[page] = old.sums[page];
        if (chunk.sums[page] != old.sums[page] || chunk.sums[page] == SUM_UNKNOWN)
            chunk.wanted |= page_bit(page);
    }
    chunk.wanted = (chunk.wanted | old.wanted) & chunk_data(&chunk);
    chunk.wanted_in_row = old.wanted;
    bool has_new_zeros =
        (old.pages & ~chunk.pages) || (chunk_reserved(&chunk) & ~chunk_reserved(&old));
    return chunks_put(chunks, &chunk, error) &&
           (!has_new_zeros ||
            conform_note_object(chunks->index, chunk.id, chunk.number, chunk.number + 1, error));
}

static bool take_change(Chunks *chunks, const Change *change, GError **error)
{
    Database *index = chunks->index;
    switch (change->kind) {
    case CHANGE_REMOVAL:
        return take_removal(chunks, &change->removal, error);
    case CHANGE_OBJECT:
        return take_object(index, change, error);
    case CHANGE_TARGET:
        return database_run(index, "INSERT OR REPLACE INTO targets VALUES (?, ?)",
                            VALUES(number_value(change->id), bytes_value(change->data)), error);
    case CHANGE_XATTR:
        return database_run(
            index, "INSERT OR REPLACE INTO xattrs VALUES (?, ?, ?)",
            VALUES(number_value(change->id), name_value(change->name), bytes_value(change->data)),
            error);
    case CHANGE_ENTRY:
        return take_entry(index, change, error);
    case CHANGE_CHUNK:
        return take_chunk(chunks, change->chunk, error);
    }
    g_assert_not_reached();
}

bool take_changes(Chunks *chunks, Bytes page, GError **error)
{
    if (!check_page(chunks->index, page, error))
        return false;
    uint64_t highest = 0;
    Codec reader = codec_reader(page);
    for (Change change; change_next(&reader, &change);) {
        if (!take_change(chunks, &change, error))
            return false;
        if (change.kind == CHANGE_OBJECT)
            highest = MAX(highest, change.id);
        if (change.kind == CHANGE_ENTRY)
            highest = MAX(highest, change.entry.cookie);
    }
    return index_raise_highest(chunks->index, highest, error);
}
