#include "brick/disk/index_file.h"

#include "brick/disk/index.h"
#include "brick/disk/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define INDEX_FORMAT 1
// A higher number is damage.
#define LAST_FORMAT 127
#define STAMP "stream INTEGER NOT NULL, block INTEGER NOT NULL"

static const char schema[] =
    "CREATE TABLE checkpoint (" STAMP ");"
    "INSERT INTO checkpoint VALUES (0, 0);"
    "CREATE TABLE state (highest INTEGER NOT NULL, floor_stream INTEGER NOT NULL,"
    "  floor_block INTEGER NOT NULL, chores INTEGER NOT NULL);"
    "INSERT INTO state VALUES (0, 0, 0, 0);"

    "CREATE TABLE objects (id INTEGER PRIMARY KEY, links INTEGER, attributes BLOB, " STAMP ");"
    "CREATE INDEX orphans ON objects (id) WHERE links = 0;"
    "CREATE INDEX destroyed ON objects (id) WHERE links IS NULL;"
    "CREATE TABLE regions (region INTEGER PRIMARY KEY, " STAMP ");"

    "CREATE TABLE entries (directory INTEGER, name BLOB, cookie INTEGER NOT NULL,"
    "  child INTEGER NOT NULL, type INTEGER NOT NULL, " STAMP ","
    "  PRIMARY KEY (directory, name)) WITHOUT ROWID;"
    "CREATE UNIQUE INDEX listing ON entries (directory, cookie);"
    "CREATE UNIQUE INDEX directories ON entries (child) WHERE type = " DIRECTORY_TYPE ";"
    "CREATE INDEX names ON entries (child) WHERE type != " DIRECTORY_TYPE ";"

    "CREATE TABLE chunks (id INTEGER, number INTEGER, pages INTEGER NOT NULL,"
    "  wanted INTEGER NOT NULL, " STAMP ", sums BLOB NOT NULL,"
    "  PRIMARY KEY (id, number)) WITHOUT ROWID;"
    "CREATE INDEX wants ON chunks (id, number, wanted) WHERE wanted != 0;"
    "CREATE TABLE stretches (id INTEGER, stretch INTEGER, " STAMP ","
    "  PRIMARY KEY (id, stretch)) WITHOUT ROWID;"

    "CREATE TABLE targets (id INTEGER PRIMARY KEY, target BLOB NOT NULL);"
    "CREATE TABLE xattrs (id INTEGER NOT NULL, name BLOB NOT NULL, value BLOB NOT NULL,"
    "  UNIQUE (id, name));"

    "CREATE TABLE removals (serial INTEGER PRIMARY KEY, kind INTEGER NOT NULL, id INTEGER NOT NULL,"
    "  first INTEGER NOT NULL, beyond INTEGER NOT NULL, " STAMP ");"

    "CREATE TABLE stale_objects (id INTEGER, first INTEGER, beyond INTEGER,"
    "  PRIMARY KEY (id, first, beyond)) WITHOUT ROWID;"
    "CREATE TABLE stale_names (directory INTEGER NOT NULL, name BLOB NOT NULL);"

    "PRAGMA user_version = " G_STRINGIFY(INDEX_FORMAT) ";";

// Resolved, so that SQLite may refuse every symbolic link and takes nothing for a URI.
static char *path_of(const char *brick_path, const char *name, GError **error)
{
    char resolved[PATH_MAX];
    if (realpath(brick_path, resolved))
        return g_build_filename(resolved, PRIVATE_NAME, name, NULL);
    fail_errno(error, "cannot find the index");
    return NULL;
}

bool index_create(const char *brick_path, GError **error)
{
    g_autofree char *path = path_of(brick_path, INDEX_NAME, error);
    return path && database_create(path, schema, error);
}

static bool refuse_newer(uint64_t format, GError **error)
{
    return format <= INDEX_FORMAT || format > LAST_FORMAT ||
           fail(error, ENOTSUP, "the index has a newer format; use a newer mwfs");
}

