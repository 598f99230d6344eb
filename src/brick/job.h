// The work that a brick's protocol side gives its disk.
//
// There are two lanes, so that a commit never waits behind a checkpoint. Jobs of one lane run and
// complete in the order given; between the lanes there is no order.
#pragma once

#include "wire/message.h"

typedef enum JobType {
    // The journal's lane
    JOB_APPEND, // hand `block` to the kernel, unsynced
    JOB_SYNC,   // append `ledger`; then it and every earlier append are on disk
    JOB_LOAD,   // set `block` to the one at `position`, or leave it NULL if the journal has none
    JOB_TRIM,   // blocks up to `position` may go; those after `kept` only if room is short
    // The store's lane
    JOB_APPLY,      // apply `blocks`, whole calls in order; sets `space` and the two flags
    JOB_CHECKPOINT, // make all that is applied durable, as `position`; sets `space`
    JOB_QUERY,      // set `answer` to that of `query`
    JOB_MEASURE,    // set `space`
} JobType;

typedef struct Job {
    JobType type;
    Position position;
    Position kept;
    Block *block;
    GPtrArray *blocks;
    const Ledger *ledger;
    const Query *query;

    GError *error; // set if the job failed
    GBytes *answer;
    Space space;
    bool wants_checkpoint;
    bool has_space_to_free; // which a checkpoint would; it wants one then

    // The brick's own.
    Message *cause;
    PeerId peer;
    bool spills;
} Job;

static inline bool job_is_for_journal(const Job *job)
{
    return job->type < JOB_APPLY;
}

// Frees the job with all that it holds. For jobs that will never be given back to their brick.
void job_free(Job *job);

// The job is the disk's until it goes back through brick_job_done, never inside this call.
typedef struct Disk {
    void (*submit)(void *context, Job *job);
    void *context;
} Disk;

typedef struct JournalBlock {
    Position position;
    bool ends_call;
} JournalBlock;

// What a disk holds when its brick starts. All of it is durable.
typedef struct DiskImage {
    Ledger ledger;       // the last one synced; zero on a new brick
    Position checkpoint; // the store is at this position
    GArray *blocks;      // each JournalBlock, in any order, perhaps repeated
    uint64_t max_file_bytes;
} DiskImage;
