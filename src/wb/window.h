// The window bounds the bytes that are answered and not yet confirmed.
//
// A request has three flags, which it gains in no fixed order: sent, answered and confirmed. It is
// sent once its last block has left, and stays in the queue until that block is confirmed. It is
// answered at once if it fits in the window. If not it is still sent, and only its answer is held:
// until confirmations make room, or it is confirmed itself.
#pragma once

#include "wb/waiter.h"

typedef struct Window {
    uint64_t limit_bytes;
    uint64_t pending_bytes;
    GQueue requests; // oldest first
    GQueue held;     // of Waiter
} Window;

void window_clear(Window *window);

// Returns whether the request may be answered now. If not, `waiter` is held.
bool window_add(Window *window, BlockNumber last_block, uint64_t bytes, Waiter *waiter);
// Moves each waiter that may now be answered to `ready`.
void window_confirm(Window *window, BlockNumber confirmed, GQueue *ready);
