#include "shared_story.h"

#include "commons.h"
#include "faults.h"
#include "operator.h"
#include "random_config.h"
#include "sim.h"
#include "workload.h"

#include <sys/stat.h>

#define MOST_AT_ONCE 4
#define MOST_TURNS 5
#define MOST_EVENTS 2000
#define MOST_CALLS 50

typedef enum Weather {
    WEATHER_CALM,   // mounts join, unmount and are killed; nothing else goes wrong
    WEATHER_STUCK,  // and the kernel of one never finishes a drop
    WEATHER_ROUGH,  // mounts freeze and are cut off, and messages go astray
    WEATHER_STORMY, // and bricks, their links and disks have their faults
} Weather;

// A place for one mount after another.
typedef struct Seat {
    Kernel *kernel; // NULL while it is empty
    Workload *workload;
    unsigned calls_owed; // for when it serves, and its last workload is over
    Timer relief;        // ends its trouble
} Seat;

typedef struct Story {
    Sim *sim;
    World *world;
    Weather weather;
    unsigned seat_count;
    Seat seats[MOST_AT_ONCE];
    GPtrArray *workloads;
} Story;

// NOLINTBEGIN(bugprone-macro-parentheses): `seat` is being declared
#define FOR_EACH_SEAT(seat, story)                                                                 \
    for (Seat *seat = (story)->seats; seat < (story)->seats + (story)->seat_count; seat++)
// NOLINTEND(bugprone-macro-parentheses)

static void relieve(void *context)
{
    Seat *seat = context;
    Mount *mount = seat->kernel->mount;
    timer_clear(&seat->relief);
    if (mount->frozen)
        cluster_freeze_mount(mount, false);
    cluster_cut_off_mount(mount, 0);
}

static void join(Story *story, Seat *seat)
{
    MountConfig config = random_mount_config(story->world, &story->sim->cluster->config);
    *seat = (Seat){.kernel = sim_join(story->sim, &config),
                   .relief = {.fire = relieve, .context = seat}};
}

static void vacate(Story *story, Seat *seat)
{
    timer_clear(&seat->relief);
    SIM_ACT(story->sim, kernel_kill(seat->kernel));
    *seat = (Seat){0};
}

static void tend(Story *story, Seat *seat)
{
    const Fs *fs = seat->kernel->mount->fs;
    REQUIRE(fs_state(fs) != FS_FAILED || seat->kernel->times_dropped > 0, "mount %u fails: %s",
            seat->kernel->mount->peer, fs_failure(fs));
    if (fs_state(fs) == FS_CLOSED || fs_state(fs) == FS_FAILED) {
        seat->kernel->has_closed = fs_state(fs) == FS_CLOSED;
        vacate(story, seat);
    } else if (seat->calls_owed > 0 && kernel_is_serving(seat->kernel) &&
               (!seat->workload || workload_is_over(seat->workload))) {
        seat->workload = workload_start(seat->kernel, seat->calls_owed);
        seat->calls_owed = 0;
        g_ptr_array_add(story->workloads, seat->workload);
    }
}

static bool is_busy(const Seat *seat)
{
    return !kernel_is_serving(seat->kernel) || seat->calls_owed > 0 ||
           (seat->workload && !workload_is_over(seat->workload));
}

// Follows each event. Returns whether some mount has yet to open, make its calls or close.
static bool tend_all(Story *story)
{
    bool has_work = false;
    FOR_EACH_SEAT (seat, story) {
        if (seat->kernel)
            tend(story, seat);
        has_work |= seat->kernel && !seat->kernel->is_suspect && is_busy(seat);
    }
    return has_work;
}

static void finish_work(Story *story)
{
    SIM_RUN_UNTIL(story->sim, !tend_all(story));
}

static void work_a_while(Story *story)
{
    World *world = story->world;
    FOR_EACH_SEAT (seat, story) {
        if (seat->kernel && random_chance(world, 75))
            seat->calls_owed = (unsigned)random_between(world, 1, MOST_CALLS);
    }
    uint64_t last = random_chance(world, 30) ? UINT64_MAX
                                             : world->events + random_scale(world, 50, MOST_EVENTS);
    SIM_RUN_UNTIL(story->sim, !tend_all(story) || world->events >= last);
}

