// A caller whose answer write-behind is holding.
#pragma once

#include "wire/ids.h"

#include <glib.h>

typedef enum Stage {
    STAGE_ANSWERABLE, // the window has room for it, or it is confirmed
    STAGE_CONFIRMED,
    STAGE_COMMITTED,
    STAGE_RELEASED, // every brick in service has applied it
} Stage;

typedef struct Waiter {
    GList link;
    GQueue *queue; // NULL unless it is waiting
    BlockNumber block;
    struct Request *request;
} Waiter;
