// Removals come first, so that what is listed after them is never undone by the same pass. Then
// come the changed objects in order of id, each with those of its rows that have changed.
// A cursor means the same on every brick, so the asker may turn to another in the middle of a pass.
#include "brick/disk/list_changes.h"

#include "brick/disk/chunks.h"

#include <errno.h>
#include <sys/stat.h>

// An object's xattrs are never split, so a page may pass its limit by as much as they can hold.
#define MAX_LIMIT (MAX_CHANGES_PAGE_BYTES - 2 * MIB)

#define STREAM_SHIFT 32

// The values of ChangeCursor.part.
enum {
    AT_REMOVALS,   // of block `id`; `within` has its stream, above a count of those already listed
    AT_OBJECT,     // `id` or the next
    WITHIN_OBJECT, // `id`, at the cookie or chunk `within`
    AT_END,
};

typedef struct Lister {
    Database *index;
    ChangeCursor cursor;
    GByteArray *page;
} Lister;

static bool is_full(const Lister *lister)
{
    return lister->page->len >= CLAMP(lister->cursor.limit, 1, MAX_LIMIT);
}

static void move_to_object(ChangeCursor *cursor, ObjectId id)
{
    cursor->part = id > MAX_INDEX_KEY ? AT_END : AT_OBJECT;
    cursor->id = id;
    cursor->within = 0;
}

static bool asker_may_have(const Removal *removal, uint64_t highest)
{
    return removal->id <= highest &&
           (removal->kind != REMOVAL_OF_ENTRY || removal->first <= highest);
}

static bool list_removals(Lister *lister, GError **error)
{
    ChangeCursor *cursor = &lister->cursor;
    Position at = {cursor->within >> STREAM_SHIFT, cursor->id};
    uint32_t listed = (uint32_t)cursor->within;
    if (listed == 0)
        at = (Position){cursor->since.stream, cursor->since.block + 1};
    uint64_t serial;
    if (!removals_find(lister->index, at, &serial, error))
        return false;
    g_auto(Rows) rows = removals_after(lister->index, serial + listed);
    for (Removal removal; rows_next_removal(&rows, &removal);) {
        if (is_full(lister))
            return true;
        if (asker_may_have(&removal, cursor->highest))
            change_append(lister->page, (Change){CHANGE_REMOVAL, removal.id, .removal = removal});
        listed = position_equal(removal.position, at) ? listed + 1 : 1;
        at = removal.position;
        cursor->id = at.block;
        cursor->within = at.stream << STREAM_SHIFT | listed;
    }
    move_to_object(cursor, 0);
    return rows_check(&rows, error);
}

static bool list_target(Database *index, ObjectId id, GByteArray *page, GError **error)
{
    g_auto(Rows) rows =
        database_select(index, "SELECT target FROM targets WHERE id = ?", VALUES(number_value(id)));
    if (rows_next(&rows))
        change_append(page, (Change){CHANGE_TARGET, id, .data = rows_bytes(&rows, 0)});
    return rows_check(&rows, error);
}

static bool list_xattrs(Database *index, ObjectId id, GByteArray *page, GError **error)
{
    g_auto(Rows) rows =
        database_select(index, "SELECT name, value FROM xattrs WHERE id = ? ORDER BY name",
                        VALUES(number_value(id)));
    for (EntryName name; rows_next(&rows) && rows_name(&rows, 0, &name);)
        change_append(page,
                      (Change){CHANGE_XATTR, id, .name = name.text, .data = rows_bytes(&rows, 1)});
    return rows_check(&rows, error);
}

bool list_object_itself(Database *index, const Change *object, GByteArray *page, GError **error)
{
    change_append(page, *object);
    return (!S_ISLNK(object->attributes.mode) || list_target(index, object->id, page, error)) &&
           list_xattrs(index, object->id, page, error);
}

static Rows select_within(const Lister *lister, const char *sql)
{
    const ChangeCursor *cursor = &lister->cursor;
    return database_select(lister->index, sql,
                           VALUES(number_value(cursor->id), number_value(cursor->within),
                                  POSITION_VALUES(cursor->since), number_value(STRETCH_CHUNKS)));
}

void list_entry(const Link *link, GByteArray *page)
{
    change_append(page, (Change){CHANGE_ENTRY, link->directory, link->changed, link->name.text,
                                 .entry = {link->cookie, link->child, link->type}});
}

static bool list_entries(Lister *lister, GError **error)
{
    g_auto(Rows) rows =
        select_within(lister, SELECT_LINK "WHERE directory = ? AND cookie >= ? "
                                          "AND (stream, block) > (?, ?) ORDER BY cookie");
    for (Link link; rows_next_link(&rows, &link);) {
        lister->cursor.within = link.cookie;
        if (is_full(lister))
            return true;
        list_entry(&link, lister->page);
    }
    move_to_object(&lister->cursor, lister->cursor.id + 1);
    return rows_check(&rows, error);
}

