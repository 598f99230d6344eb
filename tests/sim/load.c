#include "load.h"

#define WRITE_INTERVAL (5 * MILLISECOND)
#define PLACES 8

Nanos write_confirmed(ObjectId file, size_t size)
{
    Nanos began = scene_now();
    sim_await(sim, scene_write(file, sim->world->events % PLACES * size, size, 0));
    sim_call(sim, (Call){CALL_FLUSH, .id = file});
    return scene_now() - began;
}

Nanos write_for(ObjectId file, Nanos time)
{
    Nanos longest = 0;
    for (Nanos end = scene_now() + time; scene_now() < end; sim_run_for(sim, WRITE_INTERVAL)) {
        Nanos wait = write_confirmed(file, 4 * KIB);
        longest = MAX(longest, wait);
    }
    return longest;
}

MemberStatus member_status(BrickNumber brick)
{
    return scene_status().replica.members[brick - 1];
}

static bool is_peer(PeerId peer, PeerId wanted)
{
    return wanted == EVERY_MOUNT ? peer >= FIRST_MOUNT_PEER : peer == wanted;
}

unsigned count_sent(MessageType type, PeerId from, PeerId to)
{
    unsigned count = 0;
    for (unsigned i = 0; i < sent->len; i++) {
        const Sent *item = sent->pdata[i];
        count += item->message->type == type && is_peer(item->from, from) && is_peer(item->to, to);
    }
    return count;
}
