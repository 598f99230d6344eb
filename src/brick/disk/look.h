// How a file of the plain tree looks: its mode, owner and times. Knowing how it looks now saves
// the system calls for what is right already.
#pragma once

#include "brick/disk/files.h"
#include "wire/attributes.h"

#include <sys/stat.h>

// Zero means that nothing is known.
typedef struct Look {
    bool knows_access; // mode, uid and gid
    bool knows_times;
    uint32_t mode; // without the type
    uint32_t uid;
    uint32_t gid;
    Timestamp atime;
    Timestamp mtime;
} Look;

// Whether this thread may give files away, and still use them whatever their mode.
bool look_is_privileged(void);
// The look that a brick gives to an object.
Look look_of(const Attributes *attributes, bool privileged);
// As a file is now. Its atime is taken to be `wanted`'s, since any reader may move that.
Look look_found(const struct stat *status, Look wanted);
// Whether `shown` is known to need no change.
bool look_is_same(Look wanted, Look shown);

// Changes `name` in the directory `file`, or with no name `file` itself, from `*shown` to `wanted`.
// An owner that the brick may not set is no failure. Otherwise the cause is in errno.
bool look_change(Descriptor file, const char *name, bool is_symlink, Look wanted, Look *shown);
