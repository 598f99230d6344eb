// A brick's protocol side: it holds and forwards blocks, keeps its promises about streams, and
// decides what its disk does next. It makes no system call.
#pragma once

#include "brick/job.h"

typedef struct Brick Brick;

typedef struct BrickConfig {
    Identity identity; // the ledger's members stand instead, if they are newer
    // Runs once newer members are on disk; also inside brick_new, if the ledger's are. May be NULL.
    void (*members_changed)(void *context, const Identity *identity);
    void *context;
    uint64_t heal_rate; // bytes a second, unless a mount names another; 0 for no limit
    // The brick would die with the mount, so it confirms only what it has handed to the kernel.
    bool inside_mount;
    uint32_t random_bits;
    const Clock *clock;
    Links links;
    Disk disk;
} BrickConfig;

// Starts to replay the journal, and serves once that is done. `image` is only borrowed.
Brick *brick_new(const BrickConfig *config, const DiskImage *image);
// Jobs that are still with the disk must be freed first: they point into the brick.
void brick_free(Brick *brick);

void brick_receive(Brick *brick, PeerId from, const Message *message);
// Call when a link to another brick has come or gone.
void brick_links_changed(Brick *brick);
// A mount's end has closed its link: its process is gone, or else it will dial again at once.
void brick_note_hang_up(Brick *brick, PeerId peer);
// Takes the job back.
void brick_job_done(Brick *brick, Job *job);
// Call brick_tick once the clock reaches brick_deadline, which any event may change.
void brick_tick(Brick *brick);
Nanos brick_deadline(const Brick *brick);