// Trouble does most harm just after a change.
static void await_change(Story *story, const Seat *seat)
{
    World *world = story->world;
    const History *history = seat->kernel ? seat->kernel->history : NULL;
    if (!history)
        return;
    unsigned changes = history->changes->len;
    uint64_t last = world->events + MOST_EVENTS;
    SIM_RUN_UNTIL(story->sim,
                  !tend_all(story) || history->changes->len > changes || world->events >= last);
    last = world->events + random_scale(world, 0, 100);
    SIM_RUN_UNTIL(story->sim, !tend_all(story) || world->events >= last);
}

static void unmount(Story *story, Seat *seat)
{
    if (!seat->kernel->mount->frozen)
        SIM_ACT(story->sim, kernel_close(seat->kernel));
}

static void cut_power(Story *story, Seat *seat)
{
    seat->kernel->mount->dies_unheard = true;
    vacate(story, seat);
}

static void begin_trouble(Story *story, Seat *seat)
{
    World *world = story->world;
    Nanos lease = seat->kernel->mount->config.replica.lease_timeout;
    Span span = random_chance(world, 50) ? (Span){MILLISECOND, lease} : (Span){lease, 3 * lease};
    timer_set(world, &seat->relief, world->clock.steady + random_time(world, span));
}

static void freeze(Story *story, Seat *seat)
{
    begin_trouble(story, seat);
    SIM_ACT(story->sim, cluster_freeze_mount(seat->kernel->mount, true));
}

static void cut_off(Story *story, Seat *seat)
{
    BrickSet bricks = cluster_bricks(story->sim->cluster);
    if (random_chance(story->world, 50))
        bricks &= g_rand_int(story->world->random);
    begin_trouble(story, seat);
    SIM_ACT(story->sim, cluster_cut_off_mount(seat->kernel->mount, bricks));
    if (!seat->kernel->mount->frozen && random_chance(story->world, 30))
        SIM_ACT(story->sim, cluster_hang_up_cut_links(seat->kernel->mount));
}

static void take_turn(Story *story)
{
    static const struct {
        void (*befall)(Story *story, Seat *seat);
        Weather least;
    } fates[] = {
        {unmount, WEATHER_CALM},  {vacate, WEATHER_CALM},  {cut_power, WEATHER_CALM},
        {freeze, WEATHER_ROUGH},  {freeze, WEATHER_ROUGH}, {cut_off, WEATHER_ROUGH},
        {cut_off, WEATHER_ROUGH},
    };
    World *world = story->world;
    FOR_EACH_SEAT (seat, story) {
        if (!seat->kernel && random_chance(world, 70))
            join(story, seat);
    }
    work_a_while(story);
    Seat *seat = &story->seats[random_between(world, 0, story->seat_count - 1)];
    await_change(story, seat);
    uint64_t fate = random_between(world, 0, G_N_ELEMENTS(fates) - 1);
    if (seat->kernel && !seat->kernel->is_suspect && story->weather >= fates[fate].least)
        fates[fate].befall(story, seat);
}

// The model has no way to lose the root, so no trouble comes before that is committed.
static void make_volume(Story *story)
{
    join(story, &story->seats[0]);
    if (random_chance(story->world, 50))
        join(story, &story->seats[1]);
    finish_work(story);
    story->sim->kernel = story->seats[0].kernel;
    if (random_chance(story->world, 70))
        sim_call(story->sim, (Call){CALL_MAKE, .id = ROOT_ID, .name = "n1", .make.mode = S_IFREG});
    sim_call(story->sim, (Call){CALL_FSYNC, .id = ROOT_ID});
}

static void set_stuck(Kernel *kernel, bool is_stuck)
{
    TRACE(kernel->mount->cluster->world, "kernel %u is %s", kernel->mount->peer,
          is_stuck ? "stuck" : "free");
    kernel->is_suspect = is_stuck;
    kernel_cache_set_stuck(kernel->cache, is_stuck);
}

