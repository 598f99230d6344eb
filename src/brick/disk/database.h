// One SQLite connection that is always inside a transaction. Damage fails with EUCLEAN.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "wire/ids.h"

#include <string.h>

// Follows the name of a database in that of its log.
#define LOG_SUFFIX "-wal"

typedef struct Database Database;

// Makes the file and runs `schema` in it, durably.
bool database_create(const char *path, const char *schema, GError **error);
// What it finds committed is durable on return.
Database *database_open(const char *path, GError **error);
// Writes nothing. The caller sees that nobody else does.
Database *database_open_to_read(const char *path, GError **error);
// Drops what is not committed.
void database_close(Database *database);
// Commits durably, and starts the next transaction.
bool database_commit(Database *database, GError **error);
bool database_roll_back(Database *database, GError **error);
// What is committed is read from the file again.
void database_forget_pages(Database *database);
// Reads every page that is in use.
bool database_verify(Database *database, GError **error);

// A statement's parameter. Bytes are borrowed for as long as the statement runs.
typedef struct Value {
    enum {
        VALUE_NULL,
        VALUE_NUMBER,
        VALUE_BYTES
    } kind;
    uint64_t number; // stored as signed, so only those up to INT64_MAX keep their order
    Bytes bytes;
} Value;

#define VALUES(...) ((const Value[]){__VA_ARGS__})
#define POSITION_VALUES(position) number_value((position).stream), number_value((position).block)
#define NULL_VALUE ((Value){.kind = VALUE_NULL})

static inline Value number_value(uint64_t number)
{
    return (Value){.kind = VALUE_NUMBER, .number = number};
}

static inline Value bytes_value(Bytes bytes)
{
    return (Value){.kind = VALUE_BYTES, .bytes = bytes};
}

static inline Value name_value(const char *name)
{
    return bytes_value((Bytes){(const uint8_t *)name, strlen(name)});
}

// A running statement. Declare it with g_auto.
typedef struct Rows {
    Database *database;
    struct sqlite3_stmt *statement;
    int status;
} Rows;

// `sql` must be a constant: its address finds the prepared statement. `values` has one item for
// each parameter.
Rows database_select(Database *database, const char *sql, const Value *values);
bool database_run(Database *database, const char *sql, const Value *values, GError **error);
// The first column of the first row; 0 if there is none.
bool database_get_number(Database *database, const char *sql, const Value *values, uint64_t *number,
                         GError **error);
// Whether the last INSERT, UPDATE or DELETE did.
bool database_has_changed_rows(const Database *database);

// False at the end, and on a failure, which rows_check tells from the end.
bool rows_next(Rows *rows);
bool rows_check(const Rows *rows, GError **error);
void rows_clear(Rows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rows, rows_clear)

bool rows_is_null(const Rows *rows, int column);
uint64_t rows_number(const Rows *rows, int column);
Position rows_position(const Rows *rows, int column); // and the next
// Valid until the next row.
Bytes rows_bytes(const Rows *rows, int column);
// Fails the statement whose row breaks a rule, as damaged. Returns `rule`.
bool rows_require(Rows *rows, bool rule);
