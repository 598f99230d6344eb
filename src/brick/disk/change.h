// One item of a page of changes. docs/protocol.md has the layout.
#pragma once

#include "brick/disk/chunk.h"
#include "brick/disk/removals.h"

// The values travel.
typedef enum ChangeKind {
    CHANGE_REMOVAL = 1,
    CHANGE_OBJECT = 2, // also drops its xattrs, which follow
    CHANGE_TARGET = 3,
    CHANGE_XATTR = 4,
    CHANGE_ENTRY = 5,
    CHANGE_CHUNK = 6,
} ChangeKind;

// Names and data are borrowed.
typedef struct Change {
    ChangeKind kind;
    ObjectId id;       // for an entry, the directory's
    Position position; // of the removal, or of the row's last change
    const char *name;  // of an xattr or an entry
    Bytes data;        // a target, or an xattr's value
    union {
        Removal removal;
        Attributes attributes;
        struct {
            Cookie cookie;
            ObjectId child;
            uint32_t type;
        } entry;
        Chunk chunk;
    };
} Change;

void change_append(GByteArray *page, Change change);
// False at the end, and on nonsense, which sets `reader->failed`.
bool change_next(Codec *reader, Change *change);

// Each refuses what the index cannot hold.
void codec_key(Codec *codec, uint64_t *id_or_cookie);
void codec_stamp(Codec *codec, Position *position);
