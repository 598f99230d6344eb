#include "story.h"

#include "brick/state.h"
#include "faults.h"
#include "operator.h"
#include "random_config.h"
#include "sim.h"
#include "workload.h"

#include <errno.h>

#define MOST_MOUNTS 6
#define MOST_CALLS 300

typedef struct Story {
    Sim *sim;
    World *world;
    GPtrArray *workloads;
    Kernel *zombie; // still alive, though a newer mount is taking over
} Story;

static Workload *start_workload(Story *story, unsigned most_calls)
{
    unsigned calls = (unsigned)random_between(story->world, 0, most_calls);
    Workload *workload =
        workload_start(story->sim->kernel, random_chance(story->world, 25) ? calls / 20 : calls);
    g_ptr_array_add(story->workloads, workload);
    return workload;
}

static void finish_workload(Story *story, unsigned most_calls)
{
    Workload *workload = start_workload(story, most_calls);
    SIM_RUN_UNTIL(story->sim, workload_is_over(workload));
}

// Calls come in bursts, so that time-outs pass and bricks fall behind.
static void linger(Story *story)
{
    for (uint64_t left = random_between(story->world, 1, 8); left > 0; left--) {
        finish_workload(story, MOST_CALLS / 8);
        sim_run_for(story->sim, random_time(story->world, (Span){50 * MILLISECOND, 3 * SECOND}));
    }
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
    Workload *workload = start_workload(story, MOST_CALLS);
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

static void end_by_unmounting(Story *story)
{
    if (random_chance(story->world, 50)) {
        finish_workload(story, MOST_CALLS);
        sim_check_stores(story->sim);
    } else {
        interrupt_workload(story);
    }
    sim_unmount(story->sim);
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

// The old mount goes on writing. Bricks inside it could not serve a second one, and one that is
// changing its members may open a stream.
static void end_by_takeover(Story *story)
{
    Sim *sim = story->sim;
    interrupt_workload(story);
    if (sim->cluster->config.inside_mount || mount_is_changing_members(sim->kernel->mount)) {
        crash(story);
        return;
    }
    story->zombie = sim->kernel;
    story->zombie->excused_error = EIO;
    cluster_disown_mount(story->zombie->mount);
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

// It also reaches a brick that a zombie adds meanwhile.
static void start_mount(Story *story)
{
    sim_start_mount(story->sim, brick_set_all(MAX_BRICKS));
}

static void await_serving(Story *story)
{
    sim_await_serving(story->sim);
    bury_zombie(story);
}

static void interrupt_opening(Story *story)
{
    Sim *sim = story->sim;
    run_part_of(story, FS_OPENING, 60 * sim->cluster->config.replica.bricks);
    if (random_chance(story->world, 20))
        sim_unmount(sim);
    else
        crash(story);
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
    start_mount(story);
    if (random_chance(world, 30)) {
        interrupt_opening(story);
    } else {
        await_serving(story);
        if (random_chance(world, 30))
            sim_check_stores(story->sim);
        if (random_chance(world, 50))
            linger(story);
        RANDOM_ITEM(world, ends)(story);
    }
    sim_run_for(story->sim, random_time(world, (Span){0, SECOND}));
}

static bool bricks_agree(const Cluster *cluster)
{
    const FakeStore *first = NULL;
    FOR_EACH_BRICK (brick, monitor_members(cluster->monitor)) {
        const FakeStore *store = fake_disk_store(cluster_disk(cluster, brick));
        first = first ? first : store;
        g_autofree char *difference = volume_difference(store->index->volume, first->index->volume);
        Health health = health_of_brick(cluster->hosts[brick - 1].brick);
        if (difference || health.healing || health.wanted_bytes > 0)
            return false;
    }
    return true;
}

static void let_bricks_heal_alone(Story *story)
{
    Sim *sim = story->sim;
    if (story->zombie)
        SIM_ACT(sim, kernel_kill(g_steal_pointer(&story->zombie)));
    FOR_EACH_BRICK (brick, monitor_members(sim->cluster->monitor))
        SIM_ACT(sim, cluster_start_brick(sim->cluster, brick));
    for (Nanos waited = 0; !bricks_agree(sim->cluster); waited += SECOND) {
        REQUIRE(waited < PATIENCE, "with no mount, the bricks never come to agree");
        sim_run_for(sim, SECOND);
    }
}

static void inspect_what_is_left(Story *story)
{
    Sim *sim = story->sim;
    if (sim->cluster->config.inside_mount == 0 && random_chance(story->world, 50))
        let_bricks_heal_alone(story);
    start_mount(story);
    await_serving(story);
    SIM_RUN_UNTIL(sim, mount_is_well(sim->kernel->mount));
    sim->cluster->damaged_until = 0;
    sim_audit(sim);
    sim_check_stores(sim);
    sim_unmount(sim);
}

void story_run(uint32_t seed, FILE *trace)
{
    World *world = world_new(seed, trace);
    ClusterConfig config = random_config(world);
    Story story = {
        .sim = sim_new(world, &config),
        .world = world,
        .workloads = g_ptr_array_new_with_free_func((GDestroyNotify)workload_free),
    };
    Cluster *cluster = story.sim->cluster;
    if (random_chance(world, 50))
        network_set_faults(cluster->network, random_link_faults(world));
    Faults *faults = random_chance(world, 85) ? faults_start(cluster) : NULL;
    Operator *admin = random_chance(world, 40) ? operator_start(cluster) : NULL;

    for (uint64_t left = random_between(world, 1, MOST_MOUNTS); left > 0; left--)
        live_one_mount(&story);

    TRACE(world, "the faults stop");
    g_clear_pointer(&faults, faults_stop);
    g_clear_pointer(&admin, operator_stop);
    inspect_what_is_left(&story);
    g_ptr_array_unref(story.workloads);
    sim_free(story.sim);
}
