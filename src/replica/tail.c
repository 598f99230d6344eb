#include "replica/tail.h"

#define COPIES_AT_ONCE 16
#define MAX_BLOCKS_TO_COPY 64

typedef struct Listed {
    BlockNumber number;
    BrickSet holders;
    bool ends_call;
} Listed;

typedef struct Copy {
    BlockNumber number;
    BrickSet lacking; // none in service: the slot is free
    BrickSet sources; // may still have it
    BrickNumber asked;
    bool fetched;
} Copy;

struct Tail {
    Replica *replica;
    StreamId stream;
    Ballot ballot;
    BlockNumber applied[MAX_BRICKS];
    BlockNumber furthest_applied;
    GHashTable *listed;
    BlockNumber last_begun;
    bool moved; // since the last repeat
    Copy copies[COPIES_AT_ONCE];
};

Tail *tail_new(Replica *replica, StreamId stream, Ballot ballot)
{
    Tail *tail = g_new0(Tail, 1);
    tail->replica = replica;
    tail->stream = stream;
    tail->ballot = ballot;
    tail->listed = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    return tail;
}

void tail_free(Tail *tail)
{
    g_hash_table_unref(tail->listed);
    g_free(tail);
}

void tail_note(Tail *tail, BrickNumber brick, const Message *fenced)
{
    tail->applied[brick - 1] = fenced->fenced.applied;
    tail->furthest_applied = MAX(tail->furthest_applied, fenced->fenced.applied);
    Codec reader = codec_reader(bytes_of(fenced->payload));
    for (HeldBlock held; block_list_next(&reader, &held);) {
        Listed *listed = g_hash_table_lookup(tail->listed, &held.number);
        if (!listed) {
            listed = g_new(Listed, 1);
            *listed = (Listed){.number = held.number, .ends_call = held.ends_call};
            g_hash_table_insert(tail->listed, &listed->number, listed);
        }
        listed->holders |= brick_bit(brick);
    }
}

BlockNumber tail_longest_run(const Tail *tail)
{
    BlockNumber end = tail->furthest_applied;
    const Listed *listed;
    for (BlockNumber next = end + 1; (listed = g_hash_table_lookup(tail->listed, &next)); next++)
        if (listed->ends_call)
            end = next;
    return end;
}

static BrickSet holders_of(const Tail *tail, BlockNumber number)
{
    const Listed *listed = g_hash_table_lookup(tail->listed, &number);
    BrickSet holders = listed ? listed->holders : 0;
    FOR_EACH_BRICK (brick, tail->replica->in_service)
        if (tail->applied[brick - 1] >= number)
            holders |= brick_bit(brick);
    return holders;
}

static bool is_running(const Tail *tail, const Copy *copy)
{
    return (copy->lacking & tail->replica->in_service) != 0;
}

// Takes the next block that some brick lacks, if there is one.
static void begin_copy(Tail *tail, Copy *copy, BlockNumber end)
{
    BlockNumber least_applied = end;
    FOR_EACH_BRICK (brick, tail->replica->in_service)
        least_applied = MIN(least_applied, tail->applied[brick - 1]);
    tail->last_begun = MAX(tail->last_begun, least_applied);
    while (!is_running(tail, copy) && tail->last_begun < end) {
        BrickSet holders = holders_of(tail, ++tail->last_begun);
        *copy = (Copy){.number = tail->last_begun,
                       .lacking = tail->replica->in_service & ~holders,
                       .sources = holders};
    }
}

static Message request_of(const Tail *tail, MessageType type)
{
    return (Message){.type = type, .stream = tail->stream, .ballot = tail->ballot};
}

// False if no brick is left to ask.
static bool keep_fetching(Tail *tail, Copy *copy)
{
    copy->sources &= tail->replica->in_service;
    if (copy->asked && (copy->sources & brick_bit(copy->asked)))
        return true;
    copy->asked = brick_set_next(copy->sources, 0);
    if (!copy->asked)
        return false;
    Message fetch = request_of(tail, MESSAGE_FETCH);
    fetch.number = copy->number;
    send_to(tail->replica, copy->asked, &fetch);
    return true;
}

static bool is_only_source(const Tail *tail, BrickNumber brick, BlockNumber end)
{
    for (BlockNumber number = tail->furthest_applied + 1; number <= end; number++)
        if ((holders_of(tail, number) & tail->replica->in_service) == brick_bit(brick))
            return true;
    return false;
}

// Of the blocks that others have applied, which may have been overwritten many times since.
static bool lacks_many(const Tail *tail, BrickNumber brick)
{
    unsigned lacked = 0;
    for (BlockNumber number = tail->applied[brick - 1] + 1;
         number <= tail->furthest_applied && lacked <= MAX_BLOCKS_TO_COPY; number++)
        lacked += !(holders_of(tail, number) & brick_bit(brick));
    return lacked > MAX_BLOCKS_TO_COPY;
}

// A brick can catch up after the mount has begun, so a long way is not gone here.
void tail_spare_the_distant(Tail *tail, BlockNumber end)
{
    Replica *replica = tail->replica;
    FOR_EACH_BRICK (brick, replica->in_service)
        if (lacks_many(tail, brick) && !is_only_source(tail, brick, end) &&
            is_quorum(replica, replica->in_service & ~brick_bit(brick)))
            drop_members(replica, brick_bit(brick), MEMBER_CATCHING_UP,
                         "it has much to catch up on");
}

CopyResult tail_copy(Tail *tail, BlockNumber end)
{
    for (Copy *copy = tail->copies; copy < tail->copies + COPIES_AT_ONCE; copy++) {
        for (begin_copy(tail, copy, end); is_running(tail, copy); begin_copy(tail, copy, end)) {
            if (keep_fetching(tail, copy))
                break;
            if (copy->number > tail->furthest_applied)
                return COPY_LOST;
            drop_members(tail->replica, copy->lacking, MEMBER_CATCHING_UP,
                         "it has missed more than the journals hold");
        }
    }
    return tail_awaited(tail) ? COPY_RUNNING : COPY_DONE;
}

void tail_receive(Tail *tail, BrickNumber from, const Message *message)
{
    for (Copy *copy = tail->copies; copy < tail->copies + COPIES_AT_ONCE; copy++) {
        if (copy->number != message->number || !is_running(tail, copy))
            continue;
        if (message->type == MESSAGE_COPIED) {
            tail->moved |= (copy->lacking & brick_bit(from)) != 0;
            copy->lacking &= ~brick_bit(from);
        } else if (!message->block) {
            copy->sources &= ~brick_bit(from);
        } else {
            tail->moved |= !copy->fetched;
            copy->fetched = true;
            Message onward = request_of(tail, MESSAGE_COPY);
            onward.block = message->block;
            FOR_EACH_BRICK (brick, copy->lacking & tail->replica->in_service)
                send_to(tail->replica, brick, &onward);
        }
    }
}

// On a slow link, to ask again while blocks still arrive would only lengthen the queue.
void tail_repeat(Tail *tail)
{
    bool moved = tail->moved;
    tail->moved = false;
    if (moved)
        return;
    for (Copy *copy = tail->copies; copy < tail->copies + COPIES_AT_ONCE; copy++)
        copy->asked = 0;
}

BrickSet tail_awaited(const Tail *tail)
{
    BrickSet awaited = 0;
    for (const Copy *copy = tail->copies; copy < tail->copies + COPIES_AT_ONCE; copy++)
        if (is_running(tail, copy))
            awaited |= copy->fetched || !copy->asked ? copy->lacking : brick_bit(copy->asked);
    return awaited & tail->replica->in_service;
}
