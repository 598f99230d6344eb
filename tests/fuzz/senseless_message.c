#include "senseless_message.h"

#include "brick/state.h"
#include "choices.h"
#include "nonsense.h"
#include "samples.h"
#include "wire/message_codec.h"

static BrickNumber choose_brick(void)
{
    return one_in(8) ? choose_below(MAX_BRICKS + 1) : 2 + choose_below(2);
}

static BrickSet choose_bricks(void)
{
    return one_in(8) ? brick_set_all(MAX_BRICKS) : choose_below(8);
}

static uint64_t choose_token(void)
{
    return one_in(4) ? choose_below(2 * MAX_VISITORS) : FIRST_TOKEN;
}

static BlockNumber choose_beyond(BlockNumber number)
{
    return choose_near(number + choose_below(3));
}

static GBytes *choose_members(Brick *brick)
{
    Members members = brick->ledger.members;
    if (one_in(8)) {
        members.after =
            choose_position_near((Position){current_stream(brick)->id, brick->holding.whole});
        Uuid *changed = &members.ids[choose_below(4)];
        *changed = one_in(2) ? (Uuid){0} : sample_uuid(choose_below(RECRUIT + 1));
    }
    return one_in(16) ? NULL : members_encode(&members);
}

static Tenants choose_tenants(StreamId stream)
{
    Tenants tenants = {.stream = choose_near(stream)};
    tenants.owner = choose_token();
    tenants.count = one_in(16) ? MAX_MOUNTS : 1 + choose_below(2);
    uint64_t token = choose_token();
    uint32_t lease_ms = (uint32_t)choose_near(1000);
    for (uint32_t i = 0; i < tenants.count; i++)
        tenants.list[i] = (Tenant){token + i, 1, lease_ms};
    return tenants;
}

static Marks choose_marks(Brick *brick)
{
    Marks marks = {.committed = choose_near(brick->holding.whole)};
    marks.released = choose_near(brick->holding.applied);
    marks.kept = choose_position_near(brick->kept);
    return marks;
}

static Block *choose_block(Brick *brick, StreamId stream)
{
    Position position = choose_position_near((Position){stream, brick->holding.gapless + 1});
    g_autoptr(Block) block = position_equal(position, (Position){1, 1}) ? first_block(position)
                             : one_in(8)                                ? senseless_block(position)
                                                                        : harmless_block(position);
    block_finish(block, !one_in(6));
    Position dependency = one_in(8) ? choose_position_near(position) : (Position){0};
    return block_place(block, position, dependency, false);
}

static void fill_welcome(Brick *brick, Message *message)
{
    Standing *standing = &message->standing;
    standing->id = sample_uuid(one_in(8) ? choose_brick() : 2);
    standing->stream = message->stream + one_in(6);
    standing->committed = choose_beyond(brick->holding.gapless);
    standing->held = choose_near(standing->committed);
    standing->applied = choose_near(standing->committed);
    standing->released = choose_near(0);
    standing->kept = choose_position_near(brick->kept);
    standing->ended = one_in(6);
    standing->has_index = !one_in(8);
    standing->health.healing = one_in(8);
}

static void fill_block(Brick *brick, Message *message)
{
    Delivery *delivery = &message->delivery;
    delivery->duty = choose_bricks();
    delivery->count = choose_below(3);
    delivery->origin = one_in(2) ? choose_brick() : 1;
    delivery->star = one_in(2);
    delivery->report_later = one_in(2);
    delivery->stable = one_in(2);
    delivery->marks = choose_marks(brick);
    message->block = choose_block(brick, message->stream);
}

static void fill_commit(Brick *brick, Message *message)
{
    Commit *commit = &message->commit;
    commit->through = choose_near(brick->holding.whole);
    commit->marks = choose_marks(brick);
    commit->apply = !one_in(4);
    commit->probe = one_in(2);
    commit->sent = choose_beyond(brick->holding.gapless);
    commit->round = choose_near(1);
    commit->sole_turn = choose_near(current_stream(brick)->sole_turn);
    commit->only_asks = one_in(8);
}

static void fill_catch_up(Brick *brick, Message *message)
{
    CatchUp *catch_up = &message->catch_up;
    catch_up->tenants = choose_tenants(message->stream);
    catch_up->only_asks = one_in(4);
    catch_up->marks = choose_marks(brick);
    catch_up->heal_rate = choose_near(0);
}

static void fill_pulled(Brick *brick, Message *message)
{
    Pulled *pulled = &message->pulled;
    pulled->number = choose_near(brick->holding.gapless + 1);
    pulled->committed = choose_near(current_stream(brick)->committed);
    pulled->members_after = choose_near(0);
    pulled->ended = one_in(4);
    pulled->forgotten = one_in(2);
    message->block = pulled->forgotten ? NULL : choose_block(brick, message->stream);
}

