#include "fake_disk.h"

#include "base/error.h"
#include "describe.h"

#include <errno.h>

#define OBJECT_BYTES KIB

static const Span hand_back_time = {MICROSECOND, 50 * MICROSECOND};

static const char *const job_names[JOB_TYPES] = {
    [JOB_APPEND] = "appends", [JOB_SYNC] = "syncs",       [JOB_LOAD] = "loads",
    [JOB_TRIM] = "trims",     [JOB_APPLY] = "applies",    [JOB_CHECKPOINT] = "checkpoints",
    [JOB_QUERY] = "queries",  [JOB_MEASURE] = "measures",
};

typedef struct Lane {
    FakeDisk *disk;
    GQueue jobs;
    bool first_has_run;
    bool frozen;
    Timer timer;
} Lane;

struct FakeDisk {
    World *world;
    Monitor *monitor;
    BrickNumber brick;
    DiskConfig config;
    JobHook *done;
    void *context;
    Lane journal_lane;
    Lane store_lane;

    GQueue synced; // these two are the journal's blocks, oldest first
    GQueue unsynced;
    Ledger ledger;
    FakeStore *store;
    bool fails_next[JOB_TYPES];
    uint64_t jobs_run[JOB_TYPES];
};

static void sync_blocks(FakeDisk *disk)
{
    for (Block *block; (block = g_queue_pop_head(&disk->unsynced));) {
        g_queue_push_tail(&disk->synced, block);
        monitor_synced(disk->monitor, disk->brick, block->position);
    }
}

static Block *load(const GQueue *blocks, Position position)
{
    for (GList *link = blocks->tail; link; link = link->prev) {
        Block *block = link->data;
        if (block->position.stream == position.stream && block->position.block == position.block)
            return block_ref(block);
    }
    return NULL;
}

static void trim(FakeDisk *disk, Position position, Position kept)
{
    REQUIRE(position_within(position, disk->store->checkpoint),
            "brick %u trims its journal to " POSITION_FORMAT ", past its checkpoint", disk->brick,
            POSITION_PARTS(position));
    unsigned most = disk->config.retained_blocks;
    uint64_t to_retain = random_between(disk->world, most / 2, most);
    for (GList *link = disk->synced.tail, *older; link; link = older) {
        older = link->prev;
        Block *block = link->data;
        bool wanted = !position_within(block->position, kept) && !disk->config.short_of_room;
        if (wanted || !position_within(block->position, position))
            continue;
        if (to_retain > 0) {
            to_retain--;
        } else {
            block_unref(block);
            g_queue_delete_link(&disk->synced, link);
        }
    }
}

static Space measure(const FakeDisk *disk)
{
    uint64_t used = 0;
    FOR_EACH_ITEM (item, disk->store->volume->nodes)
        used += OBJECT_BYTES + node_allocated_bytes(g_tree_node_value(item));
    uint64_t total = disk->config.capacity_bytes;
    REQUIRE(used <= total, "the disk of brick %u is overfull", disk->brick);
    return (Space){.total_bytes = total, .free_bytes = total - used, .filesystem = disk->brick};
}

static void run_job(FakeDisk *disk, Job *job)
{
    if (disk->fails_next[job->type]) {
        disk->fails_next[job->type] = false;
        fail(&job->error, EIO, "the disk has failed");
        return;
    }
    switch (job->type) {
    case JOB_APPEND:
        g_queue_push_tail(&disk->unsynced, block_ref(job->block));
        monitor_held(disk->monitor, disk->brick, job->block->position);
        break;
    case JOB_SYNC:
        sync_blocks(disk);
        disk->ledger = *job->ledger;
        monitor_ledger_synced(disk->monitor, disk->brick, &disk->ledger);
        break;
    case JOB_LOAD:
        job->block = load(&disk->unsynced, job->position);
        if (!job->block)
            job->block = load(&disk->synced, job->position);
        break;
    case JOB_TRIM:
        trim(disk, job->position, job->kept);
        break;
    case JOB_APPLY:
        fake_store_apply(disk->store, job->blocks);
        job->wants_checkpoint =
            disk->store->blocks_since_checkpoint >= disk->config.checkpoint_blocks;
        job->space = measure(disk);
        break;
    case JOB_CHECKPOINT:
        fake_store_checkpoint(disk->store, job->position);
        job->space = measure(disk);
        break;
    case JOB_QUERY:
        job->answer = fake_store_query(disk->store, job->query);
        break;
    case JOB_MEASURE:
        job->space = measure(disk);
        break;
    }
}

static Position job_position(const Job *job)
{
    if (job->type == JOB_APPLY)
        return ((const Block *)job->blocks->pdata[job->blocks->len - 1])->position;
    return job->block ? job->block->position : job->position;
}

