// How the core reaches its peers, and what it can learn about the way to each.
#pragma once

#include "wire/message.h"

static inline LinkHealth links_health(Links links, PeerId peer)
{
    return links.health ? links.health(links.context, peer) : (LinkHealth){0};
}

// Those of `bricks` whose link is down.
static inline BrickSet links_down(Links links, BrickSet bricks)
{
    BrickSet down = 0;
    FOR_EACH_BRICK (brick, bricks)
        if (links_health(links, brick).down)
            down |= brick_bit(brick);
    return down;
}
