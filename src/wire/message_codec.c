#include "wire/message_codec.h"

#include <errno.h>

// The index travels, since errno values differ between architectures. The last stands for the rest.
static const int answer_errors[] = {0, EAGAIN, EIO};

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
    query->type = codec_small(codec, query->type, QUERY_WEIGH);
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

static void codec_health(Codec *codec, Health *health)
{
    uint64_t stuck_for = (uint64_t)health->stuck_for;
    codec_bool(codec, &health->doubted);
    codec_bool(codec, &health->healing);
    codec_bool(codec, &health->forsaken);
    codec_u64(codec, &health->wanted_bytes);
    codec_u64(codec, &health->healed_bytes);
    codec_u64(codec, &stuck_for);
    codec_require(codec, stuck_for <= INT64_MAX / 2);
    health->stuck_for = (Nanos)stuck_for;
}

static void codec_standing(Codec *codec, Message *message)
{
    Standing *standing = &message->standing;
    codec_uuid(codec, &standing->id, false);
    codec_u64(codec, &standing->verifier);
    codec_u64(codec, &standing->stream);
    codec_u64(codec, &standing->committed);
    codec_u64(codec, &standing->held);
    codec_u64(codec, &standing->applied);
    codec_u64(codec, &standing->released);
    codec_position(codec, &standing->kept);
    codec_bool(codec, &standing->ended);
    codec_bool(codec, &standing->finished);
    codec_bool(codec, &standing->fenced);
    codec_bool(codec, &standing->sole);
    codec_bool(codec, &standing->has_index);
    codec_health(codec, &standing->health);
    codec_space(codec, &standing->space);
    codec_u64(codec, &standing->max_file_bytes);
    codec_u64(codec, &standing->round);
    codec_roll(codec, &standing->roll);
    codec_position(codec, &standing->asked_end);
}

static void codec_open(Codec *codec, Message *message)
{
    codec_tenants(codec, &message->tenants);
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
    codec_u64(codec, &commit->round);
    codec_u64(codec, &commit->sole_turn);
    codec_bool(codec, &commit->only_asks);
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
    codec_u64(codec, &progress->round);
    codec_u64(codec, &progress->sole_turn);
    codec_health(codec, &progress->health);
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
    codec_u64(codec, &message->fenced.members_after);
    codec_bool(codec, &message->fenced.doubted);
}

static void codec_number(Codec *codec, Message *message)
{
    codec_u64(codec, &message->number);
}

static void codec_fence(Codec *codec, Message *message)
{
    codec_u64(codec, &message->fence);
}

static void codec_proposal(Codec *codec, Message *message)
{
    codec_u64(codec, &message->proposal.end);
    codec_member_change(codec, &message->proposal.change);
}

static void codec_catch_up(Codec *codec, Message *message)
{
    CatchUp *catch_up = &message->catch_up;
    codec_tenants(codec, &catch_up->tenants);
    codec_bool(codec, &catch_up->only_asks);
    codec_marks(codec, &catch_up->marks);
    codec_u64(codec, &catch_up->round);
    codec_u64(codec, &catch_up->heal_rate);
}

static void codec_distrust(Codec *codec, Message *message)
{
    codec_u64(codec, &message->distrust.verifier);
    codec_bool(codec, &message->distrust.index_only);
}

static void codec_doubted(Codec *codec, Message *message)
{
    codec_bool(codec, &message->doubted);
}

static void codec_vouch(Codec *codec, Message *message)
{
    codec_u64(codec, &message->vouch.verifier);
    codec_u64(codec, &message->vouch.sole_turn);
}

static void codec_pull(Codec *codec, Message *message)
{
    codec_u64(codec, &message->pull.number);
    codec_bool(codec, &message->pull.only_if_near);
}

static void codec_pulled(Codec *codec, Message *message)
{
    Pulled *pulled = &message->pulled;
    codec_u64(codec, &pulled->number);
    codec_u64(codec, &pulled->committed);
    codec_u64(codec, &pulled->members_after);
    codec_bool(codec, &pulled->ended);
    codec_bool(codec, &pulled->forgotten);
}

static void codec_changes(Codec *codec, Message *message)
{
    Changes *changes = &message->changes;
    ChangeCursor *cursor = &changes->cursor;
    codec_u64(codec, &changes->tag);
    codec_position(codec, &cursor->since);
    codec_u64(codec, &cursor->highest);
    codec_u32(codec, &cursor->limit);
    codec_require(codec, cursor->limit <= MAX_CHANGES_PAGE_BYTES);
    codec_u8(codec, &cursor->part);
    codec_u64(codec, &cursor->id);
    codec_u64(codec, &cursor->within);
    codec_position(codec, &changes->position);
    codec_u64(codec, &changes->members_after);
    codec_bool(codec, &changes->at_end);
    codec_bool(codec, &changes->too_old);
}