static void fill_changes(Brick *brick, Message *message)
{
    Changes *changes = &message->changes;
    changes->tag = choose_near(brick->copying.tag);
    changes->cursor = senseless_cursor();
    changes->position = choose_position_near(brick->copying.reached);
    changes->members_after = choose_near(0);
    changes->at_end = !one_in(4);
    changes->too_old = one_in(16);
    if (message->type == MESSAGE_CHANGES && !one_in(16))
        message->payload = one_in(3) ? g_bytes_new(NULL, 0) : senseless_changes();
}

static void fill_supply(Brick *brick, Message *message)
{
    message->supply.tag = choose_near(brick->mending.wants[0].tag);
    message->supply.newest = choose_position_near(applied_position(brick));
    message->supply.applied = choose_position_near(message->supply.newest);
    message->payload = one_in(16) ? NULL : senseless_supplies();
}

static void fill_renew(Message *message)
{
    message->renew.since = choose_near(1);
    message->renew.shunned = one_in(4) ? choose_token() : 0;
    message->renew.leaves = one_in(4);
    message->renew.members_after = choose_near(0);
}

static void fill_fields(Brick *brick, Message *message)
{
    switch (message->type) {
    case MESSAGE_HELLO:
    case MESSAGE_FETCH:
    case MESSAGE_END:
        message->number = choose_near(brick->holding.whole);
        break;
    case MESSAGE_WELCOME:
        fill_welcome(brick, message);
        break;
    case MESSAGE_OPEN:
        message->stream += stream_is_finished(brick);
        message->tenants = choose_tenants(message->stream);
        break;
    case MESSAGE_BLOCK:
        fill_block(brick, message);
        break;
    case MESSAGE_COMMIT:
        fill_commit(brick, message);
        break;
    case MESSAGE_QUERY:
        message->question.needs = choose_near(0);
        message->question.query = senseless_query();
        break;
    case MESSAGE_COPY:
        message->block = choose_block(brick, message->stream);
        break;
    case MESSAGE_ACCEPT:
        message->proposal.end = choose_near(brick->holding.whole);
        message->proposal.change.number = choose_brick();
        break;
    case MESSAGE_CATCH_UP:
        fill_catch_up(brick, message);
        break;
    case MESSAGE_DISTRUST:
        message->distrust.verifier = choose_near(brick->verifier);
        message->distrust.index_only = !one_in(3);
        break;
    case MESSAGE_VOUCH:
        message->vouch.verifier = choose_near(brick->verifier);
        message->vouch.sole_turn = choose_near(0);
        break;
    case MESSAGE_PULL:
        message->pull.number = choose_near(brick->holding.applied);
        message->pull.only_if_near = one_in(2);
        break;
    case MESSAGE_PULLED:
        fill_pulled(brick, message);
        break;
    case MESSAGE_LIST_CHANGES:
    case MESSAGE_CHANGES:
        fill_changes(brick, message);
        break;
    case MESSAGE_WANT:
        message->payload = senseless_wants();
        break;
    case MESSAGE_SUPPLY:
        fill_supply(brick, message);
        break;
    case MESSAGE_RENEW:
        fill_renew(message);
        break;
    case MESSAGE_NOTE:
        message->note.to = choose_token();
        break;
    default:
        break;
    }
}

static MessageType awaited_type(const Brick *brick)
{
    if (brick->copying.step == COPY_ASKING)
        return MESSAGE_CHANGES;
    if (brick->mending.wants[0].tag)
        return MESSAGE_SUPPLY;
    return brick->pulling.due != NEVER ? MESSAGE_PULLED : MESSAGE_WELCOME;
}

static MessageType choose_type(const Brick *brick)
{
    static const MessageType weighty[] = {
        MESSAGE_BLOCK, MESSAGE_BLOCK,    MESSAGE_COMMIT,   MESSAGE_OPEN,
        MESSAGE_END,   MESSAGE_CATCH_UP, MESSAGE_DISTRUST,
    };
    if (one_in(3))
        return awaited_type(brick);
    return one_in(2) ? choose_below(message_type_count()) : CHOOSE_FROM(weighty);
}

Message *senseless_message(Brick *brick)
{
    Message *message = g_new0(Message, 1);
    message->type = choose_type(brick);
    message->stream = choose_near(current_stream(brick)->id);
    message->ballot = choose_near(MAX(current_stream(brick)->fence, 1));
    message->sender = choose_token();
    message->relay = one_in(8) ? choose_below(RECRUIT + 1) : 0;
    fill_fields(brick, message);
    if (message->type == MESSAGE_HELLO || message->type == MESSAGE_WELCOME ||
        message->type == MESSAGE_END || message->type == MESSAGE_CATCH_UP)
        message->payload = choose_members(brick);
    return message;
}
