// Asking every brick one thing, as each step of opening, sealing and ending a stream does.
#include "replica/state.h"

void round_repeat(Replica *replica)
{
    Round *round = &replica->round;
    FOR_EACH_BRICK (brick, round->awaited & replica->in_service)
        send_to(replica, brick, &round->request);
    round->repeat_at = replica->clock->steady + repeat_interval(replica);
}

void round_begin(Replica *replica, Message request)
{
    g_bytes_unref(replica->round.request.payload);
    replica->round = (Round){
        .request = request,
        .awaited = replica->in_service,
        .heard_at = replica->clock->steady,
    };
    round_repeat(replica);
}

bool round_take_reply(Replica *replica, BrickNumber from, MessageType request, const Message *reply)
{
    Round *round = &replica->round;
    // An end is the same under any ballot.
    bool same_ballot = request == MESSAGE_END || reply->ballot == round->request.ballot;
    if (round->request.type != request || reply->stream != round->request.stream || !same_ballot ||
        !(round->awaited & brick_bit(from)))
        return false;
    round->awaited &= ~brick_bit(from);
    round->heard_at = replica->clock->steady;
    return true;
}

bool round_is_complete(const Replica *replica)
{
    return (replica->round.awaited & replica->in_service) == 0;
}

bool round_tick(Replica *replica)
{
    Round *round = &replica->round;
    Nanos now = replica->clock->steady;
    if (now < round->repeat_at)
        return false;
    review_members(replica, false);
    Nanos silence = now - round->heard_at;
    if ((replica->config.timeout > 0 && silence >= replica->config.timeout) ||
        (silence >= replica->config.brick_timeout &&
         is_quorum(replica, replica->in_service & ~round->awaited))) {
        drop_members(replica, round->awaited, MEMBER_ABSENT, "it does not answer");
        round->heard_at = now;
    }
    round_repeat(replica);
    return true;
}
