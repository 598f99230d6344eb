// What the files of the fake disk share.
#pragma once

#include "fake_disk.h"

typedef struct DiskLane {
    FakeDisk *disk;
    GQueue jobs;
    bool first_has_run;
    bool has_failed;
    bool frozen;
    Timer timer;
} DiskLane;

// All that outlasts the brick's process.
typedef struct Platter {
    GQueue synced; // these two are the journal's blocks, oldest first
    GQueue unsynced;
    Ledger ledger;
    FakeStore *store;
    bool is_copy; // until the brick has next synced its ledger
} Platter;

struct FakeDisk {
    World *world;
    Monitor *monitor;
    BrickNumber brick;
    DiskConfig config;
    JobHook *done;
    void *context;
    DiskLane journal_lane;
    DiskLane store_lane;

    Platter platter;
    Platter backup;
    Space space; // as last measured
    bool fails_next[JOB_TYPES];
    uint64_t jobs_run[JOB_TYPES];
};

void platter_clear(Platter *platter);
