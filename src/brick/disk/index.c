#include "brick/disk/index.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

bool rows_attributes(Rows *rows, int column, Attributes *attributes)
{
    *attributes = (Attributes){0};
    Codec reader = codec_reader(rows_bytes(rows, column));
    codec_attributes(&reader, attributes);
    return rows_require(rows, !reader.failed);
}

bool rows_name(Rows *rows, int column, EntryName *name)
{
    Bytes bytes = rows_bytes(rows, column);
    if (!rows_require(rows, bytes.size > 0 && bytes.size <= NAME_MAX &&
                                !memchr(bytes.data, 0, bytes.size)))
        return false;
    memcpy(name->text, bytes.data, bytes.size);
    name->text[bytes.size] = '\0';
    return true;
}

bool index_get_object(Database *index, ObjectId id, Attributes *attributes, bool *destroyed,
                      GError **error)
{
    g_auto(Rows) rows = database_select(index, "SELECT attributes FROM objects WHERE id = ?",
                                        VALUES(number_value(id)));
    *attributes = (Attributes){0};
    bool found = rows_next(&rows);
    bool gone = found && rows_is_null(&rows, 0);
    if (found && !gone && rows_attributes(&rows, 0, attributes))
        rows_require(&rows, attributes->id == id);
    if (destroyed)
        *destroyed = gone;
    return rows_check(&rows, error);
}

static bool put_row(Database *index, ObjectId id, Value links, Value attributes, Position changed,
                    GError **error)
{
    return database_run(index, "INSERT OR REPLACE INTO objects VALUES (?, ?, ?, ?, ?)",
                        VALUES(number_value(id), links, attributes, POSITION_VALUES(changed)),
                        error);
}

static bool stamp_region(Database *index, ObjectId id, Position changed, GError **error)
{
    return database_run(index,
                        "INSERT INTO regions VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE "
                        "SET stream = ?2, block = ?3 WHERE (stream, block) < (?2, ?3)",
                        VALUES(number_value(id / REGION_IDS), POSITION_VALUES(changed)), error);
}

bool index_put_object(Database *index, const Attributes *attributes, Position changed,
                      GError **error)
{
    uint8_t encoding[sizeof(Attributes)];
    Attributes copy = *attributes;
    Codec writer = codec_writer(encoding, sizeof encoding);
    codec_attributes(&writer, &copy);
    return put_row(index, copy.id, number_value(copy.links),
                   bytes_value((Bytes){encoding, writer.at}), changed, error) &&
           stamp_region(index, copy.id, changed, error);
}

bool index_destroy_object(Database *index, const Attributes *attributes, GError **error)
{
    const Value *id = VALUES(number_value(attributes->id));
    return (!S_ISLNK(attributes->mode) ||
            database_run(index, "DELETE FROM targets WHERE id = ?", id, error)) &&
           database_run(index, "DELETE FROM xattrs WHERE id = ?", id, error) &&
           put_row(index, attributes->id, NULL_VALUE, NULL_VALUE, (Position){0}, error);
}

bool index_forget_destroyed(Database *index, GError **error)
{
    return database_run(index,
                        "DELETE FROM regions WHERE region IN (SELECT id / ?1 FROM objects "
                        "  INDEXED BY destroyed WHERE links IS NULL) "
                        "AND NOT EXISTS (SELECT 1 FROM objects WHERE links IS NOT NULL "
                        "  AND id BETWEEN region * ?1 AND region * ?1 + (?1 - 1))",
                        VALUES(number_value(REGION_IDS)), error) &&
           database_run(index, "DELETE FROM objects INDEXED BY destroyed WHERE links IS NULL", NULL,
                        error);
}

bool index_raise_highest(Database *index, uint64_t key, GError **error)
{
    return database_run(index, "UPDATE state SET highest = ?1 WHERE highest < ?1",
                        VALUES(number_value(key)), error);
}

bool index_get_highest(Database *index, uint64_t *key, GError **error)
{
    return database_get_number(index, "SELECT highest FROM state", NULL, key, error);
}

Link link_at(ObjectId directory, const char *name)
{
    Link link = {.directory = directory};
    g_strlcpy(link.name.text, name, sizeof link.name.text);
    return link;
}

// The plain tree is reached by these names, so a damaged one must not lead out of it.
bool rows_entry_name(Rows *rows, int column, EntryName *name)
{
    return rows_name(rows, column, name) &&
           rows_require(rows, !strchr(name->text, '/') && !g_str_equal(name->text, ".") &&
                                  !g_str_equal(name->text, ".."));
}

