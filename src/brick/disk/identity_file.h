// The file that makes a directory a brick.
#pragma once

#include "base/error.h"
#include "brick/disk/files.h"
#include "wire/identity.h"

#define CURE_FOR_LOST_IDENTITY                                                                     \
    "replace the brick with `mwfsctl replace-brick`, or if it is the last, run `mwfsctl recover` " \
    "on it"

// The code is ENOENT if there is none. Messages are worded to follow "brick PATH ".
bool identity_file_read(Descriptor private_directory, Identity *identity, GError **error);
bool identity_file_write(Descriptor private_directory, const Identity *identity, GError **error);
