#include "base/clock.h"

#include <time.h>

static Nanos read_clock(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void clock_refresh(Clock *clock)
{
    Nanos since_boot = read_clock(CLOCK_BOOTTIME);
    clock->steady = read_clock(CLOCK_MONOTONIC);
    // A delay between the two readings makes the difference too small.
    if (since_boot - clock->steady > clock->asleep)
        clock->asleep = since_boot - clock->steady;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    clock->wall = (Timestamp){now.tv_sec, (uint32_t)now.tv_nsec};
}

Nanos clock_steady(void)
{
    return read_clock(CLOCK_MONOTONIC);
}
