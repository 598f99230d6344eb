// The index: the truth about names, attributes and allocation. This has its schema, and the rows
// that more than one part of the store uses.
#pragma once

#include "brick/disk/database.h"
#include "wire/attributes.h"

#include <limits.h>

// The largest id or cookie that the index keeps in order.
#define MAX_INDEX_KEY ((uint64_t)INT64_MAX)

bool index_create(const char *brick_path, GError **error);
Database *index_open(const char *brick_path, Position *checkpoint, GError **error);
bool index_commit(Database *index, Position checkpoint, GError **error);

// `attributes->id` is 0 if there is no such object. `*destroyed`, if given, says that there was
// one whose file is yet to be removed.
bool index_get_object(Database *index, ObjectId id, Attributes *attributes, bool *destroyed,
                      GError **error);
bool index_put_object(Database *index, const Attributes *attributes, Position changed,
                      GError **error);
// Drops all that it has, but for a row that stays until its file is removed.
bool index_destroy_object(Database *index, const Attributes *attributes, Position changed,
                          GError **error);

typedef struct EntryName {
    char text[NAME_MAX + 1];
} EntryName;

// A directory entry.
typedef struct Link {
    ObjectId directory;
    EntryName name;
    Cookie cookie;
    ObjectId child; // 0 if there is no such entry
    uint32_t type;  // the child's S_IFMT bits
} Link;

// An entry that names nothing yet.
Link link_at(ObjectId directory, const char *name);

bool index_get_link(Database *index, ObjectId directory, const char *name, Link *link,
                    GError **error);
// The entry of `directory` with the lowest cookie above `after`.
bool index_next_link(Database *index, ObjectId directory, Cookie after, Link *link, GError **error);
// The entry that names `directory`. The root and removed directories have none.
bool index_get_link_to(Database *index, ObjectId directory, Link *link, GError **error);
bool index_add_link(Database *index, const Link *link, GError **error);
bool index_remove_link(Database *index, const Link *link, GError **error);

// Appends the Link to `directory`, then the one to its parent, and so on, until the root or a
// directory for which `is_known` holds. Code ENOENT if the directory has been removed.
typedef bool DirectoryTest(void *context, ObjectId directory);
bool index_trace(Database *index, ObjectId directory, DirectoryTest *is_known, void *context,
                 GArray *links, GError **error);

// Each fails the statement if the column is damaged.
bool rows_attributes(Rows *rows, int column, Attributes *attributes);
bool rows_name(Rows *rows, int column, EntryName *name);
