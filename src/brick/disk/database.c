#include "brick/disk/database.h"

#include "brick/disk/checked_vfs.h"

#include <errno.h>
#include <sqlite3.h>

// Exclusive locking comes first, so that WAL needs no shared-memory file.
#define READING_SETTINGS                                                                           \
    "PRAGMA locking_mode = EXCLUSIVE;"                                                             \
    "PRAGMA temp_store = MEMORY;"                                                                  \
    "PRAGMA cell_size_check = ON;"                                                                 \
    "PRAGMA trusted_schema = OFF;"
#define PAGE_SETTING "PRAGMA page_size = " G_STRINGIFY(CHECKED_PAGE_BYTES) ";"

// An automatic checkpoint would hide a write or sync that fails.
static const char settings[] = READING_SETTINGS PAGE_SETTING "PRAGMA journal_mode = WAL;"
                                                             "PRAGMA wal_autocheckpoint = 0;"
                                                             "PRAGMA synchronous = FULL;"
                                                             "PRAGMA cache_size = -4096;" // KiB
                                                             "PRAGMA journal_size_limit = 4194304;"
                                                             "PRAGMA secure_delete = OFF;";

struct Database {
    sqlite3 *connection;
    GHashTable *statements; // by the address of their text
};

static int errno_of(int status)
{
    switch (status) {
    case SQLITE_FULL:
        return ENOSPC;
    case SQLITE_CONSTRAINT:
        return EINVAL;
    case SQLITE_BUSY:
        return EBUSY;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return EUCLEAN;
    default:
        return EIO;
    }
}

static bool check(Database *database, int status, GError **error)
{
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    sqlite3 *connection = database->connection;
    // Closing must not write to a database that has failed.
    if (connection)
        sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    int code = errno_of(status);
    return fail(error, code, "the index %s: %s", code == EUCLEAN ? "is damaged" : "failed",
                sqlite3_errcode(connection) == status ? sqlite3_errmsg(connection)
                                                      : sqlite3_errstr(status));
}

static bool execute(Database *database, const char *script, GError **error)
{
    return check(database, sqlite3_exec(database->connection, script, NULL, NULL, NULL), error);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

// It has an effect only on a database that is still empty.
static bool reserve_checksums(Database *database, GError **error)
{
    int bytes = CHECKED_PAGE_RESERVE;
    return check(
        database,
        sqlite3_file_control(database->connection, NULL, SQLITE_FCNTL_RESERVE_BYTES, &bytes),
        error);
}

static bool configure(Database *database, int flags, GError **error)
{
    if (flags & SQLITE_OPEN_READWRITE)
        return reserve_checksums(database, error) && execute(database, settings, error);
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return execute(database, READING_SETTINGS, error);
}

static Database *connect_to(const char *path, int flags, const char *first_script, GError **error)
{
    Database *database = g_new0(Database, 1);
    database->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    flags |= SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_NOFOLLOW;
    if (check(database, sqlite3_open_v2(path, &database->connection, flags, checked_vfs()),
              error) &&
        configure(database, flags, error) && execute(database, first_script, error))
        return database;
    database_close(database);
    return NULL;
}

bool database_create(const char *path, const char *schema, GError **error)
{
    Database *database =
        connect_to(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, "BEGIN", error);
    bool made = database && execute(database, schema, error) &&
                execute(database, "COMMIT; PRAGMA wal_checkpoint", error);
    database_close(database);
    return made;
}

// A process that died inside a commit may have left it in the page cache alone. Moving the log
// into the database syncs both.
Database *database_open(const char *path, GError **error)
{
    return connect_to(path, SQLITE_OPEN_READWRITE, "PRAGMA wal_checkpoint; BEGIN", error);
}

// Unless told that the file is immutable, SQLite would make a log where there is none.
Database *database_open_to_read(const char *path, GError **error)
{
    g_autofree char *log = g_strconcat(path, LOG_SUFFIX, NULL);
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);
    g_autofree char *uri =
        g_strdup_printf("file:%s?immutable=%d", escaped, !g_file_test(log, G_FILE_TEST_IS_REGULAR));
    return connect_to(uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, "BEGIN", error);
}

void database_close(Database *database)
{
    if (!database)
        return;
    g_hash_table_unref(database->statements);
    sqlite3_close(database->connection);
    g_free(database);
}

