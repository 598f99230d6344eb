#include "wire/message_codec.h"

#include <errno.h>

// The index travels, since errno values differ between architectures. The last stands for the rest.
static const int answer_errors[] = {0, EAGAIN, EIO};

// A number that fits a byte. One that is out of range reads as 0.
static unsigned codec_small(Codec *codec, unsigned value, unsigned highest)
{
    uint8_t byte = (uint8_t)value;
    codec_u8(codec, &byte);
    codec_require(codec, byte <= highest);
    return codec->failed ? 0 : byte;
}

static void codec_brick_set(Codec *codec, BrickSet *set)
{
    codec_u32(codec, set);
    codec_require(codec, *set <= brick_set_all(MAX_BRICKS));
}

static void codec_position(Codec *codec, Position *position)
{
    codec_u64(codec, &position->stream);
    codec_u64(codec, &position->block);
}

static void codec_marks(Codec *codec, Marks *marks)
{
    codec_u64(codec, &marks->committed);
    codec_u64(codec, &marks->released);
    codec_position(codec, &marks->kept);
}

static void codec_holders(Codec *codec, Holders *holders)
{
    codec_brick_set(codec, &holders->bricks);
    FOR_EACH_BRICK (brick, holders->bricks & brick_set_all(MAX_BRICKS))
        codec_u64(codec, &holders->verifiers[brick - 1]);
}

static void codec_space(Codec *codec, Space *space)
{
    codec_u64(codec, &space->total_bytes);
    codec_u64(codec, &space->free_bytes);
    codec_u64(codec, &space->total_inodes);
    codec_u64(codec, &space->free_inodes);
    codec_u64(codec, &space->filesystem);
}

static void codec_query(Codec *codec, Query *query)
{
    query->type = codec_small(codec, query->type, QUERY_ORPHANS);
    codec_u64(codec, &query->id);
    codec_u64(codec, &query->from);
    codec_u32(codec, &query->limit);
    codec_require(codec, query->limit <=
                             (query->type == QUERY_READ ? MAX_QUERY_READ_BYTES : MAX_QUERY_ITEMS));
    if (query->type != QUERY_LOOKUP)
        return;
    const char *name = query->name;
    codec_entry_name(codec, &name);
    if (codec->mode == CODEC_READ)
        g_strlcpy(query->name, name, sizeof query->name);
}

static void codec_welcome(Codec *codec, Message *message)
{
    codec_position(codec, &message->welcome.finished);
    codec_u64(codec, &message->welcome.newest);
    codec_u64(codec, &message->welcome.max_file_bytes);
}

static void codec_owner(Codec *codec, Message *message)
{
    codec_u64(codec, &message->owner);
}

static void codec_delivery(Codec *codec, Message *message)
{
    Delivery *delivery = &message->delivery;
    codec_brick_set(codec, &delivery->duty);
    delivery->count = codec_small(codec, delivery->count, MAX_BRICKS);
    delivery->origin = codec_small(codec, delivery->origin, MAX_BRICKS);
    codec_bool(codec, &delivery->star);
    codec_bool(codec, &delivery->report_later);
    codec_bool(codec, &delivery->stable);
    codec_holders(codec, &delivery->holders);
    codec_marks(codec, &delivery->marks);
}

static void codec_confirm(Codec *codec, Message *message)
{
    codec_u64(codec, &message->confirm.number);
    codec_holders(codec, &message->confirm.holders);
}

static void codec_commit(Codec *codec, Message *message)
{
    Commit *commit = &message->commit;
    codec_u64(codec, &commit->through);
    codec_marks(codec, &commit->marks);
    codec_bool(codec, &commit->apply);
    codec_bool(codec, &commit->probe);
    codec_u64(codec, &commit->sent);
}

static void codec_progress(Codec *codec, Message *message)
{
    Progress *progress = &message->progress;
    codec_u64(codec, &progress->verifier);
    codec_u64(codec, &progress->held);
    codec_u64(codec, &progress->durable);
    codec_u64(codec, &progress->applied);
    codec_space(codec, &progress->space);
    codec_brick_set(codec, &progress->unreachable);
}

static void codec_question(Codec *codec, Message *message)
{
    codec_u64(codec, &message->question.tag);
    codec_u64(codec, &message->question.needs);
    codec_query(codec, &message->question.query);
}

static void codec_answer(Codec *codec, Message *message)
{
    const unsigned last = G_N_ELEMENTS(answer_errors) - 1;
    unsigned code = 0;
    while (code < last && answer_errors[code] != message->answer.error)
        code++;
    codec_u64(codec, &message->answer.tag);
    message->answer.error = answer_errors[codec_small(codec, code, last)];
}

