// What the scenario tests share. MWFS_SIM_TRACE=1 prints their events.
#pragma once

#include "sim.h"

#define LINK_TIME (100 * MICROSECOND)
#define SYNC_TIME (2 * MILLISECOND)

typedef struct Sent {
    PeerId from;
    PeerId to;
    Nanos time;
    Message *message;
} Sent;

// These belong to the scene that is running.
extern Sim *sim;
extern GPtrArray *sent; // of Sent, since the last scene_settle

// Three remote bricks with W=2, the product's defaults otherwise, and times that do not vary.
ClusterConfig scene_config(void);
// Mounts a new volume and settles it.
void scene_begin(ClusterConfig config);
// The same with several mounts, which are then in `sim->kernels`. The last is `sim->kernel`.
void scene_begin_shared(ClusterConfig config, unsigned mounts);
// Checks the bricks against the model, and frees all. A fixture's teardown.
void scene_end(void);

// Waits until all is applied and the links are quiet, and then empties `sent`.
void scene_settle(void);
// Unmounts if the mount is alive, and mounts again.
void scene_remount(BrickSet reachable);
// Loses each message that `filter` refuses, from now on. NULL ends that.
void scene_filter(MessageFilter *filter);
void scene_hold_bricks(void);
void scene_release_bricks(void);
void scene_freeze_disks(Lanes lanes);

Nanos scene_now(void);
FsStatus scene_status(void);
const Node *scene_node(const char *name); // in the model's root, or NULL

// In the root; waits for the answer.
ObjectId scene_make(const char *name, uint32_t type);
// Makes a file, and settles.
ObjectId scene_settled_file(const char *name);
ObjectId scene_lookup(const char *name);
// These do not wait.
Syscall *scene_make_numbered(ObjectId directory, unsigned number);
Syscall *scene_write(ObjectId file, uint64_t offset, size_t size, unsigned flags);
Syscall *scene_fsync(void);

// Of those in `sent` that a mount has sent; NULL if there are not so many.
const Sent *mount_sent(MessageType type, unsigned index);
unsigned mount_sent_count(MessageType type);