static bool list_selected_chunks(Lister *lister, const char *sql, GError **error)
{
    g_auto(Rows) rows = select_within(lister, sql);
    for (Chunk chunk; rows_next_chunk(&rows, &chunk);) {
        lister->cursor.within = chunk.number;
        if (is_full(lister))
            return true;
        change_append(lister->page, (Change){CHANGE_CHUNK, chunk.id, .chunk = chunk});
        lister->cursor.within++;
    }
    return rows_check(&rows, error);
}

static bool list_chunks(Lister *lister, GError **error)
{
    static const char in_first_stretch[] =
        SELECT_CHUNK "WHERE id = ?1 AND number >= ?2 AND (stream, block) > (?3, ?4) AND number < "
                     "?5 ORDER BY number";
    static const char in_later_stretches[] =
        "SELECT c.id, number, pages, wanted, c.stream, c.block, sums "
        "FROM stretches s CROSS JOIN chunks c "
        "WHERE s.id = ?1 AND stretch >= ?2 / ?5 AND (s.stream, s.block) > (?3, ?4) AND c.id = ?1 "
        "AND number BETWEEN max(?2, stretch * ?5) AND stretch * ?5 + (?5 - 1) "
        "AND (c.stream, c.block) > (?3, ?4) ORDER BY stretch, number";
    if (!list_selected_chunks(lister, in_first_stretch, error) ||
        (!is_full(lister) && !list_selected_chunks(lister, in_later_stretches, error)))
        return false;
    if (!is_full(lister))
        move_to_object(&lister->cursor, lister->cursor.id + 1);
    return true;
}

// Of the object at the cursor, which has `mode`, or 0 if it is gone.
static bool list_rows(Lister *lister, uint32_t mode, GError **error)
{
    if (S_ISDIR(mode))
        return list_entries(lister, error);
    if (S_ISREG(mode))
        return list_chunks(lister, error);
    move_to_object(&lister->cursor, lister->cursor.id + 1);
    return true;
}

static bool resume_object(Lister *lister, GError **error)
{
    Attributes attributes;
    return index_get_object(lister->index, lister->cursor.id, &attributes, NULL, error) &&
           list_rows(lister, attributes.mode, error);
}

static bool list_object(Lister *lister, const Change *object, GError **error)
{
    lister->cursor.part = WITHIN_OBJECT;
    lister->cursor.id = object->id;
    return list_object_itself(lister->index, object, lister->page, error) &&
           list_rows(lister, object->attributes.mode, error);
}

static bool list_objects(Lister *lister, GError **error)
{
    ChangeCursor *cursor = &lister->cursor;
    g_auto(Rows) rows = database_select(
        lister->index,
        "SELECT id, attributes, o.stream, o.block FROM regions r CROSS JOIN objects o "
        "WHERE region >= ?1 / ?2 AND (r.stream, r.block) > (?3, ?4) "
        "AND id BETWEEN max(?1, region * ?2) AND region * ?2 + (?2 - 1) "
        "AND links IS NOT NULL AND (o.stream, o.block) > (?3, ?4) ORDER BY region, id",
        VALUES(number_value(cursor->id), number_value(REGION_IDS), POSITION_VALUES(cursor->since)));
    while (rows_next(&rows)) {
        if (is_full(lister))
            return true;
        Change object = {CHANGE_OBJECT, rows_number(&rows, 0), .position = rows_position(&rows, 2)};
        if (rows_attributes(&rows, 1, &object.attributes) && !list_object(lister, &object, error))
            return false;
        if (cursor->part != AT_OBJECT)
            return rows_check(&rows, error);
    }
    cursor->part = AT_END;
    return rows_check(&rows, error);
}

static bool fill_page(Lister *lister, bool *too_old, GError **error)
{
    ChangeCursor *cursor = &lister->cursor;
    if (cursor->part == AT_REMOVALS && position_equal(cursor->since, (Position){0}))
        move_to_object(cursor, 0);
    if (cursor->part == AT_REMOVALS) {
        Position floor;
        if (!removals_floor(lister->index, &floor, error))
            return false;
        *too_old = !position_within(floor, cursor->since);
        if (!*too_old && !list_removals(lister, error))
            return false;
    }
    return (cursor->part != WITHIN_OBJECT || resume_object(lister, error)) &&
           (cursor->part != AT_OBJECT || list_objects(lister, error));
}

static bool makes_sense(const ChangeCursor *cursor)
{
    return cursor->part <= AT_END && cursor->id <= MAX_INDEX_KEY &&
           cursor->within <= MAX_INDEX_KEY && cursor->since.stream <= MAX_INDEX_KEY &&
           cursor->since.block <= MAX_INDEX_KEY;
}

GBytes *list_changes(Database *index, ChangeCursor *cursor, bool *at_end, bool *too_old,
                     GError **error)
{
    *at_end = *too_old = false;
    if (!makes_sense(cursor)) {
        fail(error, EBADMSG, "the cursor among the changes makes no sense");
        return NULL;
    }
    g_autoptr(GByteArray) page = g_byte_array_new();
    Lister lister = {index, *cursor, page};
    if (!fill_page(&lister, too_old, error) || *too_old)
        return NULL;
    *cursor = lister.cursor;
    *at_end = cursor->part == AT_END;
    return g_byte_array_free_to_bytes(g_steal_pointer(&page));
}