static void go_through_weather(Story *story)
{
    World *world = story->world;
    Cluster *cluster = story->sim->cluster;
    bool is_stormy = story->weather == WEATHER_STORMY;
    story->sim->commons->may_drop = story->weather >= WEATHER_ROUGH;
    if (story->weather == WEATHER_STUCK)
        set_stuck(story->seats[0].kernel, true);
    if (story->weather >= WEATHER_ROUGH && random_chance(world, 50))
        network_set_faults(cluster->network, random_link_faults(world));
    Faults *faults = is_stormy && random_chance(world, 85) ? faults_start(cluster) : NULL;
    Operator *admin = is_stormy && random_chance(world, 40) ? operator_start(cluster) : NULL;

    for (uint64_t left = random_between(world, 2, MOST_TURNS); left > 0; left--)
        take_turn(story);
    work_a_while(story);

    TRACE(world, "the faults stop");
    g_clear_pointer(&faults, faults_stop);
    g_clear_pointer(&admin, operator_stop);
    sim_after_event(story->sim);
    finish_work(story);
    if (story->weather == WEATHER_STUCK) {
        story->sim->commons->may_drop = true;
        set_stuck(story->seats[0].kernel, false);
    }
    FOR_EACH_SEAT (seat, story) {
        if (seat->relief.place)
            SIM_ACT(story->sim, relieve(seat));
    }
    finish_work(story);
}

static void let_orphans_go(Sim *sim)
{
    Kernel *kernel = sim->kernel;
    for (GTreeNode *item; (item = g_tree_node_first(kernel->references));) {
        ObjectId id = item_number(item);
        SIM_ACT(sim, kernel_forget(kernel, id, kernel_references(kernel, id)));
    }
    sim_call(sim, (Call){CALL_SYNC, .id = ROOT_ID});
    for (Nanos waited = 0; sim_has_orphans(sim); waited += SECOND) {
        REQUIRE(waited < PATIENCE, "an orphan is never destroyed");
        sim_run_for(sim, SECOND);
    }
}

// One mount stays, reads all that the others have left, and must clear up after them.
static void inspect_what_is_left(Story *story)
{
    Sim *sim = story->sim;
    Seat *last = &story->seats[random_between(story->world, 0, story->seat_count - 1)];
    if (!last->kernel)
        join(story, last);
    finish_work(story);
    FOR_EACH_SEAT (seat, story) {
        if (seat->kernel && seat != last)
            unmount(story, seat);
    }
    finish_work(story);
    sim->kernel = last->kernel;
    SIM_RUN_UNTIL(sim, !fs_is_shared(sim->kernel->mount->fs) && mount_is_well(sim->kernel->mount));
    sim->cluster->damaged_until = 0;
    sim_audit(sim);
    let_orphans_go(sim);
    sim_unmount(sim);
}

void shared_story_run(uint32_t seed, FILE *trace)
{
    static const Weather weathers[] = {
        WEATHER_CALM,  WEATHER_CALM,   WEATHER_STUCK,  WEATHER_ROUGH,  WEATHER_ROUGH,
        WEATHER_ROUGH, WEATHER_STORMY, WEATHER_STORMY, WEATHER_STORMY, WEATHER_STORMY};
    static const unsigned seat_counts[] = {2, 2, 3, 3, MOST_AT_ONCE};
    World *world = world_new(seed, trace);
    ClusterConfig config = random_shared_config(world);
    Story story = {
        .sim = sim_new_shared(world, &config),
        .world = world,
        .workloads = g_ptr_array_new_with_free_func((GDestroyNotify)workload_free),
    };
    story.weather = RANDOM_ITEM(world, weathers);
    story.seat_count = RANDOM_ITEM(world, seat_counts);
    TRACE(world, "%u mounts at once, in weather %u", story.seat_count, story.weather);
    make_volume(&story);
    go_through_weather(&story);
    inspect_what_is_left(&story);
    g_ptr_array_unref(story.workloads);
    sim_free(story.sim);
}
