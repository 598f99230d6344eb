// A brick's disk in memory: a journal and a store, each with its lane of jobs. A job takes effect
// some time before it is given back, so a crash can fall between the two.
#pragma once

#include "brick/job.h"
#include "fake_store.h"
#include "monitor.h"
#include "world.h"

typedef struct FakeDisk FakeDisk;

typedef struct DiskConfig {
    Span sync_time; // of JOB_SYNC and JOB_CHECKPOINT
    Span other_time;
    unsigned retained_blocks;   // the most that a trim leaves
    unsigned heal_batch;        // objects in a page of changes, and pages in a request
    unsigned block_weight;      // a run of blocks seems this many times as long as it is
    unsigned checkpoint_blocks; // the store wants a checkpoint after this many
    uint64_t capacity_bytes;
    uint64_t max_file_bytes;
} DiskConfig;

// A disk of this size never fills; on a smaller one a change may be refused with ENOSPC.
#define AMPLE_BYTES (1024 * GIB)

typedef enum Lanes {
    LANES_NONE = 0,
    LANE_JOURNAL = 1 << 0,
    LANE_STORE = 1 << 1,
    LANES_BOTH = LANE_JOURNAL | LANE_STORE,
} Lanes;

typedef void JobHook(void *context, Job *job);

FakeDisk *fake_disk_new(World *world, Monitor *monitor, BrickNumber brick, const DiskConfig *config,
                        JobHook *done, void *context);
void fake_disk_free(FakeDisk *disk);

// For a brick that starts. The caller frees `blocks`.
DiskImage fake_disk_open(FakeDisk *disk);
void fake_disk_submit(FakeDisk *disk, Job *job);

// The brick's process dies: its jobs are dropped, and the store falls back to its checkpoint.
void fake_disk_crash(FakeDisk *disk);
// After a crash: the journal keeps what is synced and a random prefix of the rest.
void fake_disk_lose_power(FakeDisk *disk);
// These lanes stand still, and the others run.
void fake_disk_freeze(FakeDisk *disk, Lanes lanes);
void fake_disk_fail_next(FakeDisk *disk, JobType type);
void fake_disk_fail_none(FakeDisk *disk);

// Damage. The first two are for a disk whose brick is down.
void fake_disk_damage_journal(FakeDisk *disk);
// Puts back what fake_disk_back_up saw last, or else an empty brick. `unseen`: nothing shows it.
void fake_disk_restore(FakeDisk *disk, bool unseen);
void fake_disk_back_up(FakeDisk *disk);
void fake_disk_damage_index(FakeDisk *disk);
void fake_disk_rot(FakeDisk *disk);
// Whether no damage is left on it, and no heal unfinished.
bool fake_disk_is_sound(const FakeDisk *disk);

const FakeStore *fake_disk_store(const FakeDisk *disk);
uint64_t fake_disk_jobs_run(const FakeDisk *disk, JobType type);