// The log is emptied at once. Damage to a log would silently undo the commits in it.
bool database_commit(Database *database, GError **error)
{
    return execute(database, "COMMIT; PRAGMA wal_checkpoint; BEGIN", error);
}

bool database_roll_back(Database *database, GError **error)
{
    bool is_over = sqlite3_get_autocommit(database->connection);
    return execute(database, is_over ? "BEGIN" : "ROLLBACK; BEGIN", error);
}

void database_forget_pages(Database *database)
{
    sqlite3_db_release_memory(database->connection);
}

bool database_verify(Database *database, GError **error)
{
    database_forget_pages(database);
    g_auto(Rows) rows = database_select(database, "PRAGMA quick_check(1)", NULL);
    if (rows_next(&rows))
        rows_require(&rows,
                     g_strcmp0((const char *)sqlite3_column_text(rows.statement, 0), "ok") == 0);
    return rows_check(&rows, error);
}

static int prepare(Database *database, const char *sql, sqlite3_stmt **statement)
{
    // Some failures roll the transaction back, and then the tables show an older state.
    if (sqlite3_get_autocommit(database->connection))
        return SQLITE_ABORT;
    *statement = g_hash_table_lookup(database->statements, sql);
    if (*statement) {
        g_assert(!sqlite3_stmt_busy(*statement));
        return SQLITE_OK;
    }
    int status = sqlite3_prepare_v3(database->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                    statement, NULL);
    if (status == SQLITE_OK)
        g_hash_table_insert(database->statements, (void *)sql, *statement);
    return status;
}

static int bind_value(sqlite3_stmt *statement, int parameter, const Value *value)
{
    if (value->kind == VALUE_NULL)
        return sqlite3_bind_null(statement, parameter);
    if (value->kind == VALUE_NUMBER)
        return sqlite3_bind_int64(statement, parameter, (sqlite3_int64)value->number);
    if (value->bytes.size == 0)
        return sqlite3_bind_zeroblob(statement, parameter, 0);
    return sqlite3_bind_blob64(statement, parameter, value->bytes.data, value->bytes.size,
                               SQLITE_STATIC);
}

Rows database_select(Database *database, const char *sql, const Value *values)
{
    Rows rows = {.database = database};
    rows.status = prepare(database, sql, &rows.statement);
    int count = sqlite3_bind_parameter_count(rows.statement);
    for (int i = 0; i < count && rows.status == SQLITE_OK; i++)
        rows.status = bind_value(rows.statement, i + 1, &values[i]);
    return rows;
}

bool database_run(Database *database, const char *sql, const Value *values, GError **error)
{
    g_auto(Rows) rows = database_select(database, sql, values);
    rows_next(&rows);
    return rows_check(&rows, error);
}

bool database_get_number(Database *database, const char *sql, const Value *values, uint64_t *number,
                         GError **error)
{
    g_auto(Rows) rows = database_select(database, sql, values);
    *number = rows_next(&rows) ? rows_number(&rows, 0) : 0;
    return rows_check(&rows, error);
}

bool database_has_changed_rows(const Database *database)
{
    return sqlite3_changes(database->connection) > 0;
}

bool rows_next(Rows *rows)
{
    if (rows->status == SQLITE_OK || rows->status == SQLITE_ROW)
        rows->status = sqlite3_step(rows->statement);
    return rows->status == SQLITE_ROW;
}

bool rows_check(const Rows *rows, GError **error)
{
    return check(rows->database, rows->status, error);
}

void rows_clear(Rows *rows)
{
    sqlite3_reset(rows->statement);
}

bool rows_is_null(const Rows *rows, int column)
{
    return sqlite3_column_type(rows->statement, column) == SQLITE_NULL;
}

uint64_t rows_number(const Rows *rows, int column)
{
    return (uint64_t)sqlite3_column_int64(rows->statement, column);
}

Position rows_position(const Rows *rows, int column)
{
    return (Position){rows_number(rows, column), rows_number(rows, column + 1)};
}

Bytes rows_bytes(const Rows *rows, int column)
{
    const uint8_t *data = sqlite3_column_blob(rows->statement, column);
    return (Bytes){data, (size_t)sqlite3_column_bytes(rows->statement, column)};
}

bool rows_require(Rows *rows, bool rule)
{
    if (!rule)
        rows->status = SQLITE_CORRUPT;
    return rule;
}
