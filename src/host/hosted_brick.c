#include "host/hosted_brick.h"

#include "base/random.h"
#include "host/scribe.h"
#include "net/worker.h"

#include <errno.h>

// Applying can wait a moment; a block that waits to be passed on leaves a link idle.
#define STORE_NICENESS 10

// Jobs may be queued behind one that fails. None of them touches the disk.
typedef struct Lane {
    Worker *worker;
    bool broken; // the worker's own
} Lane;

struct HostedBrick {
    Reactor *reactor;
    Timed timed;
    Brick *brick;
    BrickDisk *disk;
    Journal *journal;
    _Atomic uint64_t journal_bytes;
    Store *store;
    Lane journal_lane;
    Lane store_lane;
    Scribe *scribe;
};

static Lane *lane_of(HostedBrick *hosted, const Job *job)
{
    return job_is_for_journal(job) ? &hosted->journal_lane : &hosted->store_lane;
}

static bool dispatch(HostedBrick *hosted, Job *job)
{
    Store *store = hosted->store;
    GError **error = &job->error;
    switch (job->type) {
    case JOB_APPEND:
        return journal_append(hosted->journal, job->block, error);
    case JOB_SYNC:
        return journal_sync(hosted->journal, job->ledger, error);
    case JOB_LOAD:
        return journal_load(hosted->journal, job->position, &job->block, &job->bytes_after, error);
    case JOB_TRIM:
        return journal_trim(hosted->journal, job->position, error);
    case JOB_APPLY:
        return store_apply(store, job->blocks, error);
    case JOB_CHECKPOINT:
        if (job->ended)
            store_end_stream(store, job->ended);
        return store_checkpoint(store, job->position, job->kept, error);
    case JOB_QUERY:
        job->answer = store_query(store, job->query, error);
        return job->answer != NULL;
    case JOB_MEASURE:
        return true;
    case JOB_LIST_CHANGES:
        job->answer = store_list_changes(store, &job->changes, &job->at_end, &job->too_old, error);
        return job->answer || job->too_old;
    case JOB_BEGIN_COPY:
        return store_begin_copy(store, job->afresh, &job->changes.highest, error);
    case JOB_TAKE_CHANGES:
        return store_take_changes(store, job->payload, &job->changes.highest, error);
    case JOB_ABORT_COPY:
        return store_abort_copy(store, error);
    case JOB_ADOPT_COPY:
        return store_adopt_copy(store, job->position, error);
    case JOB_LIST_WANTED:
        return store_list_wanted(store, &job->chunks, &job->answer, &job->at_end, error);
    case JOB_READ_WANTED:
        job->answer = store_read_wanted(store, job->payload, &job->position, error);
        return job->answer != NULL;
    case JOB_FILL_WANTED:
        return store_fill_wanted(store, job->payload, &job->unmatched, error);
    }
    g_assert_not_reached();
}

static void measure_store(HostedBrick *hosted, Job *job)
{
    job->wanted_bytes = store_wanted_bytes(hosted->store);
    if (job->type == JOB_QUERY)
        return;
    job->wants_checkpoint = store_wants_checkpoint(hosted->store);
    job->has_space_to_free = job->wants_checkpoint && store_has_space_to_free(hosted->store);
    // The mount sets the journal's room aside, used or not, so it must not be missing here too.
    job->space = store_space(hosted->store);
    job->space.free_bytes += hosted->journal_bytes;
}

static bool do_job(HostedBrick *hosted, Job *job)
{
    bool done = dispatch(hosted, job);
    if (!job_is_for_journal(job))
        measure_store(hosted, job);
    return done;
}

static void run_job(void *context, void *item)
{
    HostedBrick *hosted = context;
    Job *job = item;
    Lane *lane = lane_of(hosted, job);
    if (lane->broken)
        fail(&job->error, EIO, "its disk has failed");
    else
        lane->broken = !do_job(hosted, job) && !job_failure_is_harmless(job);
    if (job_is_for_journal(job) && !lane->broken)
        hosted->journal_bytes = journal_reserved_bytes(hosted->journal);
}

