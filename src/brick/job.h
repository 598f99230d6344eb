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
    JOB_LOAD,   // set `block` to the one at `position`, or leave it NULL if the journal has none;
                // and `bytes_after` to how much the journal holds from there on
    JOB_TRIM,   // blocks up to `position` may go

    // The store's lane. Each job sets `space` and `wanted_bytes`; a query leaves `space` alone.
    JOB_APPLY,      // apply `blocks`, whole calls in order; sets the two checkpoint flags
    JOB_CHECKPOINT, // make all that is applied durable, as `position`; every member is past `kept`;
                    // the stream `ended`, unless that is 0, has no block beyond
    JOB_QUERY,      // set `answer` to that of `query`
    JOB_MEASURE,
    // Copying another brick's index. brick/disk/store.h has the rules.
    JOB_LIST_CHANGES, // the source's: sets `answer` to the page at `changes`, moves that on, and
                      // sets `at_end` or `too_old`
    JOB_BEGIN_COPY,   // with `afresh`, from nothing; sets `changes.highest`
    JOB_TAKE_CHANGES, // of the page in `payload`; sets `changes.highest`
    JOB_ABORT_COPY,
    JOB_ADOPT_COPY, // as of `position`
    // Fetching wanted chunks
    JOB_LIST_WANTED, // sets `answer` to a request for those from `chunks` on, moves that on, and
                     // sets `at_end`; `answer` stays NULL if there is nothing to ask for
    JOB_READ_WANTED, // the source's: sets `answer` to the reply to `payload`, and `position` to
                     // the newest change of a chunk in it
    JOB_FILL_WANTED, // from the reply in `payload`; sets `unmatched` and `wants_checkpoint`
} JobType;

#define JOB_TYPES (JOB_FILL_WANTED + 1)

typedef struct Job {
    JobType type;
    Position position;
    Position kept;
    StreamId ended;
    Block *block;
    GPtrArray *blocks;
    const Ledger *ledger;
    const Query *query;
    GBytes *payload;
    ChangeCursor changes;
    ChunkCursor chunks;
    bool afresh;

    // Set if the job failed. The code EUCLEAN says that the disk works, and that what is on it is
    // damaged; EBADMSG, that `payload` makes no sense, and that the store is none the worse.
    GError *error;
    GBytes *answer;
    Space space;
    uint64_t wanted_bytes;
    uint64_t bytes_after;
    unsigned unmatched; // chunks that are still wanted, as the source has another version
    bool wants_checkpoint;
    bool has_space_to_free; // which a checkpoint would; it wants one then
    bool at_end;
    bool too_old; // the store has forgotten some of what was removed after `changes.since`

    // The brick's own.
    Message *cause;
    PeerId peer;
    uint64_t tag;
    bool spills;
    bool completes_copy;
} Job;

static inline bool job_is_for_journal(const Job *job)
{
    return job->type < JOB_APPLY;
}

// Whether the lane can go on after the job's failure.
bool job_failure_is_harmless(const Job *job);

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
    bool store_is_lost; // its index is damaged or missing, so it can only be copied afresh
    bool is_copy;       // the brick's files are not those that it wrote: they have been put back
} DiskImage;
