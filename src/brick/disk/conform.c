// Space is freed before any is taken: first the files are cut and punched, then the plain tree lets
// go of what is destroyed, and only then is space reserved. Looks come last, as all else spoils
// them.
#include "brick/disk/conform.h"

#include "brick/disk/repair.h"

#include <errno.h>

bool conform_note_object(Database *index, ObjectId id, uint64_t first, uint64_t beyond,
                         GError **error)
{
    return database_run(index, "INSERT OR IGNORE INTO stale_objects VALUES (?, ?, ?)",
                        VALUES(number_value(id), number_value(first), number_value(beyond)), error);
}

bool conform_note_name(Database *index, const Link *link, GError **error)
{
    return database_run(index, "INSERT INTO stale_names VALUES (?, ?)",
                        VALUES(number_value(link->directory), name_value(link->name.text)), error);
}

bool conform_add_chores(Database *index, unsigned chores, GError **error)
{
    return database_run(index, "UPDATE state SET chores = chores | ?", VALUES(number_value(chores)),
                        error);
}

bool conform_get_chores(Database *index, unsigned *chores, GError **error)
{
    uint64_t number;
    bool found = database_get_number(index, "SELECT chores FROM state", NULL, &number, error);
    *chores = (unsigned)number;
    return found;
}

typedef bool RangeAction(Contents *contents, const File *file, Range range, GError **error);

// Notes may overlap, and each range is acted on once.
static bool for_each_noted_range(Parts parts, const File *file, RangeAction *action, GError **error)
{
    g_auto(Rows) rows = database_select(
        parts.index, "SELECT first, beyond FROM stale_objects WHERE id = ? ORDER BY first",
        VALUES(number_value(file->id)));
    Range pending = {0};
    while (rows_next(&rows)) {
        Range next =
            range_between(rows_number(&rows, 0) * CHUNK_BYTES, rows_number(&rows, 1) * CHUNK_BYTES);
        if (next.offset <= range_end(pending)) {
            pending = range_between(pending.offset, MAX(range_end(pending), range_end(next)));
            continue;
        }
        if (!action(parts.contents, file, pending, error))
            return false;
        pending = next;
    }
    return rows_check(&rows, error) && action(parts.contents, file, pending, error);
}

static bool has_type(Parts parts, const Attributes *attributes)
{
    struct stat found;
    return objects_stat(parts.objects, attributes->id, &found) &&
           (found.st_mode & S_IFMT) == (attributes->mode & S_IFMT);
}

static bool shape_file(Parts parts, const Attributes *attributes, GError **error)
{
    File file = {attributes->id, attributes->size};
    struct stat found = {0};
    if (!objects_stat(parts.objects, file.id, &found) && errno != ENOENT)
        return fail_file(error, "find", file.id);
    if (!S_ISREG(found.st_mode))
        return repair_remake(parts.contents, &file, error) &&
               conform_note_object(parts.index, file.id, 0, MAX_CHUNKS, error);
    return repair_length(parts.contents, &file, error) &&
           for_each_noted_range(parts, &file, repair_holes, error);
}

static bool shape_symlink(Parts parts, ObjectId id, GError **error)
{
    g_auto(Rows) rows = database_select(parts.index, "SELECT target FROM targets WHERE id = ?",
                                        VALUES(number_value(id)));
    if (rows_next(&rows) && !objects_points_to(parts.objects, id, rows_bytes(&rows, 0))) {
        tree_make_symlink(parts.tree, id, rows_bytes(&rows, 0));
        tree_relink(parts.tree, id);
    }
    return rows_check(&rows, error);
}

static bool shape(Parts parts, const Attributes *attributes, GError **error)
{
    uint32_t type = attributes->mode & S_IFMT;
    if (type == S_IFREG)
        return shape_file(parts, attributes, error);
    if (type == S_IFLNK)
        return shape_symlink(parts, attributes->id, error);
    if ((type == S_IFIFO || type == S_IFSOCK) && !has_type(parts, attributes)) {
        tree_make_special(parts.tree, attributes->id, type);
        tree_relink(parts.tree, attributes->id);
    }
    return true;
}

static bool finish(Parts parts, const Attributes *attributes, GError **error)
{
    File file = {attributes->id, attributes->size};
    // Setting the length has freed what was reserved past it.
    if (S_ISREG(attributes->mode) &&
        !(for_each_noted_range(parts, &file, repair_reserve, error) &&
          repair_reserve(parts.contents, &file, range_between(file.length, MAX_FILE_BYTES), error)))
        return false;
    tree_change_look(parts.tree, attributes, &(Look){0});
    return true;
}

