#include "story.h"

#include "faults.h"
#include "random_config.h"
#include "sim.h"
#include "workload.h"

#include <errno.h>

#define MOST_MOUNTS 6
#define MOST_CALLS 1000

typedef struct Story {
    Sim *sim;
    World *world;
    BrickNumber absentee; // the one brick that mounts may leave out; 0 for none
    bool was_absent;
    bool has_faults;
    Faults *faults; // NULL once they have stopped
    GPtrArray *workloads;
    Kernel *zombie; // still alive, though a newer mount is taking over
} Story;

static Workload *start_workload(Story *story)
{
    unsigned calls = (unsigned)random_between(story->world, 0, MOST_CALLS);
    Workload *workload =
        workload_start(story->sim->kernel, random_chance(story->world, 25) ? calls / 50 : calls);
    g_ptr_array_add(story->workloads, workload);
    return workload;
}

static void finish_workload(Story *story)
{
    Workload *workload = start_workload(story);
    SIM_RUN_UNTIL(story->sim, workload_is_over(workload));
}

// Stops at a random event, or when the mount leaves `state`.
static void run_part_of(Story *story, FsState state, uint64_t most_events)
{
    Sim *sim = story->sim;
    uint64_t last = story->world->events + random_between(story->world, 0, most_events);
    SIM_RUN_UNTIL(sim, story->world->events >= last || fs_state(sim->kernel->mount->fs) != state);
}

// Stops at a random event among the calls.
static void interrupt_workload(Story *story)
{
    Workload *workload = start_workload(story);
    GPtrArray *syscalls = story->sim->kernel->syscalls;
    uint64_t last = syscalls->len + random_between(story->world, 0, MOST_CALLS / 2);
    SIM_RUN_UNTIL(story->sim, syscalls->len >= last || workload_is_over(workload));
    run_part_of(story, FS_SERVING, random_scale(story->world, 0, 100));
}

static void crash(Story *story)
{
    if (random_chance(story->world, 40))
        sim_cut_power(story->sim);
    else
        sim_kill_mount(story->sim);
}

// Only a brick that has been away may be behind, and only if journals have dropped what it missed.
static bool may_be_behind(const Story *story, BrickNumber brick)
{
    const ClusterConfig *config = &story->sim->cluster->config;
    bool was_away = (brick == story->absentee && story->was_absent) ||
                    (story->has_faults && !(config->inside_mount & brick_bit(brick)));
    return was_away && config->disk.short_of_room && config->disk.retained_blocks != RETAINS_ALL;
}

// Whether each brick is where it should come to rest. Only a remote one may be on its way there.
static bool check_members(const Story *story)
{
    const Mount *mount = story->sim->kernel->mount;
    FsStatus status = fs_status(mount->fs);
    bool all_at_rest = true;
    FOR_EACH_BRICK (brick, cluster_bricks(mount->cluster)) {
        MemberState state = status.replica.members[brick - 1].state;
        bool reachable = mount->reachable & brick_bit(brick);
        bool at_rest = reachable ? state == MEMBER_IN_SERVICE ||
                                       (state == MEMBER_BEHIND && may_be_behind(story, brick))
                                 : state == MEMBER_ABSENT;
        bool on_its_way =
            reachable && !(mount->cluster->config.inside_mount & brick_bit(brick)) &&
            (state == MEMBER_CATCHING_UP || (state == MEMBER_ABSENT && story->faults));
        REQUIRE(at_rest || on_its_way, "the mount has brick %u in MemberState %d", brick, state);
        all_at_rest &= at_rest;
    }
    return all_at_rest;
}

static void end_by_unmounting(Story *story)
{
    if (random_chance(story->world, 50)) {
        finish_workload(story);
        if (random_chance(story->world, 50))
            SIM_RUN_UNTIL(story->sim, check_members(story));
        sim_check_stores(story->sim);
    } else {
        interrupt_workload(story);
    }
    SIM_ACT(story->sim, kernel_close(story->sim->kernel));
    sim_await_closed(story->sim);
}

static void end_by_crashing(Story *story)
{
    interrupt_workload(story);
    crash(story);
}

static void end_by_crashing_while_closing(Story *story)
{
    interrupt_workload(story);
    SIM_ACT(story->sim, kernel_close(story->sim->kernel));
    run_part_of(story, FS_CLOSING, 30 * story->sim->cluster->config.replica.bricks);
    crash(story);
}

static void end_by_power_cut_after_fsync(Story *story)
{
    interrupt_workload(story);
    sim_call(story->sim, (Call){CALL_FSYNC, .id = ROOT_ID});
    sim_cut_power(story->sim);
}

static bool hide_refusals(void *context, Envelope envelope)
{
    const Kernel *zombie = context;
    return envelope.to != zombie->mount->peer || envelope.message->type != MESSAGE_REFUSED;
}

