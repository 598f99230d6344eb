// Starting a brick, and handing each event to the part that deals with it.
#include "brick/state.h"

#include "base/log.h"

#include <errno.h>
#include <string.h>

// Beyond this many, requests to read are dropped; their senders ask again.
#define MAX_PEER_JOBS 1024

void brick_send(Brick *brick, PeerId to, Message message)
{
    if (to != 0)
        brick->config.links.send(brick->config.links.context, to, &message);
}

void brick_submit(Brick *brick, Job job)
{
    brick->config.disk.submit(brick->config.disk.context, g_memdup2(&job, sizeof job));
}

static void send_failure(Brick *brick, PeerId to)
{
    brick_send(brick, to, (Message){.type = MESSAGE_FAILED, .payload = brick->failure});
}

// Nothing is retried: after a failed sync the kernel may have dropped the data and call it clean.
void brick_fail(Brick *brick, const char *reason)
{
    brick->phase = BRICK_FAILED;
    brick->failure = g_bytes_new(reason, strlen(reason));
    holding_clear(&brick->holding);
    holding_init(&brick->holding, 0);
    send_failure(brick, MAX(brick->greeter, brick->mount)); // the newer
}

static void advance(Brick *brick)
{
    if (brick->phase == BRICK_SERVING)
        pull_if_needed(brick);
    if (brick->phase != BRICK_FAILED) {
        sync_if_needed(brick);
        apply_if_needed(brick);
    }
}

static void take_up_journal(Brick *brick, const DiskImage *image)
{
    const StreamState *stream = current_stream(brick);
    BlockNumber applied = 0;
    if (image->checkpoint.stream == stream->id)
        applied = image->checkpoint.block;
    else if (image->checkpoint.stream > stream->id)
        applied = stream->committed;
    holding_init(&brick->holding, applied);

    for (guint i = 0; i < image->blocks->len; i++) {
        JournalBlock found = g_array_index(image->blocks, JournalBlock, i);
        if (found.position.stream == stream->id && found.position.block > applied) {
            Held *held = holding_add(&brick->holding, found.position.block, found.ends_call);
            holding_mark_safe(&brick->holding, held);
        }
    }
    brick->durable = brick->holding.whole;
}

// The store goes only where the journal has been, so this is a journal that lost its end.
static bool store_is_ahead_of_ledger(Brick *brick, Position checkpoint)
{
    const StreamState *stream = current_stream(brick);
    Position furthest = stream->ended || stream->id == 0
                            ? (Position){stream->id + 1, 0}
                            : (Position){stream->id, stream->committed};
    return !position_within(checkpoint, furthest);
}

Brick *brick_new(const BrickConfig *config, const DiskImage *image)
{
    Brick *brick = g_new0(Brick, 1);
    brick->config = *config;
    brick->max_file_bytes = image->max_file_bytes;
    brick->ledger = image->ledger;
    brick->ledger.starts++;
    brick->verifier = (Verifier)brick->ledger.starts << 32 | config->random_bits;
    brick->synced = *current_stream(brick);
    brick->syncing.wanted = true;
    brick->applying.checkpoint = image->checkpoint;
    brick->applying.checkpoint_due = NEVER;
    take_up_journal(brick, image);
    if (store_is_ahead_of_ledger(brick, image->checkpoint))
        brick_fail(brick, "its journal is older than its index");
    advance(brick);
    return brick;
}

void brick_free(Brick *brick)
{
    drop_promises(brick);
    holding_clear(&brick->holding);
    g_bytes_unref(brick->failure);
    g_free(brick);
}

static void send_answer(Brick *brick, PeerId to, const Message *request, int error, GBytes *answer)
{
    brick_send(brick, to,
               (Message){.type = MESSAGE_ANSWER,
                         .stream = request->stream,
                         .answer = {request->question.tag, error},
                         .payload = answer});
}

static void on_query(Brick *brick, PeerId from, const Message *request)
{
    if (!stream_is_live(brick, request->stream)) {
        refuse(brick, from, request);
    } else if (brick->holding.applied < request->question.needs) {
        send_answer(brick, from, request, EAGAIN, NULL);
    } else if (brick->peer_jobs < MAX_PEER_JOBS) {
        Message *cause = message_copy(request);
        brick->peer_jobs++;
        brick_submit(brick, (Job){.type = JOB_QUERY,
                                  .query = &cause->question.query,
                                  .cause = cause,
                                  .peer = from});
    }
}

