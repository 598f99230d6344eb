// A caller whose answer write-behind is holding.
#pragma once

#include "wire/ids.h"

#include <glib.h>

typedef enum Stage {
    STAGE_CONFIRMED,
    STAGE_COMMITTED,
    STAGE_RELEASED, // every brick in service has applied it
    STAGE_COUNT,
} Stage;

typedef struct Waiter {
    GList link;
    GQueue *queue; // NULL unless it is waiting
    BlockNumber block;
    struct Request *request; // while the window holds it
} Waiter;

// Takes the waiter out of its queue, if it is in one, and puts it in `queue`, if that is not NULL.
// A queue is in the order of its waiters' blocks.
void waiter_move(Waiter *waiter, GQueue *queue);