// The old mount goes on writing. Bricks inside it could not serve a second one.
static void end_by_takeover(Story *story)
{
    Sim *sim = story->sim;
    interrupt_workload(story);
    if (sim->cluster->config.inside_mount) {
        crash(story);
        return;
    }
    story->zombie = sim->kernel;
    story->zombie->excused_error = EIO;
    if (random_chance(story->world, 50))
        network_set_filter(sim->cluster->network, hide_refusals, story->zombie);
}

static void bury_zombie(Story *story)
{
    if (!story->zombie)
        return;
    sim_run_for(story->sim, random_time(story->world, (Span){0, 2 * SECOND}));
    SIM_ACT(story->sim, kernel_kill(story->zombie));
    story->zombie = NULL;
}

static void start_mount(Story *story, bool may_leave_out)
{
    BrickSet reachable = cluster_bricks(story->sim->cluster);
    if (may_leave_out && story->absentee && random_chance(story->world, 40)) {
        reachable &= ~brick_bit(story->absentee);
        story->was_absent = true;
    }
    sim_start_mount(story->sim, reachable);
}

// A remote brick that the mount has started without turns up, and catches up under the calls.
static void connect_absentee(Story *story)
{
    Mount *mount = story->sim->kernel->mount;
    BrickSet missing = cluster_bricks(mount->cluster) & ~mount->reachable;
    FOR_EACH_BRICK (brick, missing & ~mount->cluster->config.inside_mount)
        SIM_ACT(story->sim, cluster_connect_mount(mount, brick));
    sim_run_for(story->sim, 0);
}

static void await_serving(Story *story)
{
    sim_await_serving(story->sim);
    check_members(story);
    bury_zombie(story);
}

static void interrupt_opening(Story *story)
{
    Sim *sim = story->sim;
    run_part_of(story, FS_OPENING, 60 * sim->cluster->config.replica.bricks);
    if (random_chance(story->world, 20)) {
        SIM_ACT(sim, kernel_close(sim->kernel));
        sim_await_closed(sim);
    } else {
        crash(story);
    }
}

static void live_one_mount(Story *story)
{
    static void (*const ends[])(Story *) = {
        end_by_unmounting,
        end_by_crashing,
        end_by_crashing,
        end_by_crashing_while_closing,
        end_by_power_cut_after_fsync,
        end_by_takeover,
    };
    World *world = story->world;
    start_mount(story, true);
    if (random_chance(world, 30)) {
        interrupt_opening(story);
    } else {
        await_serving(story);
        if (random_chance(world, 30))
            sim_check_stores(story->sim);
        if (random_chance(world, 50))
            connect_absentee(story);
        RANDOM_ITEM(world, ends)(story);
    }
    sim_run_for(story->sim, random_time(world, (Span){0, SECOND}));
}

static void inspect_what_is_left(Story *story)
{
    Sim *sim = story->sim;
    start_mount(story, sim->cluster->config.inside_mount == 0);
    await_serving(story);
    connect_absentee(story);
    sim_audit(sim);
    SIM_RUN_UNTIL(sim, check_members(story));
    sim_check_stores(sim);
    SIM_ACT(sim, kernel_close(sim->kernel));
    sim_await_closed(sim);
}

// Nothing brings back a brick that is behind, so faults must not leave a mount too few of them. A
// running mount keeps max(K, N/2) bricks, rounded up, and an opening one keeps a majority.
static bool can_spare_those_behind(const ReplicaConfig *config)
{
    return config->bricks % 2 == 1 && config->min_confirms <= majority_of(config->bricks);
}

void story_run(uint32_t seed, FILE *trace)
{
    World *world = world_new(seed, trace);
    ClusterConfig config = random_config(world);
    bool has_faults = random_chance(world, 60);
    if (has_faults && !can_spare_those_behind(&config.replica))
        config.disk.short_of_room = false;
    Story story = {
        .sim = sim_new(world, &config),
        .world = world,
        .has_faults = has_faults,
        .workloads = g_ptr_array_new_with_free_func((GDestroyNotify)workload_free),
    };
    Cluster *cluster = story.sim->cluster;
    unsigned bricks = config.replica.bricks;
    bool faults_leave_behind = has_faults && config.disk.short_of_room;
    if (!faults_leave_behind && bricks > majority_of(bricks) &&
        bricks > config.replica.min_confirms && random_chance(world, 50))
        story.absentee = (BrickNumber)random_between(world, 1, bricks);
    if (random_chance(world, 50))
        network_set_faults(cluster->network, random_link_faults(world));
    story.faults = has_faults ? faults_start(cluster) : NULL;

    for (uint64_t left = random_between(world, 1, MOST_MOUNTS); left > 0; left--)
        live_one_mount(&story);

    g_clear_pointer(&story.faults, faults_stop);
    inspect_what_is_left(&story);
    g_ptr_array_unref(story.workloads);
    sim_free(story.sim);
}