static void finish_job(void *context, void *item)
{
    HostedBrick *hosted = context;
    brick_job_done(hosted->brick, item);
}

static void submit_job(void *context, Job *job)
{
    worker_submit(lane_of(context, job)->worker, job);
}

// Nobody waits for such a block, and its commit is usually next.
static bool is_plain_append(const void *item)
{
    const Job *job = item;
    return job->type == JOB_APPEND && !job->cause && !job->error;
}

static Worker *start_lane(HostedBrick *hosted, const char *kind, BrickNumber number, int niceness)
{
    g_autofree char *name = g_strdup_printf("%s-%u", kind, number);
    WorkerConfig config = {.name = name,
                           .run = run_job,
                           .done = finish_job,
                           .discard = (GDestroyNotify)job_free,
                           .context = hosted,
                           .may_wait = is_plain_append,
                           .niceness = niceness};
    return worker_new(hosted->reactor->loop, &config);
}

static Nanos deadline(void *context)
{
    return brick_deadline(context);
}

static void tick(void *context)
{
    brick_tick(context);
}

static void write_identity(void *context, const Identity *identity)
{
    scribe_write_identity(context, identity);
}

HostedBrick *hosted_brick_start(Reactor *reactor, BrickDisk *disk, const AddressBook *book,
                                BrickConfig config)
{
    HostedBrick *hosted = g_new0(HostedBrick, 1);
    *hosted = (HostedBrick){
        .reactor = reactor, .disk = disk, .journal = disk->journal, .store = disk->store};
    hosted->journal_bytes = journal_reserved_bytes(disk->journal);
    hosted->journal_lane.worker = start_lane(hosted, "journal", config.identity.number, 0);
    hosted->store_lane.worker = start_lane(hosted, "store", config.identity.number, STORE_NICENESS);
    hosted->scribe = scribe_new(reactor->loop, disk, book, config.members_changed, config.context);
    config.members_changed = write_identity;
    config.context = hosted->scribe;
    config.random_bits = (uint32_t)random_u64();
    config.clock = &reactor->clock;
    config.disk = (Disk){submit_job, hosted};
    hosted->brick = brick_new(&config, &disk->image);
    g_clear_pointer(&disk->image.blocks, g_array_unref);
    hosted->timed = (Timed){deadline, tick, hosted->brick};
    reactor_add(reactor, &hosted->timed);
    return hosted;
}

void hosted_brick_stop(HostedBrick *hosted)
{
    reactor_remove(hosted->reactor, &hosted->timed);
    worker_stop(hosted->journal_lane.worker);
    worker_stop(hosted->store_lane.worker);
    scribe_stop(hosted->scribe);
}

void hosted_brick_free(HostedBrick *hosted)
{
    worker_free(hosted->journal_lane.worker);
    worker_free(hosted->store_lane.worker);
    scribe_free(hosted->scribe);
    brick_free(hosted->brick);
    brick_disk_close(hosted->disk);
    g_free(hosted);
}

void hosted_brick_keep_addresses(HostedBrick *hosted, const AddressBook *book)
{
    scribe_write_addresses(hosted->scribe, book);
}

Brick *hosted_brick_core(HostedBrick *hosted)
{
    return hosted->brick;
}

static void on_received(void *context, PeerId from, const Message *message)
{
    const HostedBrick *hosted = *(HostedBrick **)context;
    if (hosted)
        brick_receive(hosted->brick, from, message);
}

static void on_links_changed(void *context)
{
    const HostedBrick *hosted = *(HostedBrick **)context;
    if (hosted)
        brick_links_changed(hosted->brick);
}

PeerEvents hosted_brick_events(HostedBrick **slot)
{
    return (PeerEvents){on_received, on_links_changed, slot};
}
