// Reading for others: answers for a mount; blocks, changes and chunks for a brick that lacks them.
#include "brick/state.h"

#include "base/log.h"

#include <errno.h>

// Beyond this many, requests are dropped; their senders ask again.
#define MAX_PEER_JOBS 1024
// A run of blocks may hold much that has since been overwritten or removed.
#define NEAR_BYTES (12 * MIB)

static void submit_read(Brick *brick, PeerId from, const Message *request, Job job)
{
    if (brick->peer_jobs >= MAX_PEER_JOBS)
        return;
    brick->peer_jobs++;
    job.cause = message_copy(request);
    job.peer = from;
    if (job.type == JOB_QUERY)
        job.query = &job.cause->question.query;
    if (job.type == JOB_READ_WANTED)
        job.payload = g_bytes_ref(request->payload);
    brick_submit(brick, job);
}

static void send_answer(Brick *brick, PeerId to, const Message *request, int error, GBytes *answer)
{
    send_yielding(brick, to,
                  (Message){.type = MESSAGE_ANSWER,
                            .stream = request->stream,
                            .answer = {request->question.tag, error},
                            .payload = answer});
}

void turn_query_away(Brick *brick, PeerId from, const Message *request)
{
    send_answer(brick, from, request, EAGAIN, NULL);
}

void on_query(Brick *brick, PeerId from, const Message *request)
{
    if (!stream_is_live(brick, request->stream))
        refuse(brick, from, request);
    else if (is_healing(brick) || brick->holding.applied < request->question.needs)
        turn_query_away(brick, from, request);
    else
        submit_read(brick, from, request, (Job){.type = JOB_QUERY});
}

static void send_pulled(Brick *brick, PeerId to, const Message *request, Block *block)
{
    const StreamState *stream = find_stream(brick, request->stream);
    BlockNumber number = request->pull.number;
    Pulled pulled = {.number = number, .members_after = brick->ledger.members.after.stream};
    if (stream) {
        pulled.committed = stream->committed;
        pulled.ended = stream->ended;
    }
    if (request->stream < current_stream(brick)->id)
        pulled.forgotten = !stream || (number > 0 && !block);
    else if (stream && number > 0)
        pulled.forgotten = !block && number <= brick->holding.applied;
    brick_reply(
        brick, to, request,
        (Message){
            .type = MESSAGE_PULLED, .stream = request->stream, .pulled = pulled, .block = block});
}

static void send_block(Brick *brick, PeerId to, const Message *request, Block *block)
{
    if (request->type == MESSAGE_PULL)
        send_pulled(brick, to, request, block);
    else
        brick_send(brick, to,
                   (Message){.type = MESSAGE_FETCHED,
                             .stream = request->stream,
                             .ballot = request->ballot,
                             .number = request->number,
                             .block = block});
}

void look_up_block(Brick *brick, PeerId from, const Message *request)
{
    Position position = {request->stream,
                         request->type == MESSAGE_PULL ? request->pull.number : request->number};
    bool current = position.stream == current_stream(brick)->id;
    const Held *held = current ? holding_find(&brick->holding, position.block) : NULL;
    if (held && held->block)
        send_block(brick, from, request, held->block);
    else
        submit_read(brick, from, request, (Job){.type = JOB_LOAD, .position = position});
}

void on_pull(Brick *brick, PeerId from, const Message *request)
{
    if (request->pull.number == 0 || !find_stream(brick, request->stream))
        send_pulled(brick, from, request, NULL);
    else
        look_up_block(brick, from, request);
}

static bool is_too_far_back(Brick *brick, const Job *load)
{
    return load->cause->type == MESSAGE_PULL && load->cause->pull.only_if_near &&
           load->bytes_after > NEAR_BYTES && has_index(brick) &&
           position_within(load->position, applied_position(brick));
}

// Jobs come back in order, so the store showed the position that is the applied one now.
static void send_changes(Brick *brick, PeerId to, const Message *request, const Job *job)
{
    Changes changes = {
        .tag = request->changes.tag,
        .cursor = job->changes,
        .position = applied_position(brick),
        .members_after = brick->ledger.members.after.stream,
        .at_end = job->at_end,
        .too_old = job->too_old,
    };
    brick_reply(brick, to, request,
                (Message){.type = MESSAGE_CHANGES,
                          .changes = changes,
                          .payload = job->error || brick->adrift ? NULL : job->answer});
}

void on_list_changes(Brick *brick, PeerId from, const Message *request)
{
    if (has_index(brick))
        submit_read(brick, from, request,
                    (Job){.type = JOB_LIST_CHANGES, .changes = request->changes.cursor});
    else
        send_changes(brick, from, request, &(Job){0});
}

static void send_supply(Brick *brick, PeerId to, const Message *request, const Job *job)
{
    brick_reply(brick, to, request,
                (Message){.type = MESSAGE_SUPPLY,
                          .supply = {request->supply.tag, job->position, applied_position(brick)},
                          .payload = job->error ? NULL : job->answer});
}

void on_want(Brick *brick, PeerId from, const Message *request)
{
    if (has_index(brick) && request->payload)
        submit_read(brick, from, request, (Job){.type = JOB_READ_WANTED});
    else
        send_supply(brick, from, request, &(Job){0});
}

void on_read_for_peer(Brick *brick, const Job *job)
{
    brick->peer_jobs--;
    if (job->error)
        log_error("%s cannot read: %s", name_of(brick).text, job->error->message);
    if (job->error && job->error->code == EUCLEAN && job->type != JOB_LOAD && has_index(brick))
        brick->copying.index_is_suspect = true;

    if (job->type == JOB_QUERY)
        send_answer(brick, job->peer, job->cause, job->error ? EIO : 0, job->answer);
    else if (job->type == JOB_LIST_CHANGES)
        send_changes(brick, job->peer, job->cause, job);
    else if (job->type == JOB_READ_WANTED)
        send_supply(brick, job->peer, job->cause, job);
    else
        send_block(brick, job->peer, job->cause, is_too_far_back(brick, job) ? NULL : job->block);
}