bool rows_next_link(Rows *rows, Link *link)
{
    if (!rows_next(rows) || !rows_entry_name(rows, 1, &link->name))
        return false;
    link->directory = rows_number(rows, 0);
    link->cookie = rows_number(rows, 2);
    link->child = rows_number(rows, 3);
    link->type = (uint32_t)rows_number(rows, 4);
    link->changed = rows_position(rows, 5);
    return rows_require(rows, link->child > ROOT_ID);
}

// Leaves `link` alone if there is no row.
static bool select_link(Database *index, const char *sql, const Value *values, Link *link,
                        GError **error)
{
    g_auto(Rows) rows = database_select(index, sql, values);
    return rows_next_link(&rows, link) || rows_check(&rows, error);
}

bool index_get_link(Database *index, ObjectId directory, const char *name, Link *link,
                    GError **error)
{
    *link = link_at(directory, name);
    return select_link(index, SELECT_LINK "WHERE directory = ? AND name = ?",
                       VALUES(number_value(directory), name_value(name)), link, error);
}

bool index_next_link(Database *index, ObjectId directory, Cookie after, Link *link, GError **error)
{
    link->child = 0;
    return select_link(index, SELECT_LINK "WHERE directory = ? AND cookie > ? ORDER BY cookie",
                       VALUES(number_value(directory), number_value(after)), link, error);
}

bool index_get_link_to(Database *index, ObjectId directory, Link *link, GError **error)
{
    link->child = 0;
    return select_link(index, SELECT_LINK "WHERE child = ? AND type = " DIRECTORY_TYPE,
                       VALUES(number_value(directory)), link, error);
}

bool index_get_link_by_cookie(Database *index, ObjectId directory, Cookie cookie, Link *link,
                              GError **error)
{
    link->child = 0;
    return select_link(index, SELECT_LINK "WHERE directory = ? AND cookie = ?",
                       VALUES(number_value(directory), number_value(cookie)), link, error);
}

bool index_get_names(Database *index, ObjectId id, GArray *links, GError **error)
{
    g_auto(Rows) rows = database_select(
        index, SELECT_LINK "WHERE child = ? AND type != " DIRECTORY_TYPE, VALUES(number_value(id)));
    for (Link link; rows_next_link(&rows, &link);)
        g_array_append_val(links, link);
    return rows_check(&rows, error);
}

bool index_add_link(Database *index, const Link *link, GError **error)
{
    return database_run(index, "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)",
                        VALUES(number_value(link->directory), name_value(link->name.text),
                               number_value(link->cookie), number_value(link->child),
                               number_value(link->type), POSITION_VALUES(link->changed)),
                        error);
}

bool index_remove_link(Database *index, const Link *link, GError **error)
{
    return database_run(index, "DELETE FROM entries WHERE directory = ? AND name = ?",
                        VALUES(number_value(link->directory), name_value(link->name.text)), error);
}

bool index_trace(Database *index, ObjectId directory, DirectoryTest *is_known, void *context,
                 GArray *links, GError **error)
{
    while (directory != ROOT_ID && !(is_known && is_known(context, directory))) {
        Link link;
        if (!index_get_link_to(index, directory, &link, error))
            return false;
        if (!link.child)
            return fail(error, ENOENT, "the directory has no name");
        g_array_append_val(links, link);
        directory = link.directory;
        // A walk that goes round comes to meet its own midpoint.
        if (directory == g_array_index(links, Link, links->len / 2).child)
            return fail(error, EUCLEAN, "the index has a cycle of directories");
    }
    return true;
}

char *index_path_of(Database *index, ObjectId id)
{
    if (id == ROOT_ID)
        return g_strdup("/");
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
    Link link;
    if (index_get_link_to(index, id, &link, NULL) && link.child)
        g_array_append_val(links, link);
    bool is_named = index_get_names(index, id, links, NULL) && links->len > 0;
    g_array_set_size(links, is_named);
    if (!is_named ||
        !index_trace(index, g_array_index(links, Link, 0).directory, NULL, NULL, links, NULL))
        return g_strdup_printf("object %016" PRIx64 ", which has no name", id);
    GString *path = g_string_new(NULL);
    for (unsigned i = links->len; i-- > 0;)
        g_string_append_printf(path, "/%s", g_array_index(links, Link, i).name.text);
    return g_string_free(path, FALSE);
}
