// A mount's status as JSON: what the daemon sends, and `mwfsctl status --json` prints.
#pragma once

#include "fs/fs.h"
#include "options.h"

// One brick as SOURCE names it.
typedef struct SourceBrick {
    const char *address;
    BrickNumber number;  // 0 if it was refused
    const char *refusal; // the cause and the cure, worded to follow "brick ADDRESS "
} SourceBrick;

typedef struct Report {
    const char *mount_point;
    const char *volume_id;
    const Options *options;
    const SourceBrick *sources;
    unsigned source_count;
    FsStatus status;
    Space space;
    uint64_t fuse_requests; // all that the kernel has sent
    uint64_t fuse_writes;
} Report;

json_t *report_to_json(const Report *report);
