// What the volume knows about an object, and the limits on it.
#pragma once

#include "wire/codec.h"
#include "wire/ids.h"

// Space is counted, and holes are found, in pages of this size.
#define PAGE_BYTES (4 * KIB)
#define MAX_FILE_BYTES (UINT64_C(1) << 62)
// One less than ext4 allows, since a brick holds one link of its own.
#define MAX_LINKS 64999
#define MAX_TARGET_BYTES 4095
#define MAX_XATTR_VALUE_BYTES (64 * KIB)
// The name in the root that a brick keeps for itself.
#define RESERVED_NAME ".mwfs"

typedef struct Attributes {
    ObjectId id;
    ObjectId parent;    // of a directory; the root is its own
    uint64_t size;      // of a directory: its number of entries
    uint64_t allocated; // bytes in the pages that are not holes
    Timestamp atime;
    Timestamp mtime;
    Timestamp ctime;
    uint32_t mode;
    uint32_t uid;
    uint32_t gid;
    uint32_t links; // 0: an orphan, which is still open
    uint32_t device;
    bool sparse; // the allocated pages are not just those below `size`
    bool has_xattrs;
} Attributes;

void codec_attributes(Codec *codec, Attributes *attributes);
// As codec_name, and refuses what cannot name a directory entry.
void codec_entry_name(Codec *codec, const char **name);