// Without SQLite, since a newer format may check its pages in another way, and must not be taken
// for damage and replaced.
static bool check_header(const char *path, GError **error)
{
    struct stat status;
    if (lstat(path, &status) != 0 ? errno == ENOENT : !S_ISREG(status.st_mode))
        return fail(error, EUCLEAN, "the index is missing");
    g_auto(Descriptor) file = open_file(AT_FDCWD, path, O_RDONLY, 0);
    if (file < 0)
        return fail_errno(error, "cannot open the index");
    struct {
        char magic[60];
        uint32_t user_version;
    } header;
    if (read_at(file, &header, sizeof header, 0) != sizeof header ||
        strncmp(header.magic, "SQLite format 3", sizeof header.magic) != 0)
        return fail(error, EUCLEAN, "the index has lost its header");
    return refuse_newer(GUINT32_FROM_BE(header.user_version), error);
}

static bool check_format(Database *index, GError **error)
{
    uint64_t format;
    return database_get_number(index, "PRAGMA user_version", NULL, &format, error) &&
           refuse_newer(format, error) &&
           (format == INDEX_FORMAT || fail(error, EUCLEAN, "the index has lost its contents"));
}

static bool read_checkpoint(Database *index, Position *checkpoint, GError **error)
{
    g_auto(Rows) rows = database_select(index, "SELECT stream, block FROM checkpoint", NULL);
    if (!rows_next(&rows))
        return rows_check(&rows, error) && fail(error, EUCLEAN, "the index has lost its position");
    *checkpoint = rows_position(&rows, 0);
    return true;
}

typedef Database *Opener(const char *path, GError **error);

static Database *open_with(Opener *opener, const char *brick_path, Position *checkpoint,
                           GError **error)
{
    g_autofree char *path = path_of(brick_path, INDEX_NAME, error);
    Database *index = path && check_header(path, error) ? opener(path, error) : NULL;
    if (index && check_format(index, error) && read_checkpoint(index, checkpoint, error))
        return index;
    database_close(index);
    return NULL;
}

Database *index_open(const char *brick_path, Position *checkpoint, GError **error)
{
    return open_with(database_open, brick_path, checkpoint, error);
}

Database *index_open_to_read(const char *brick_path, Position *checkpoint, GError **error)
{
    return open_with(database_open_to_read, brick_path, checkpoint, error);
}

bool index_commit(Database *index, Position checkpoint, GError **error)
{
    return database_run(index, "UPDATE checkpoint SET stream = ?, block = ?",
                        VALUES(POSITION_VALUES(checkpoint)), error) &&
           database_commit(index, error);
}

Database *index_begin_new(const char *brick_path, Descriptor private_directory, GError **error)
{
    g_autofree char *path = path_of(brick_path, NEW_INDEX_NAME, error);
    return path && index_discard_new(private_directory, error) &&
                   database_create(path, schema, error)
               ? database_open(path, error)
               : NULL;
}

bool index_discard_new(Descriptor private_directory, GError **error)
{
    return (remove_tree(private_directory, NEW_INDEX_NAME LOG_SUFFIX) &&
            remove_tree(private_directory, NEW_INDEX_NAME)) ||
           fail_errno(error, "cannot remove " NEW_INDEX_NAME);
}

bool index_discard(Descriptor private_directory, GError **error)
{
    return (remove_tree(private_directory, INDEX_NAME) &&
            remove_tree(private_directory, INDEX_NAME LOG_SUFFIX)) ||
           fail_errno(error, "cannot remove the index");
}

// The old log must be gone for good before the new index could be taken for its database. Neither
// log has anything that its database lacks.
bool index_switch_to_new(Descriptor private_directory, GError **error)
{
    return (remove_tree(private_directory, INDEX_NAME LOG_SUFFIX) &&
            fsync(private_directory) == 0 &&
            renameat(private_directory, NEW_INDEX_NAME, private_directory, INDEX_NAME) == 0 &&
            fsync(private_directory) == 0) ||
           fail_errno(error, "cannot replace the index");
}
