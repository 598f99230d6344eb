#include "brick/disk/query.h"

#include "brick/disk/scrub.h"
#include "brick/disk/verify.h"

#include <errno.h>
#include <sys/stat.h>

// Far above what a mount asks for. It keeps a senseless limit from taking the brick's memory.
#define MAX_ANSWER_BYTES (64 * MIB)
#define SELECT_ENTRY                                                                               \
    "SELECT name, cookie, attributes FROM entries CROSS JOIN objects ON id = child "               \
    "WHERE attributes IS NOT NULL AND directory = ? "

// Adds the current row to the answer, or fails the statement.
typedef void RowWriter(GByteArray *answer, Rows *rows);

static void write_attributes(GByteArray *answer, Rows *rows)
{
    Attributes attributes;
    if (rows_attributes(rows, 0, &attributes))
        answer_add_attributes(answer, attributes);
}

static void write_entry(GByteArray *answer, Rows *rows)
{
    EntryName name;
    Entry entry = {.name = name.text, .cookie = rows_number(rows, 1)};
    if (rows_name(rows, 0, &name) && rows_attributes(rows, 2, &entry.attributes))
        answer_add_entry(answer, entry);
}

static void write_target(GByteArray *answer, Rows *rows)
{
    Bytes target = rows_bytes(rows, 0);
    g_byte_array_append(answer, target.data, (guint)target.size);
}

static void write_xattr(GByteArray *answer, Rows *rows)
{
    EntryName name;
    if (rows_name(rows, 0, &name))
        answer_add_xattr(answer, (Xattr){name.text, rows_bytes(rows, 1)});
}

static bool check_size(uint64_t size, GError **error)
{
    return size <= MAX_ANSWER_BYTES || fail(error, E2BIG, "the answer would be too large");
}

static GBytes *answer_rows(Database *index, const char *sql, const Value *values, RowWriter *write,
                           GError **error)
{
    g_autoptr(GByteArray) answer = g_byte_array_new();
    g_auto(Rows) rows = database_select(index, sql, values);
    while (answer->len <= MAX_ANSWER_BYTES && rows_next(&rows))
        write(answer, &rows);
    if (!rows_check(&rows, error) || !check_size(answer->len, error))
        return NULL;
    return g_byte_array_free_to_bytes(g_steal_pointer(&answer));
}

static GBytes *answer_read(Database *index, Contents *contents, const Query *query, GError **error)
{
    Attributes attributes;
    if (!index_get_object(index, query->id, &attributes, NULL, error))
        return NULL;
    if (!S_ISREG(attributes.mode) || query->from >= attributes.size || query->limit == 0)
        return g_bytes_new(NULL, 0);
    Range range = {query->from, MIN(query->limit, attributes.size - query->from)};
    if (!check_size(range.length, error))
        return NULL;
    return verify_read(contents, &(File){query->id, attributes.size}, range, error);
}

static GBytes *answer_ranges(Chunks *chunks, const Query *query, GError **error)
{
    g_autoptr(GByteArray) answer = g_byte_array_new();
    uint64_t from = query->from;
    for (uint32_t count = 0; count < query->limit && from < MAX_FILE_BYTES; count++) {
        Range run;
        if (!chunks_first_run(chunks, query->id, chunk_allocated,
                              range_between(from, MAX_FILE_BYTES), &run, error) ||
            !check_size(answer->len, error))
            return NULL;
        if (run.length == 0)
            break;
        answer_add_range(answer, run);
        from = range_end(run);
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&answer));
}

GBytes *query_answer(Parts parts, const Query *query, GError **error)
{
    Database *index = parts.index;
    Value id = number_value(query->id);
    Value from = number_value(MIN(query->from, MAX_INDEX_KEY));
    Value limit = number_value(query->limit);
    Bytes name = {(const uint8_t *)query->name, strnlen(query->name, sizeof query->name)};
    switch (query->type) {
    case QUERY_ATTRIBUTES:
        return answer_rows(index,
                           "SELECT attributes FROM objects WHERE id = ? AND attributes IS NOT NULL",
                           VALUES(id), write_attributes, error);
    case QUERY_LOOKUP:
        return answer_rows(index, SELECT_ENTRY "AND name = ?", VALUES(id, bytes_value(name)),
                           write_entry, error);
    case QUERY_LIST:
        return answer_rows(index, SELECT_ENTRY "AND cookie > ? ORDER BY cookie LIMIT ?",
                           VALUES(id, from, limit), write_entry, error);
    case QUERY_READ:
        return answer_read(index, parts.contents, query, error);
    case QUERY_TARGET:
        return answer_rows(index, "SELECT target FROM targets WHERE id = ?", VALUES(id),
                           write_target, error);
    case QUERY_XATTRS:
        return answer_rows(index, "SELECT name, value FROM xattrs WHERE id = ? ORDER BY name",
                           VALUES(id), write_xattr, error);
    case QUERY_RANGES:
        return answer_ranges(&parts.contents->chunks, query, error);
    case QUERY_ORPHANS:
        return answer_rows(index,
                           "SELECT attributes FROM objects INDEXED BY orphans "
                           "WHERE links = 0 AND id > ? ORDER BY id LIMIT ?",
                           VALUES(from, limit), write_attributes, error);
    case QUERY_SCRUB:
        return scrub_pieces(parts, query, error);
    case QUERY_WEIGH:
        return scrub_weigh(index, query, error);
    }
    fail(error, EINVAL, "the query has no known type");
    return NULL;
}
