// A brick's life, and handing each event to the part that deals with it.
#include "brick/state.h"

#include <errno.h>
#include <string.h>

void brick_send(Brick *brick, PeerId to, Message message)
{
    if (to != 0)
        brick->config.links.send(brick->config.links.context, to, &message);
}

void brick_reply(Brick *brick, PeerId to, const Message *request, Message reply)
{
    reply.relay = request->relay;
    brick_send(brick, to, reply);
}

Postponed *postponed_new(PeerId to, const Message *message)
{
    Postponed *postponed = g_new(Postponed, 1);
    *postponed = (Postponed){to, message_copy(message)};
    return postponed;
}

void postponed_free(void *item)
{
    Postponed *postponed = item;
    message_free(postponed->message);
    g_free(postponed);
}

static Lane *lane_of(Brick *brick, const Job *job)
{
    return job_is_for_journal(job) ? &brick->journal_lane : &brick->store_lane;
}

void brick_submit(Brick *brick, Job job)
{
    Lane *lane = lane_of(brick, &job);
    if (lane->jobs++ == 0)
        lane->moved_at = now_of(brick);
    brick->config.disk.submit(brick->config.disk.context, g_memdup2(&job, sizeof job));
}

void measure_space(Brick *brick)
{
    if (!brick->measuring) {
        brick->measuring = true;
        brick_submit(brick, (Job){.type = JOB_MEASURE});
    }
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
    end_sweep(brick);
    send_failure(brick, brick->last_mount);
}

// Chunks that wait for a position are filled before the store moves on from it.
static void advance(Brick *brick)
{
    if (brick->phase == BRICK_SERVING) {
        follow_if_needed(brick);
        copy_if_needed(brick);
        pull_if_needed(brick);
        mend_if_needed(brick);
        send_yielded(brick);
    }
    if (brick->phase != BRICK_FAILED) {
        sync_if_needed(brick);
        apply_if_needed(brick);
    }
}

Brick *brick_new(const BrickConfig *config, const DiskImage *image)
{
    Brick *brick = g_new0(Brick, 1);
    brick->config = *config;
    following_init(brick);
    take_up_disk(brick, image);
    advance(brick);
    return brick;
}

void brick_free(Brick *brick)
{
    drop_promises(brick);
    g_queue_clear_full(&brick->yielding.answers, postponed_free);
    end_sweep(brick);
    holding_clear(&brick->holding);
    g_bytes_unref(brick->failure);
    g_free(brick);
}

static const struct {
    void (*handle)(Brick *brick, PeerId from, const Message *message);
    bool is_vote;       // only a brick that holds the whole volume takes part
    bool tells_members; // in its payload
} handlers[] = {
    [MESSAGE_HELLO] = {on_hello, .tells_members = true},
    [MESSAGE_WELCOME] = {on_welcome, .tells_members = true},
    [MESSAGE_OPEN] = {on_open_stream, .is_vote = true},
    [MESSAGE_BLOCK] = {.handle = on_block},
    [MESSAGE_CONFIRM] = {.handle = on_confirm},
    [MESSAGE_COMMIT] = {.handle = on_commit},
    [MESSAGE_QUERY] = {.handle = on_query},
    [MESSAGE_FENCE] = {on_fence, .is_vote = true},
    [MESSAGE_FETCH] = {on_fetch, .is_vote = true},
    [MESSAGE_COPY] = {on_copy, .is_vote = true},
    [MESSAGE_ACCEPT] = {on_accept, .is_vote = true},
    [MESSAGE_END] = {on_end, .is_vote = true, .tells_members = true},
    [MESSAGE_CATCH_UP] = {on_catch_up, .tells_members = true},
    [MESSAGE_DISTRUST] = {.handle = on_distrust},
    [MESSAGE_VOUCH] = {.handle = on_vouch},
    [MESSAGE_PULL] = {.handle = on_pull},
    [MESSAGE_PULLED] = {.handle = on_pulled},
    [MESSAGE_LIST_CHANGES] = {.handle = on_list_changes},
    [MESSAGE_CHANGES] = {.handle = on_changes},
    [MESSAGE_WANT] = {.handle = on_want},
    [MESSAGE_SUPPLY] = {.handle = on_supply},
    [MESSAGE_RENEW] = {.handle = on_renew},
    [MESSAGE_NOTE] = {.handle = on_note},
};

