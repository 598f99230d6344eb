// Counts of the rare things that seeds have reached, so that a run shows what it has covered.
#pragma once

#include <stdio.h>

typedef enum Tally {
    TALLY_FAULT,
    TALLY_DAMAGE,
    TALLY_SEAL,
    TALLY_SOLE_SEAL,
    TALLY_COPY,
    TALLY_FILL,
    TALLY_CHANGE,
    TALLY_DROP,
    TALLY_LOSS,
    TALLY_STALE,
    TALLY_LOCK_WAIT,
    TALLIES,
} Tally;

// From here on, child processes count too.
void tally_share(void);
void tally(Tally what);
void tally_print(FILE *out);
