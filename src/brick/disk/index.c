#include "brick/disk/index.h"

#include "brick/disk/layout.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#define INDEX_FORMAT 1
// S_IFDIR, for SQL.
#define DIRECTORY_TYPE "16384"
#define SELECT_LINK "SELECT directory, name, cookie, child, type FROM entries "

static const char schema[] =
    "CREATE TABLE checkpoint (stream INTEGER NOT NULL, block INTEGER NOT NULL);"
    "INSERT INTO checkpoint VALUES (0, 0);"

    "CREATE TABLE objects (id INTEGER PRIMARY KEY, links INTEGER, attributes BLOB,"
    "  changed_stream INTEGER NOT NULL, changed_block INTEGER NOT NULL);"
    "CREATE INDEX orphans ON objects (id) WHERE links = 0;"
    "CREATE INDEX destroyed ON objects (id) WHERE links IS NULL;"

    "CREATE TABLE entries (directory INTEGER, name BLOB, cookie INTEGER NOT NULL,"
    "  child INTEGER NOT NULL, type INTEGER NOT NULL, PRIMARY KEY (directory, name)) WITHOUT ROWID;"
    "CREATE UNIQUE INDEX listing ON entries (directory, cookie);"
    "CREATE UNIQUE INDEX directories ON entries (child) WHERE type = " DIRECTORY_TYPE ";"

    "CREATE TABLE chunks (id INTEGER, number INTEGER, pages INTEGER NOT NULL, sum INTEGER,"
    "  PRIMARY KEY (id, number)) WITHOUT ROWID;"
    "CREATE INDEX unsummed ON chunks (id, number) WHERE sum IS NULL;"

    "CREATE TABLE targets (id INTEGER PRIMARY KEY, target BLOB NOT NULL);"
    "CREATE TABLE xattrs (id INTEGER NOT NULL, name BLOB NOT NULL, value BLOB NOT NULL,"
    "  UNIQUE (id, name));"

    "PRAGMA user_version = " G_STRINGIFY(INDEX_FORMAT) ";";

// Resolved, so that SQLite may refuse every symbolic link and takes nothing for a URI.
static char *index_path(const char *brick_path, GError **error)
{
    char resolved[PATH_MAX];
    if (realpath(brick_path, resolved))
        return g_build_filename(resolved, PRIVATE_NAME, INDEX_NAME, NULL);
    fail_errno(error, "cannot find the index");
    return NULL;
}

bool index_create(const char *brick_path, GError **error)
{
    g_autofree char *path = index_path(brick_path, error);
    return path && database_create(path, schema, error);
}

static bool check_format(Database *index, GError **error)
{
    g_auto(Rows) rows = database_select(index, "PRAGMA user_version", NULL);
    uint64_t format = rows_next(&rows) ? rows_number(&rows, 0) : 0;
    if (!rows_check(&rows, error))
        return false;
    if (format > INDEX_FORMAT)
        return fail(error, ENOTSUP, "the index has a newer format; use a newer mwfs");
    return format == INDEX_FORMAT || fail(error, EUCLEAN, "the index has lost its contents");
}

static bool read_checkpoint(Database *index, Position *checkpoint, GError **error)
{
    g_auto(Rows) rows = database_select(index, "SELECT stream, block FROM checkpoint", NULL);
    if (!rows_next(&rows))
        return rows_check(&rows, error) && fail(error, EUCLEAN, "the index has lost its position");
    *checkpoint = (Position){rows_number(&rows, 0), rows_number(&rows, 1)};
    return true;
}

Database *index_open(const char *brick_path, Position *checkpoint, GError **error)
{
    g_autofree char *path = index_path(brick_path, error);
    Database *index = path ? database_open(path, error) : NULL;
    if (index && check_format(index, error) && read_checkpoint(index, checkpoint, error))
        return index;
    database_close(index);
    return NULL;
}

bool index_commit(Database *index, Position checkpoint, GError **error)
{
    return database_run(index, "UPDATE checkpoint SET stream = ?, block = ?",
                        VALUES(number_value(checkpoint.stream), number_value(checkpoint.block)),
                        error) &&
           database_commit(index, error);
}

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
                        VALUES(number_value(id), links, attributes, number_value(changed.stream),
                               number_value(changed.block)),
                        error);
}

bool index_put_object(Database *index, const Attributes *attributes, Position changed,
                      GError **error)
{
    uint8_t encoding[sizeof(Attributes)];
    Attributes copy = *attributes;
    Codec writer = codec_writer(encoding, sizeof encoding);
    codec_attributes(&writer, &copy);
    return put_row(index, copy.id, number_value(copy.links),
                   bytes_value((Bytes){encoding, writer.at}), changed, error);
}

bool index_destroy_object(Database *index, const Attributes *attributes, Position changed,
                          GError **error)
{
    const Value *id = VALUES(number_value(attributes->id));
    return database_run(index,
                        S_ISLNK(attributes->mode) ? "DELETE FROM targets WHERE id = ?"
                                                  : "DELETE FROM chunks WHERE id = ?",
                        id, error) &&
           database_run(index, "DELETE FROM xattrs WHERE id = ?", id, error) &&
           put_row(index, attributes->id, NULL_VALUE, NULL_VALUE, changed, error);
}

Link link_at(ObjectId directory, const char *name)
{
    Link link = {.directory = directory};
    g_strlcpy(link.name.text, name, sizeof link.name.text);
    return link;
}

// The plain tree is reached by these names, so a damaged one must not lead out of it.
static bool stays_inside(const char *name)
{
    return !strchr(name, '/') && !g_str_equal(name, ".") && !g_str_equal(name, "..");
}

// Leaves `link` alone if there is no row.
static bool select_link(Database *index, const char *sql, const Value *values, Link *link,
                        GError **error)
{
    g_auto(Rows) rows = database_select(index, sql, values);
    if (rows_next(&rows) && rows_name(&rows, 1, &link->name)) {
        link->directory = rows_number(&rows, 0);
        link->cookie = rows_number(&rows, 2);
        link->child = rows_number(&rows, 3);
        link->type = (uint32_t)rows_number(&rows, 4);
        rows_require(&rows, stays_inside(link->name.text) && link->child > ROOT_ID);
    }
    return rows_check(&rows, error);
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

bool index_add_link(Database *index, const Link *link, GError **error)
{
    return database_run(index, "INSERT INTO entries VALUES (?, ?, ?, ?, ?)",
                        VALUES(number_value(link->directory), name_value(link->name.text),
                               number_value(link->cookie), number_value(link->child),
                               number_value(link->type)),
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
