// The time as the core sees it. Whoever runs the core owns a Clock and sets it before each event.
#pragma once

#include "base/units.h"

typedef struct Timestamp {
    int64_t seconds;
    uint32_t nanoseconds;
} Timestamp;

typedef struct Clock {
    Nanos steady;   // for time-outs
    Nanos asleep;   // how long the machine has been suspended, which `steady` leaves out
    Timestamp wall; // for files' times, and nothing else
} Clock;

// Reads the system's clocks. The core never calls this.
void clock_refresh(Clock *clock);
Nanos clock_steady(void); // likewise