bool conform_object(Parts parts, const Attributes *attributes, GError **error)
{
    parts.contents->repairs.need_sync = true;
    return conform_note_object(parts.index, attributes->id, 0, MAX_CHUNKS, error) &&
           shape(parts, attributes, error) && finish(parts, attributes, error) &&
           database_run(parts.index, "DELETE FROM stale_objects WHERE id = ?",
                        VALUES(number_value(attributes->id)), error);
}

static bool remove_leftovers(Parts parts, ObjectId id, GError **error)
{
    Attributes attributes;
    bool is_destroyed = false;
    if (!index_get_object(parts.index, id, &attributes, &is_destroyed, error))
        return false;
    if (attributes.id)
        return conform_object(parts, &attributes, error);
    parts.contents->repairs.need_sync = true;
    return is_destroyed || objects_remove_unclaimed(parts.objects, id) ||
           fail_file(error, "remove", id);
}

GArray *conform_claimed(Parts parts, GError **error)
{
    Claims *claims = objects_claims(parts.objects);
    g_autoptr(GArray) ids = claims_list(claims);
    for (unsigned i = ids->len; i-- > 0;) {
        ObjectId id = g_array_index(ids, ObjectId, i);
        if (claims_is_live(claims, id))
            g_array_remove_index_fast(ids, i);
        else if (claims_may_have_leftovers(claims, id) && !remove_leftovers(parts, id, error))
            return NULL;
    }
    return g_steal_pointer(&ids);
}

typedef bool ObjectAction(Parts parts, const Attributes *attributes, GError **error);

static bool for_each_noted_object(Parts parts, ObjectAction *action, GError **error)
{
    for (ObjectId id = 0;;) {
        Attributes attributes;
        if (!database_get_number(parts.index,
                                 "SELECT id FROM stale_objects WHERE id > ? ORDER BY id",
                                 VALUES(number_value(id)), &id, error))
            return false;
        if (id == 0)
            return true;
        if (!index_get_object(parts.index, id, &attributes, NULL, error) ||
            (attributes.id && !action(parts, &attributes, error)))
            return false;
    }
}

static bool doubt_noted_names(Parts parts, GError **error)
{
    g_auto(Rows) rows =
        database_select(parts.index, "SELECT directory, name FROM stale_names", NULL);
    for (EntryName name; rows_next(&rows) && rows_entry_name(&rows, 1, &name);)
        tree_doubt(parts.tree, rows_number(&rows, 0), name.text);
    return rows_check(&rows, error);
}

static bool is_stray(void *index, ObjectId id)
{
    Attributes attributes;
    return index_get_object(index, id, &attributes, NULL, NULL) && !attributes.id;
}

static bool note_everything(Parts parts, GError **error)
{
    tree_doubt_all(parts.tree);
    return database_run(
        parts.index,
        "INSERT OR IGNORE INTO stale_objects SELECT id, 0, ? FROM objects WHERE links IS NOT NULL",
        VALUES(number_value(MAX_CHUNKS)), error);
}

static bool strike_out(Database *index, GError **error)
{
    return database_run(index, "DELETE FROM stale_objects", NULL, error) &&
           database_run(index, "DELETE FROM stale_names", NULL, error) &&
           database_run(index, "UPDATE state SET chores = 0", NULL, error);
}

bool conform(Parts parts, GError **error)
{
    unsigned chores;
    if (!conform_get_chores(parts.index, &chores, error))
        return false;
    if (chores == 0)
        return true;
    parts.contents->repairs.need_sync = true;
    objects_forget(parts.objects);
    // From here on the tree only notes what changes, until the objects are ready for it.
    tree_doubt(parts.tree, ROOT_ID, NULL);
    if (chores & CHORE_STRAYS && !objects_remove_strays(parts.objects, is_stray, parts.index))
        return fail_errno(error, "cannot remove stray objects");
    if ((chores & CHORE_EVERYTHING && !note_everything(parts, error)) ||
        !doubt_noted_names(parts, error) || !for_each_noted_object(parts, shape, error))
        return false;
    tree_mend(parts.tree);
    if (!for_each_noted_object(parts, finish, error))
        return false;
    tree_mend(parts.tree);
    return strike_out(parts.index, error);
}
