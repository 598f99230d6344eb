// Counts of durations, in buckets that are the same everywhere.
#pragma once

#include "base/units.h"

#define HISTOGRAM_BOUNDS 15

typedef struct Histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1]; // of those up to each bound; the last has the rest
    Nanos sum;
} Histogram;

// 10 us, 30 us, 100 us and so on, to 100 s.
static inline Nanos histogram_bound(unsigned bucket)
{
    Nanos bound = (bucket % 2 ? 30 : 10) * MICROSECOND;
    for (unsigned decade = 0; decade < bucket / 2; decade++)
        bound *= 10;
    return bound;
}

static inline void histogram_add(Histogram *histogram, Nanos duration)
{
    unsigned bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && duration > histogram_bound(bucket))
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum += duration;
}
