#include "fake_disk_state.h"

#include "base/error.h"
#include "describe.h"
#include "fake_heal.h"

#include <errno.h>

#define OBJECT_BYTES KIB

static const Span hand_back_time = {MICROSECOND, 50 * MICROSECOND};

static const char *const job_names[JOB_TYPES] = {
    [JOB_APPEND] = "appends",
    [JOB_SYNC] = "syncs",
    [JOB_LOAD] = "loads",
    [JOB_TRIM] = "trims",
    [JOB_APPLY] = "applies",
    [JOB_CHECKPOINT] = "checkpoints",
    [JOB_QUERY] = "queries",
    [JOB_MEASURE] = "measures",
    [JOB_LIST_CHANGES] = "lists changes",
    [JOB_BEGIN_COPY] = "begins a copy",
    [JOB_TAKE_CHANGES] = "takes changes",
    [JOB_ABORT_COPY] = "aborts its copy",
    [JOB_ADOPT_COPY] = "adopts its copy",
    [JOB_LIST_WANTED] = "lists wanted pages",
    [JOB_READ_WANTED] = "reads wanted pages",
    [JOB_FILL_WANTED] = "fills wanted pages",
};

static void sync_blocks(FakeDisk *disk)
{
    for (Block *block; (block = g_queue_pop_head(&disk->platter.unsynced));) {
        g_queue_push_tail(&disk->platter.synced, block);
        monitor_synced(disk->monitor, disk->brick, block->position);
    }
}

static void load(const FakeDisk *disk, const GQueue *blocks, Job *job)
{
    for (GList *link = blocks->tail; link && !job->block; link = link->prev) {
        Block *block = link->data;
        job->bytes_after += block->size * disk->config.block_weight;
        if (position_equal(block->position, job->position))
            job->block = block_ref(block);
    }
}

static void trim(FakeDisk *disk, Position position)
{
    REQUIRE(position_within(position, disk->platter.store->checkpoint),
            "brick %u trims its journal to " POSITION_FORMAT ", past its checkpoint", disk->brick,
            POSITION_PARTS(position));
    unsigned most = disk->config.retained_blocks;
    uint64_t to_retain = random_between(disk->world, most / 2, most);
    for (GList *link = disk->platter.synced.tail, *older; link; link = older) {
        older = link->prev;
        Block *block = link->data;
        if (!position_within(block->position, position))
            continue;
        if (to_retain > 0) {
            to_retain--;
        } else {
            block_unref(block);
            g_queue_delete_link(&disk->platter.synced, link);
        }
    }
}

static Space measure(const FakeDisk *disk)
{
    uint64_t used = 0;
    FOR_EACH_ITEM (item, disk->platter.store->index->volume->nodes)
        used += OBJECT_BYTES + node_allocated_bytes(g_tree_node_value(item));
    uint64_t total = disk->config.capacity_bytes;
    REQUIRE(used <= total, "the disk of brick %u is overfull", disk->brick);
    return (Space){.total_bytes = total, .free_bytes = total - used, .filesystem = disk->brick};
}

static void run_journal_job(FakeDisk *disk, Job *job)
{
    Platter *platter = &disk->platter;
    if (job->type == JOB_APPEND) {
        g_queue_push_tail(&platter->unsynced, block_ref(job->block));
        monitor_held(disk->monitor, disk->brick, job->block->position);
    } else if (job->type == JOB_SYNC) {
        sync_blocks(disk);
        platter->ledger = *job->ledger;
        platter->is_copy = false;
        monitor_ledger_synced(disk->monitor, disk->brick, &platter->ledger);
    } else if (job->type == JOB_LOAD) {
        load(disk, &platter->unsynced, job);
        load(disk, &platter->synced, job);
    } else {
        trim(disk, job->position);
    }
}

static bool needs_index(const Job *job)
{
    return job->type == JOB_BEGIN_COPY
               ? !job->afresh
               : job->type != JOB_MEASURE &&
                     (job->type < JOB_TAKE_CHANGES || job->type > JOB_ADOPT_COPY);
}

static void run_store_job(FakeDisk *disk, Job *job)
{
    FakeStore *store = disk->platter.store;
    REQUIRE(!store->copy || !needs_index(job), "disk %u %s during a copy", disk->brick,
            job_names[job->type]);
    if (store->is_lost && needs_index(job)) {
        fail(&job->error, EUCLEAN, "the index is damaged");
    } else if (job->type == JOB_APPLY) {
        fake_store_apply(store, job->blocks);
        job->wants_checkpoint = store->blocks_since_checkpoint >= disk->config.checkpoint_blocks;
    } else if (job->type == JOB_CHECKPOINT) {
        fake_store_checkpoint(store, job->position, job->kept);
    } else if (job->type == JOB_QUERY) {
        job->answer = fake_store_query(store, job->query);
        if (!job->answer)
            fail(&job->error, EIO, "a page fails its checksum");
    } else if (job->type != JOB_MEASURE) {
        fake_heal_run(store, job, disk->config.heal_batch);
    }
    if (job->type == JOB_ADOPT_COPY)
        monitor_adopted(disk->monitor, disk->brick, job->position);
    if (job->type == JOB_APPLY || job->type == JOB_ADOPT_COPY || disk->space.total_bytes == 0)
        disk->space = measure(disk);
    job->space = disk->space;
    job->wanted_bytes = fake_store_wanted_bytes(store);
}