static void serve(Brick *brick, PeerId from, const Message *message)
{
    if (message->type >= G_N_ELEMENTS(handlers) || !handlers[message->type].handle)
        return;
    Members members;
    if (handlers[message->type].tells_members && members_decode(message->payload, &members))
        learn_members(brick, &members);
    if (handlers[message->type].is_vote && (is_healing(brick) || number_of(brick) == RECRUIT))
        send_welcome(brick, from);
    else
        handlers[message->type].handle(brick, from, message);
}

void brick_receive(Brick *brick, PeerId from, const Message *message)
{
    bool from_mount = from >= FIRST_MOUNT_PEER;
    if (from_mount) {
        note_visitor(brick, from, message);
        brick->last_mount = from;
    }
    bool needs_no_store = message->type == MESSAGE_RENEW || message->type == MESSAGE_NOTE;
    if (brick->phase == BRICK_SERVING || (brick->phase == BRICK_REPLAYING && needs_no_store))
        serve(brick, from, message);
    else if (brick->phase == BRICK_REPLAYING && message->type == MESSAGE_QUERY)
        turn_query_away(brick, from, message);
    else if (brick->phase == BRICK_FAILED && from_mount && !message->relay)
        send_failure(brick, from);
    advance(brick);
}

void brick_links_changed(Brick *brick)
{
    if (brick->phase == BRICK_SERVING)
        send_progress(brick);
}

static void on_measured(Brick *brick, const Job *job G_GNUC_UNUSED)
{
    brick->measuring = false;
}

// Each also gets the jobs whose failure is harmless.
static void (*const finishers[JOB_TYPES])(Brick *brick, const Job *job) = {
    [JOB_APPEND] = on_appended,
    [JOB_SYNC] = on_synced,
    [JOB_LOAD] = on_loaded,
    [JOB_APPLY] = on_applied,
    [JOB_CHECKPOINT] = on_checkpointed,
    [JOB_MEASURE] = on_measured,
    [JOB_BEGIN_COPY] = on_copy_job_done,
    [JOB_TAKE_CHANGES] = on_copy_job_done,
    [JOB_ABORT_COPY] = on_copy_job_done,
    [JOB_ADOPT_COPY] = on_copy_job_done,
    [JOB_LIST_WANTED] = on_wanted_listed,
    [JOB_FILL_WANTED] = on_wanted_filled,
};

static void finish_job(Brick *brick, const Job *job)
{
    bool is_for_peer = job->cause && job->type != JOB_APPEND;
    if (!job_is_for_journal(job) && (!job->error || job->error->code == EIO))
        note_wanted(brick, job->wanted_bytes);
    if (!job_is_for_journal(job) && !job->error && !is_for_peer)
        brick->space = job->space;

    if (is_for_peer)
        on_read_for_peer(brick, job);
    else if (finishers[job->type])
        finishers[job->type](brick, job);

    if (job->error && job->error->code == EUCLEAN && !job_is_for_journal(job) && !is_for_peer &&
        brick->phase != BRICK_FAILED)
        lose_store(brick, job->error->message);
}

void brick_job_done(Brick *brick, Job *job)
{
    Lane *lane = lane_of(brick, job);
    lane->jobs--;
    lane->moved_at = now_of(brick);
    if (brick->phase != BRICK_FAILED) {
        if (job->error && !job_failure_is_harmless(job))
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
    if (brick->phase != BRICK_SERVING)
        return NEVER;
    Nanos applying_due = applying_deadline(brick);
    Nanos following_due = following_deadline(brick);
    Nanos yielding_due = yielding_deadline(brick);
    return MIN(MIN(applying_due, following_due), yielding_due);
}
