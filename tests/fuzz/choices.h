// The input as a run of decisions, for targets that make well-formed values of it. Once it is used
// up each choice is the first, which is the sensible one.
#pragma once

#include "base/bytes.h"

#include <stdbool.h>

void choices_begin(Bytes input);
bool choices_remain(void);
// Any bytes will do for seeds; these are the same each time.
void add_random_seeds(GPtrArray *seeds, unsigned count);

// `count` is at most 256.
unsigned choose_below(unsigned count);
bool one_in(unsigned count);
#define CHOOSE_FROM(array) ((array)[choose_below(G_N_ELEMENTS(array))])

// A number at which sums and signs go wrong.
uint64_t choose_extreme(void);
// Mostly `sensible`, at times a neighbour, and seldom an extreme.
uint64_t choose_near(uint64_t sensible);