static void schedule(Lane *lane)
{
    FakeDisk *disk = lane->disk;
    const Job *job = g_queue_peek_head(&lane->jobs);
    if (!job || lane->frozen) {
        timer_clear(&lane->timer);
    } else if (!lane->timer.place) {
        bool syncs = job->type == JOB_SYNC || job->type == JOB_CHECKPOINT;
        Span work = syncs ? disk->config.sync_time : disk->config.other_time;
        Nanos delay = random_time(disk->world, lane->first_has_run ? hand_back_time : work);
        timer_set(disk->world, &lane->timer, disk->world->clock.steady + delay);
    }
}

static void advance_lane(void *context)
{
    Lane *lane = context;
    FakeDisk *disk = lane->disk;
    lane->first_has_run = !lane->first_has_run;
    if (lane->first_has_run) {
        Job *job = g_queue_peek_head(&lane->jobs);
        run_job(disk, job);
        disk->jobs_run[job->type]++;
        TRACE(disk->world, "disk %u %s " POSITION_FORMAT, disk->brick, job_names[job->type],
              POSITION_PARTS(job_position(job)));
    } else {
        disk->done(disk->context, g_queue_pop_head(&lane->jobs));
    }
    schedule(lane);
}

static void lane_init(Lane *lane, FakeDisk *disk)
{
    *lane = (Lane){.disk = disk, .timer = {.fire = advance_lane, .context = lane}};
}

static void lane_clear(Lane *lane)
{
    g_queue_clear_full(&lane->jobs, (GDestroyNotify)job_free);
    timer_clear(&lane->timer);
    lane->first_has_run = false;
}

FakeDisk *fake_disk_new(World *world, Monitor *monitor, BrickNumber brick, const DiskConfig *config,
                        JobHook *done, void *context)
{
    FakeDisk *disk = g_new(FakeDisk, 1);
    *disk = (FakeDisk){
        .world = world,
        .monitor = monitor,
        .brick = brick,
        .config = *config,
        .done = done,
        .context = context,
        .store = fake_store_new(),
    };
    lane_init(&disk->journal_lane, disk);
    lane_init(&disk->store_lane, disk);
    return disk;
}

void fake_disk_free(FakeDisk *disk)
{
    lane_clear(&disk->journal_lane);
    lane_clear(&disk->store_lane);
    g_queue_clear_full(&disk->synced, (GDestroyNotify)block_unref);
    g_queue_clear_full(&disk->unsynced, (GDestroyNotify)block_unref);
    fake_store_free(disk->store);
    g_free(disk);
}

DiskImage fake_disk_open(FakeDisk *disk)
{
    sync_blocks(disk);
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(JournalBlock));
    for (GList *link = disk->synced.head; link; link = link->next) {
        const Block *block = link->data;
        g_array_append_vals(blocks, &(JournalBlock){block->position, block->ends_call}, 1);
    }
    return (DiskImage){disk->ledger, disk->store->checkpoint, blocks, disk->config.max_file_bytes};
}

void fake_disk_submit(FakeDisk *disk, Job *job)
{
    if (job->type == JOB_APPLY)
        monitor_check_apply(disk->monitor, disk->brick, job_position(job));
    Lane *lane = job_is_for_journal(job) ? &disk->journal_lane : &disk->store_lane;
    g_queue_push_tail(&lane->jobs, job);
    schedule(lane);
}

void fake_disk_crash(FakeDisk *disk)
{
    lane_clear(&disk->journal_lane);
    lane_clear(&disk->store_lane);
    fake_store_crash(disk->store);
}

void fake_disk_lose_power(FakeDisk *disk)
{
    uint64_t kept = random_between(disk->world, 0, disk->unsynced.length);
    while (disk->unsynced.length > kept)
        block_unref(g_queue_pop_tail(&disk->unsynced));
}

void fake_disk_freeze(FakeDisk *disk, Lanes lanes)
{
    TRACE(disk->world, "disk %u has frozen lanes %u", disk->brick, lanes);
    disk->journal_lane.frozen = lanes & LANE_JOURNAL;
    disk->store_lane.frozen = lanes & LANE_STORE;
    schedule(&disk->journal_lane);
    schedule(&disk->store_lane);
}

void fake_disk_fail_next(FakeDisk *disk, JobType type)
{
    disk->fails_next[type] = true;
}

const FakeStore *fake_disk_store(const FakeDisk *disk)
{
    return disk->store;
}

uint64_t fake_disk_jobs_run(const FakeDisk *disk, JobType type)
{
    return disk->jobs_run[type];
}
