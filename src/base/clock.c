#include "base/clock.h"

#include <time.h>

void clock_refresh(Clock *clock)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    clock->steady = now.tv_sec * SECOND + now.tv_nsec;
    clock_gettime(CLOCK_REALTIME, &now);
    clock->wall = (Timestamp){now.tv_sec, (uint32_t)now.tv_nsec};
}

Nanos clock_steady(void)
{
    Clock clock;
    clock_refresh(&clock);
    return clock.steady;
}