static void codec_fenced(Codec *codec, Message *message)
{
    codec_stream_state(codec, &message->fenced.state);
    codec_u64(codec, &message->fenced.applied);
}

static void codec_number(Codec *codec, Message *message)
{
    codec_u64(codec, &message->number);
}

static void codec_fence(Codec *codec, Message *message)
{
    codec_u64(codec, &message->fence);
}

static void codec_catch_up(Codec *codec, Message *message)
{
    CatchUp *catch_up = &message->catch_up;
    codec_u64(codec, &catch_up->owner);
    catch_up->source = codec_small(codec, catch_up->source, MAX_BRICKS);
    codec_marks(codec, &catch_up->marks);
}

static void codec_stuck(Codec *codec, Message *message)
{
    codec_number(codec, message);
    codec_require(codec, message->number <= MAX_BRICKS);
}

static void codec_pulled(Codec *codec, Message *message)
{
    Pulled *pulled = &message->pulled;
    codec_u64(codec, &pulled->number);
    codec_u64(codec, &pulled->committed);
    codec_bool(codec, &pulled->ended);
    codec_bool(codec, &pulled->forgotten);
}

typedef struct Layout {
    void (*fields)(Codec *codec, Message *message);
    BulkKind bulk; // what it may carry
    bool needs_bulk;
} Layout;

static const Layout layouts[] = {
    [MESSAGE_HELLO] = {0},
    [MESSAGE_WELCOME] = {.fields = codec_welcome},
    [MESSAGE_OPEN] = {.fields = codec_owner},
    [MESSAGE_OPENED] = {.fields = codec_progress},
    [MESSAGE_BLOCK] = {.fields = codec_delivery, .bulk = BULK_BLOCK, .needs_bulk = true},
    [MESSAGE_CONFIRM] = {.fields = codec_confirm},
    [MESSAGE_COMMIT] = {.fields = codec_commit},
    [MESSAGE_PROGRESS] = {.fields = codec_progress, .bulk = BULK_PAYLOAD},
    [MESSAGE_QUERY] = {.fields = codec_question},
    [MESSAGE_ANSWER] = {.fields = codec_answer, .bulk = BULK_PAYLOAD},
    [MESSAGE_FENCE] = {0},
    [MESSAGE_FENCED] = {.fields = codec_fenced, .bulk = BULK_PAYLOAD},
    [MESSAGE_FETCH] = {.fields = codec_number},
    [MESSAGE_FETCHED] = {.fields = codec_number, .bulk = BULK_BLOCK},
    [MESSAGE_COPY] = {.bulk = BULK_BLOCK, .needs_bulk = true},
    [MESSAGE_COPIED] = {.fields = codec_number},
    [MESSAGE_ACCEPT] = {.fields = codec_number},
    [MESSAGE_ACCEPTED] = {0},
    [MESSAGE_END] = {.fields = codec_number},
    [MESSAGE_FINISHED] = {0},
    [MESSAGE_REFUSED] = {.fields = codec_fence},
    [MESSAGE_FAILED] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_CATCH_UP] = {.fields = codec_catch_up},
    [MESSAGE_STUCK] = {.fields = codec_stuck},
    [MESSAGE_PULL] = {.fields = codec_number},
    [MESSAGE_PULLED] = {.fields = codec_pulled, .bulk = BULK_BLOCK},
    [MESSAGE_INTRODUCE] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_PRESENT] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_FORMAT] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_JOIN] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_JOINED] = {0},
    [MESSAGE_BUSY] = {.bulk = BULK_PAYLOAD},
};

unsigned message_type_count(void)
{
    return G_N_ELEMENTS(layouts);
}

BulkKind message_bulk_kind(const Message *message)
{
    if (message->block)
        return BULK_BLOCK;
    return message->payload ? BULK_PAYLOAD : BULK_NONE;
}

void codec_message(Codec *codec, Message *message, BulkKind bulk)
{
    g_assert(message->type < message_type_count());
    message->type = codec_small(codec, message->type, message_type_count() - 1);
    const Layout *layout = &layouts[message->type];
    codec_require(codec, bulk == layout->bulk || (bulk == BULK_NONE && !layout->needs_bulk));
    codec_u64(codec, &message->stream);
    codec_u64(codec, &message->ballot);
    if (layout->fields)
        layout->fields(codec, message);
}
