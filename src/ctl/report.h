// A mount's status as JSON: what the daemon sends, and `mwfsctl status --json` prints.
#pragma once

#include "fs/fs.h"
#include "options/options.h"

// One brick as SOURCE names it.
typedef struct SourceBrick {
    const char *address;
    BrickNumber number; // 0 if it was refused
    // The cause and the cure, worded to follow "brick ADDRESS ". Of a member: why it is absent.
    const char *refusal;
} SourceBrick;

typedef struct ChangeReport {
    BrickNumber number;  // 0 unless a change of members is under way
    const char *address; // of the new brick; NULL in a removal
} ChangeReport;

typedef struct Report {
    const char *mount_point;
    const char *volume_id;
    const Options *options;
    const SourceBrick *sources;
    unsigned source_count;
    const char *source; // as it should be now
    bool source_is_outdated;
    ChangeReport change;
    const uint64_t *healed_before; // for each of BRICK_SLOTS: in heals that are over; may be NULL
    FsStatus status;
    uint64_t token;
    const char *description;
    SharingStatus sharing;
    Space space;
    uint64_t fuse_requests; // all that the kernel has sent
    uint64_t fuse_writes;
} Report;

json_t *report_to_json(const Report *report);