static void codec_supply(Codec *codec, Message *message)
{
    codec_u64(codec, &message->supply.tag);
    codec_position(codec, &message->supply.newest);
    codec_position(codec, &message->supply.applied);
}

static void codec_renew(Codec *codec, Message *message)
{
    codec_u64(codec, &message->renew.asked_at);
    codec_u64(codec, &message->renew.since);
    codec_u64(codec, &message->renew.shunned);
    codec_bool(codec, &message->renew.leaves);
    codec_u64(codec, &message->renew.members_after);
}

static void codec_renewed(Codec *codec, Message *message)
{
    Renewed *renewed = &message->renewed;
    codec_u64(codec, &renewed->asked_at);
    codec_bool(codec, &renewed->granted);
    codec_bool(codec, &renewed->sole);
    codec_bool(codec, &renewed->is_live);
    codec_roll(codec, &renewed->roll);
}

static void codec_turn(Codec *codec, Turn *turn)
{
    codec_u64(codec, &turn->number);
    codec_u64(codec, &turn->last);
    for (size_t i = 0; i < G_N_ELEMENTS(turn->sole_turns); i++)
        codec_u64(codec, &turn->sole_turns[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(turn->served); i++)
        codec_u64(codec, &turn->served[i]);
}

static void codec_note(Codec *codec, Message *message)
{
    Note *note = &message->note;
    note->kind = codec_small(codec, note->kind, NOTE_LOCKS_FREE);
    codec_u64(codec, &note->to);
    if (note->kind == NOTE_TURN) {
        codec_turn(codec, &note->turn);
        return;
    }
    codec_u64(codec, &note->serial);
    codec_u64(codec, &note->key);
    codec_u64(codec, &note->age);
    codec_bool(codec, &note->exclusive);
    codec_u64(codec, &note->released);
    codec_u64(codec, &note->free_bytes);
    codec_bool(codec, &note->is_open);
}

typedef struct Layout {
    void (*fields)(Codec *codec, Message *message);
    BulkKind bulk; // what it may carry
    bool needs_bulk;
} Layout;

static const Layout layouts[] = {
    [MESSAGE_HELLO] = {.fields = codec_number, .bulk = BULK_PAYLOAD},
    [MESSAGE_WELCOME] = {.fields = codec_standing, .bulk = BULK_PAYLOAD},
    [MESSAGE_OPEN] = {.fields = codec_open},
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
    [MESSAGE_ACCEPT] = {.fields = codec_proposal},
    [MESSAGE_ACCEPTED] = {.fields = codec_doubted},
    [MESSAGE_END] = {.fields = codec_number, .bulk = BULK_PAYLOAD},
    [MESSAGE_FINISHED] = {0},
    [MESSAGE_REFUSED] = {.fields = codec_fence},
    [MESSAGE_FAILED] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_CATCH_UP] = {.fields = codec_catch_up, .bulk = BULK_PAYLOAD},
    [MESSAGE_DISTRUST] = {.fields = codec_distrust},
    [MESSAGE_VOUCH] = {.fields = codec_vouch},
    [MESSAGE_PULL] = {.fields = codec_pull},
    [MESSAGE_PULLED] = {.fields = codec_pulled, .bulk = BULK_BLOCK},
    [MESSAGE_LIST_CHANGES] = {.fields = codec_changes},
    [MESSAGE_CHANGES] = {.fields = codec_changes, .bulk = BULK_PAYLOAD},
    [MESSAGE_WANT] = {.fields = codec_supply, .bulk = BULK_PAYLOAD, .needs_bulk = true},
    [MESSAGE_SUPPLY] = {.fields = codec_supply, .bulk = BULK_PAYLOAD},
    [MESSAGE_INTRODUCE] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_PRESENT] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_FORMAT] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_JOIN] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_JOINED] = {0},
    [MESSAGE_RENEW] = {.fields = codec_renew},
    [MESSAGE_RENEWED] = {.fields = codec_renewed},
    [MESSAGE_NOTE] = {.fields = codec_note, .bulk = BULK_PAYLOAD},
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
    codec_u64(codec, &message->sender);
    message->relay = codec_small(codec, message->relay, RECRUIT);
    if (layout->fields)
        layout->fields(codec, message);
}
