// The objects' files, by id. Directories and device nodes have none.
// A function that fails leaves the cause in errno.
#pragma once

#include "brick/disk/claims.h"
#include "brick/disk/look.h"

#include <sys/stat.h>

typedef struct Objects Objects;

// `claims` is borrowed, and may be NULL. No function here takes early data out of a file while its
// claim is live.
Objects *objects_open(Descriptor private_directory, Claims *claims);
Claims *objects_claims(const Objects *objects);
void objects_close(Objects *objects);

// These three replace what an earlier run left under the id. The first sets `*shown`.
bool objects_make_file(Objects *objects, ObjectId id, mode_t mode, Look *shown);
bool objects_make_symlink(Objects *objects, ObjectId id, Bytes target);
bool objects_make_special(Objects *objects, ObjectId id, mode_t type);
// It need not exist. The first is for an object that has been destroyed, and so has no claim.
bool objects_remove(Objects *objects, ObjectId id);
bool objects_remove_unclaimed(Objects *objects, ObjectId id);

// A regular file, open to read and write; or -1. Borrowed until another is asked for.
Descriptor objects_file(Objects *objects, ObjectId id);
// For a file that cannot be opened so, because someone is running it from the plain tree. If the
// program has ended meanwhile, the file stays.
bool objects_replace_with_copy(Objects *objects, ObjectId id);
// These two take what objects_file gave. The second clears `range` as far as the page in which the
// file ends, at `length`.
bool objects_set_length(Objects *objects, ObjectId id, Descriptor file, uint64_t length);
bool objects_clear(Objects *objects, ObjectId id, Descriptor file, Range range, uint64_t length);
bool objects_change_look(Objects *objects, ObjectId id, mode_t type, Look wanted, Look *shown);

// Makes `name` in `directory` a hard link to the object.
bool objects_link(Objects *objects, ObjectId id, Descriptor directory, const char *name);
// The reverse, for an object that has no file.
bool objects_take_back(Objects *objects, ObjectId id, Descriptor directory, const char *name);
bool objects_stat(Objects *objects, ObjectId id, struct stat *status);
bool objects_points_to(Objects *objects, ObjectId id, Bytes target);

// The ids (ObjectId) of all that have a file, or NULL.
GArray *objects_list(Objects *objects);
// For those who do not have the store: its journal, and whoever looks at a brick that is not open.
Descriptor object_open_to_read(Descriptor private_directory, ObjectId id);
Descriptor object_open_to_append(Descriptor private_directory, ObjectId id, bool may_make);
bool object_sync_name(Descriptor private_directory, ObjectId id);

// Closes all that is open, which someone may have removed.
void objects_forget(Objects *objects);
typedef bool ObjectTest(void *context, ObjectId id);
bool objects_remove_strays(Objects *objects, ObjectTest *is_stray, void *context);
