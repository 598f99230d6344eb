// Opening a stream. The mount greets the bricks, seals in turn each stream that one of them has not
// finished, and then opens the next. It needs a majority throughout: any two majorities meet, so no
// stream is missed, and no id is opened twice.
#include "replica/state.h"

#define MAX_OPEN_ATTEMPTS 8
#define CONTESTED "another mount is opening this volume; unmount that one first"

void opening_begin(Replica *replica)
{
    replica->open_attempts++;
    round_begin(replica, (Message){.type = MESSAGE_HELLO});
}

static void give_up(Replica *replica, char *reason)
{
    replica->state = REPLICA_FAILED;
    replica->failure = reason;
}

void opening_receive(Replica *replica, BrickNumber from, const Message *message)
{
    Member *member = member_of(replica, from);
    if (replica->seal) {
        seal_receive(replica->seal, from, message);
    } else if (message->type == MESSAGE_WELCOME) {
        if (round_take_reply(replica, from, MESSAGE_HELLO, message))
            member->welcome = message->welcome;
    } else if (message->type == MESSAGE_OPENED) {
        if (round_take_reply(replica, from, MESSAGE_OPEN, message))
            member->progress = (Progress){.verifier = message->progress.verifier,
                                          .space = message->progress.space,
                                          .unreachable = message->progress.unreachable};
    } else if (message->type == MESSAGE_REFUSED) {
        if (!round_take_reply(replica, from, MESSAGE_OPEN, message))
            return;
        if (replica->open_attempts < MAX_OPEN_ATTEMPTS)
            opening_begin(replica);
        else
            give_up(replica, g_strdup(CONTESTED));
    }
}

static StreamId newest_stream(Replica *replica)
{
    StreamId newest = 0;
    FOR_EACH_BRICK (brick, brick_set_all(replica->config.bricks))
        newest = MAX(newest, member_of(replica, brick)->welcome.newest);
    return newest;
}

static void drop_those_beyond_memory(Replica *replica)
{
    StreamId newest = newest_stream(replica);
    FOR_EACH_BRICK (brick, replica->in_service)
        if (member_of(replica, brick)->welcome.finished.stream + LEDGER_STREAMS < newest)
            drop_members(replica, brick_bit(brick), MEMBER_BEHIND, "it has missed too many mounts");
}

static void seal_or_open(Replica *replica)
{
    StreamTerms terms = {.previous_end = {UINT64_MAX, 0}, .max_file_bytes = MAX_FILE_BYTES};
    FOR_EACH_BRICK (brick, replica->in_service) {
        const Welcome *welcome = &member_of(replica, brick)->welcome;
        if (welcome->finished.stream < terms.previous_end.stream)
            terms.previous_end = welcome->finished;
        terms.max_file_bytes = MIN(terms.max_file_bytes, welcome->max_file_bytes);
    }
    terms.id = terms.previous_end.stream + 1;
    if (terms.id <= newest_stream(replica)) {
        replica->seal = seal_new(replica, terms.id);
        return;
    }
    replica->terms = terms;
    round_begin(replica,
                (Message){.type = MESSAGE_OPEN, .stream = terms.id, .owner = replica->token});
}

static bool keeps_majority(Replica *replica)
{
    unsigned needed = majority_of(replica->config.bricks);
    unsigned usable = brick_set_size(replica->in_service);
    if (usable >= needed)
        return true;
    GString *reason = g_string_new(NULL);
    g_string_printf(reason, "a mount needs %u of the %u bricks, and can use %u", needed,
                    replica->config.bricks, usable);
    FOR_EACH_BRICK (brick, brick_set_all(replica->config.bricks))
        if (member_of(replica, brick)->reason)
            g_string_append_printf(reason, "; brick %u: %s", brick,
                                   member_of(replica, brick)->reason);
    give_up(replica, g_string_free(reason, FALSE));
    return false;
}

static void advance_seal(Replica *replica)
{
    Position end;
    SealResult result = seal_advance(replica->seal, &end);
    if (!keeps_majority(replica) || result == SEAL_RUNNING)
        return;
    g_clear_pointer(&replica->seal, seal_free);
    if (result == SEAL_CONTESTED) {
        give_up(replica, g_strdup(CONTESTED));
        return;
    }
    FOR_EACH_BRICK (brick, replica->in_service) {
        Position *finished = &member_of(replica, brick)->welcome.finished;
        if (finished->stream < end.stream)
            *finished = end;
    }
    seal_or_open(replica);
}

void opening_advance(Replica *replica)
{
    if (!keeps_majority(replica))
        return;
    if (replica->seal) {
        advance_seal(replica);
    } else if (round_is_complete(replica) && replica->round.request.type == MESSAGE_OPEN) {
        replica->state = REPLICA_OPEN;
        replica->positions.moved_at = replica->clock->steady;
        review_members(replica, false);
        probe_members(replica);
    } else if (round_is_complete(replica)) {
        drop_those_beyond_memory(replica);
        if (keeps_majority(replica))
            seal_or_open(replica);
    }
}
