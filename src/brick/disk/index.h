// The index: the truth about names, attributes and allocation. This has the rows that more than
// one part of the store uses.
#pragma once

#include "brick/disk/database.h"
#include "wire/attributes.h"

#include <limits.h>

// The largest id or cookie that the index keeps in order.
#define MAX_INDEX_KEY ((uint64_t)INT64_MAX)

// So many consecutive ids share a row with their latest stamp, which lets a search for changes pass
// over them.
#define REGION_IDS 256
// S_IFDIR, for SQL.
#define DIRECTORY_TYPE "16384"
#define SELECT_LINK "SELECT directory, name, cookie, child, type, stream, block FROM entries "

// `attributes->id` is 0 if there is no such object. `*destroyed`, if given, says that there was
// one whose file is yet to be removed.
bool index_get_object(Database *index, ObjectId id, Attributes *attributes, bool *destroyed,
                      GError **error);
bool index_put_object(Database *index, const Attributes *attributes, Position changed,
                      GError **error);
// Drops its target and xattrs. A row stays until index_forget_destroyed, once its file is removed.
bool index_destroy_object(Database *index, const Attributes *attributes, GError **error);
bool index_forget_destroyed(Database *index, GError **error);

// The highest id or cookie that the index has ever had.
bool index_raise_highest(Database *index, uint64_t key, GError **error);
bool index_get_highest(Database *index, uint64_t *key, GError **error);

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
    Position changed;
} Link;

// An entry that names nothing yet.
Link link_at(ObjectId directory, const char *name);

bool index_get_link(Database *index, ObjectId directory, const char *name, Link *link,
                    GError **error);
// The entry of `directory` with the lowest cookie above `after`.
bool index_next_link(Database *index, ObjectId directory, Cookie after, Link *link, GError **error);
// The entry that names `directory`. The root and removed directories have none.
bool index_get_link_to(Database *index, ObjectId directory, Link *link, GError **error);
bool index_get_link_by_cookie(Database *index, ObjectId directory, Cookie cookie, Link *link,
                              GError **error);
// Appends each Link to an object that is no directory.
bool index_get_names(Database *index, ObjectId id, GArray *links, GError **error);
bool index_add_link(Database *index, const Link *link, GError **error);
bool index_remove_link(Database *index, const Link *link, GError **error);

// Appends the Link to `directory`, then the one to its parent, and so on, until the root or a
// directory for which `is_known` holds. Code ENOENT if the directory has been removed.
typedef bool DirectoryTest(void *context, ObjectId directory);
bool index_trace(Database *index, ObjectId directory, DirectoryTest *is_known, void *context,
                 GArray *links, GError **error);

// For people: one of its paths in the volume, or else its id. The caller frees it.
char *index_path_of(Database *index, ObjectId id);

// Each fails the statement if the column is damaged.
bool rows_attributes(Rows *rows, int column, Attributes *attributes);
bool rows_name(Rows *rows, int column, EntryName *name);
bool rows_entry_name(Rows *rows, int column, EntryName *name);
// As rows_next, for a SELECT_LINK.
bool rows_next_link(Rows *rows, Link *link);
