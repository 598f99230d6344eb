// A cluster with a kernel on each of its mounts, and the loop that runs them with every check on.
#pragma once

#include "kernel.h"

// Whatever is waited for must come within this much simulated time.
#define PATIENCE (600 * SECOND)

typedef struct Sim {
    World *world;
    Cluster *cluster;
    GPtrArray *kernels;
    Kernel *kernel;   // of the newest mount, unless it is set to another
    Kernel *served;   // of the newest one that has come to serve
    Commons *commons; // NULL unless the mounts share the volume
} Sim;

// Takes the world. The product's log goes to its trace.
Sim *sim_new(World *world, const ClusterConfig *config);
Sim *sim_new_shared(World *world, const ClusterConfig *config);
void sim_free(Sim *sim);

// As world_step.
bool sim_step(Sim *sim, Nanos limit);
void sim_run_for(Sim *sim, Nanos time);
#define SIM_RUN_UNTIL(sim, condition)                                                              \
    for (Nanos limit_ = (sim)->world->clock.steady + PATIENCE; !(condition);)                      \
    REQUIRE(sim_step(sim, limit_), "it never comes true that %s", #condition)
// Does something from outside the event queue, as an event of its own.
#define SIM_ACT(sim, action) (world_begin_event((sim)->world), (action), sim_after_event(sim))
void sim_after_event(Sim *sim);

void sim_start_mount(Sim *sim, BrickSet reachable);
// Of a shared volume. It reaches every brick.
Kernel *sim_join(Sim *sim, const MountConfig *config);
void sim_await_serving(Sim *sim);
// Closes the mount, waits for that, and compares the bricks with the model.
void sim_unmount(Sim *sim);
void sim_kill_mount(Sim *sim);
// Of every mount and brick at once.
void sim_cut_power(Sim *sim);

// These three use `kernel`. The last two wait for the answer.
Syscall *sim_submit(Sim *sim, Call call);
Syscall *sim_await(Sim *sim, Syscall *syscall);
Syscall *sim_call(Sim *sim, Call call);

// Syncs a mount that has no other callers, and compares each brick in service with the model.
void sim_check_stores(Sim *sim);
void sim_list(Sim *sim, ObjectId id);
// Reads the whole volume through the mount.
void sim_audit(Sim *sim);
// On any brick that is a member, as `kernel` knows them.
bool sim_has_orphans(const Sim *sim);