static void run_job(FakeDisk *disk, Job *job)
{
    if (disk->fails_next[job->type]) {
        disk->fails_next[job->type] = false;
        fail(&job->error, EIO, "the disk has failed");
    } else if (job_is_for_journal(job)) {
        run_journal_job(disk, job);
    } else {
        run_store_job(disk, job);
    }
}

static Position job_position(const Job *job)
{
    if (job->type == JOB_APPLY)
        return ((const Block *)job->blocks->pdata[job->blocks->len - 1])->position;
    return job->block ? job->block->position : job->position;
}

static void schedule(DiskLane *lane)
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
    DiskLane *lane = context;
    FakeDisk *disk = lane->disk;
    disk->world->actor = disk->brick;
    lane->first_has_run = !lane->first_has_run;
    if (lane->first_has_run) {
        Job *job = g_queue_peek_head(&lane->jobs);
        if (lane->has_failed)
            fail(&job->error, EIO, "the disk has failed before");
        else
            run_job(disk, job);
        lane->has_failed |= job->error && !job_failure_is_harmless(job);
        disk->jobs_run[job->type]++;
        TRACE(disk->world, "disk %u %s " POSITION_FORMAT, disk->brick, job_names[job->type],
              POSITION_PARTS(job_position(job)));
    } else {
        disk->done(disk->context, g_queue_pop_head(&lane->jobs));
    }
    schedule(lane);
}

static void lane_init(DiskLane *lane, FakeDisk *disk)
{
    *lane = (DiskLane){.disk = disk, .timer = {.fire = advance_lane, .context = lane}};
}

static void lane_clear(DiskLane *lane)
{
    g_queue_clear_full(&lane->jobs, (GDestroyNotify)job_free);
    timer_clear(&lane->timer);
    lane->first_has_run = lane->has_failed = false;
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
        .platter.store = fake_store_new(),
        .backup.store = fake_store_new(),
    };
    lane_init(&disk->journal_lane, disk);
    lane_init(&disk->store_lane, disk);
    return disk;
}

void platter_clear(Platter *platter)
{
    g_queue_clear_full(&platter->synced, (GDestroyNotify)block_unref);
    g_queue_clear_full(&platter->unsynced, (GDestroyNotify)block_unref);
    fake_store_free(platter->store);
}

void fake_disk_free(FakeDisk *disk)
{
    lane_clear(&disk->journal_lane);
    lane_clear(&disk->store_lane);
    platter_clear(&disk->platter);
    platter_clear(&disk->backup);
    g_free(disk);
}

DiskImage fake_disk_open(FakeDisk *disk)
{
    sync_blocks(disk);
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(JournalBlock));
    for (GList *link = disk->platter.synced.head; link; link = link->next) {
        const Block *block = link->data;
        g_array_append_vals(blocks, &(JournalBlock){block->position, block->ends_call}, 1);
    }
    const FakeStore *store = disk->platter.store;
    disk->space = (Space){0};
    return (DiskImage){.ledger = disk->platter.ledger,
                       .checkpoint = store->is_lost ? (Position){0} : store->checkpoint,
                       .blocks = blocks,
                       .max_file_bytes = disk->config.max_file_bytes,
                       .store_is_lost = store->is_lost,
                       .is_copy = disk->platter.is_copy};
}

void fake_disk_submit(FakeDisk *disk, Job *job)
{
    if (job->type == JOB_APPLY)
        monitor_check_apply(disk->monitor, disk->brick, job_position(job));
    DiskLane *lane = job_is_for_journal(job) ? &disk->journal_lane : &disk->store_lane;
    g_queue_push_tail(&lane->jobs, job);
    schedule(lane);
}

void fake_disk_crash(FakeDisk *disk)
{
    lane_clear(&disk->journal_lane);
    lane_clear(&disk->store_lane);
    fake_store_crash(disk->platter.store);
}

void fake_disk_lose_power(FakeDisk *disk)
{
    uint64_t kept = random_between(disk->world, 0, disk->platter.unsynced.length);
    while (disk->platter.unsynced.length > kept)
        block_unref(g_queue_pop_tail(&disk->platter.unsynced));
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

void fake_disk_fail_none(FakeDisk *disk)
{
    memset(disk->fails_next, 0, sizeof disk->fails_next);
}

const FakeStore *fake_disk_store(const FakeDisk *disk)
{
    return disk->platter.store;
}

uint64_t fake_disk_jobs_run(const FakeDisk *disk, JobType type)
{
    return disk->jobs_run[type];
}