static void on_queried(Brick *brick, const Job *job)
{
    brick->peer_jobs--;
    if (job->error)
        log_error("brick %u cannot read: %s", brick->config.number, job->error->message);
    send_answer(brick, job->peer, job->cause, job->error ? EIO : 0, job->answer);
}

static void send_block_found(Brick *brick, PeerId to, const Message *request, Block *block)
{
    if (request->type == MESSAGE_FETCH)
        send_fetched(brick, to, request, block);
    else
        send_pulled(brick, to, request, block);
}

void look_up_block(Brick *brick, PeerId from, const Message *request)
{
    bool current = request->stream == current_stream(brick)->id;
    const Held *held = current ? holding_find(&brick->holding, request->number) : NULL;
    if (held && held->block) {
        send_block_found(brick, from, request, held->block);
    } else if (brick->peer_jobs < MAX_PEER_JOBS) {
        brick->peer_jobs++;
        brick_submit(brick, (Job){.type = JOB_LOAD,
                                  .position = {request->stream, request->number},
                                  .cause = message_copy(request),
                                  .peer = from});
    }
}

static void on_looked_up(Brick *brick, const Job *job)
{
    brick->peer_jobs--;
    send_block_found(brick, job->peer, job->cause, job->block);
}

static void serve(Brick *brick, PeerId from, const Message *message)
{
    static void (*const handlers[])(Brick *, PeerId, const Message *) = {
        [MESSAGE_OPEN] = on_open,     [MESSAGE_BLOCK] = on_block,
        [MESSAGE_COMMIT] = on_commit, [MESSAGE_QUERY] = on_query,
        [MESSAGE_FENCE] = on_fence,   [MESSAGE_FETCH] = on_fetch,
        [MESSAGE_COPY] = on_copy,     [MESSAGE_ACCEPT] = on_accept,
        [MESSAGE_END] = on_end,       [MESSAGE_CATCH_UP] = on_catch_up,
        [MESSAGE_PULL] = on_pull,     [MESSAGE_PULLED] = on_pulled,
    };
    if (message->type == MESSAGE_HELLO)
        send_welcome(brick);
    else if (message->type == MESSAGE_CONFIRM)
        on_confirm(brick, message);
    else if (message->type < G_N_ELEMENTS(handlers) && handlers[message->type])
        handlers[message->type](brick, from, message);
}

void brick_receive(Brick *brick, PeerId from, const Message *message)
{
    if (message->type == MESSAGE_HELLO)
        brick->greeter = from;
    if (brick->phase == BRICK_SERVING)
        serve(brick, from, message);
    else if (brick->phase == BRICK_FAILED && from >= FIRST_MOUNT_PEER)
        send_failure(brick, from);
    advance(brick);
}

void brick_links_changed(Brick *brick)
{
    if (brick->phase == BRICK_SERVING)
        send_progress(brick, NULL);
}

uint64_t brick_stream_owner(Brick *brick)
{
    const StreamState *stream = current_stream(brick);
    return stream->ended ? 0 : stream->owner;
}

static void finish_job(Brick *brick, const Job *job)
{
    switch (job->type) {
    case JOB_APPEND:
        on_appended(brick, job);
        break;
    case JOB_SYNC:
        on_synced(brick);
        break;
    case JOB_LOAD:
        if (job->cause)
            on_looked_up(brick, job);
        else
            on_loaded(brick, job);
        break;
    case JOB_TRIM:
        break;
    case JOB_APPLY:
        on_applied(brick, job);
        break;
    case JOB_CHECKPOINT:
        on_checkpointed(brick, job);
        break;
    case JOB_QUERY:
        on_queried(brick, job);
        break;
    case JOB_MEASURE:
        brick->space = job->space;
        brick->measuring = false;
        break;
    }
}

void brick_job_done(Brick *brick, Job *job)
{
    if (brick->phase != BRICK_FAILED) {
        if (job->error && job->type != JOB_QUERY)
            brick_fail(brick, job->error->message);
        else
            finish_job(brick, job);
    }
    job_free(job);
    advance(brick);
}

void brick_tick(Brick *brick)
{
    advance(brick);
}

Nanos brick_deadline(const Brick *brick)
{
    bool idle = brick->phase == BRICK_SERVING && brick->applying.jobs == 0;
    return idle ? brick->applying.checkpoint_due : NEVER;
}
