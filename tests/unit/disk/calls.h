// Random calls on a bench.
#pragma once

#include "unit/disk/bench.h"

void seed_dice(unsigned seed);
unsigned below(uint64_t limit);

// Each may turn out to do nothing.
void do_any_call(Bench *bench);
void do_any_write(Bench *bench);
