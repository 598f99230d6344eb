// Measures a link by the receipts for its large frames. It starts zeroed, and reads no clock.
//
// The speed is bytes over busy time. A frame's time runs from when it was sent, or from the receipt
// before its own if that is later, so neither idleness nor the wait behind other frames counts.
#pragma once

#include "base/units.h"

#include <glib.h>
#include <stdbool.h>

typedef struct LinkSpeed {
    GQueue flights; // the large frames that have no receipt yet, oldest first
    uint64_t backlog_bytes;
    Nanos receipt_at;
    uint64_t frames; // that the sums rest on
    double bytes;    // two sums in which older receipts count for less
    double busy_time;
} LinkSpeed;

void link_speed_clear(LinkSpeed *speed);

// Whether so many frames lack a receipt that no more may be sent.
bool link_speed_is_full(const LinkSpeed *speed);
void link_speed_note_sent(LinkSpeed *speed, uint64_t bytes, Nanos now);
// False unless `frames` is from 1 to the number that are outstanding.
bool link_speed_note_receipt(LinkSpeed *speed, uint32_t frames, Nanos now);

// 0 with too little evidence, or none that is recent.
uint64_t link_speed_bytes_per_second(const LinkSpeed *speed, Nanos now);
