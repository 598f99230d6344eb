// The allocated pages of a sparse file: a GArray of Range, in order, no two of them touching.
#pragma once

#include "wire/record.h"

GArray *pages_new(void);

// The pages that `range` touches, and those that lie wholly within it.
Range pages_touched(Range range);
Range pages_within(Range range);

// These take whole pages. The first gives the bytes of `range` that are allocated.
uint64_t pages_count(const GArray *pages, Range range);
void pages_add(GArray *pages, Range range);
void pages_remove(GArray *pages, Range range);

// The first run that ends after `offset`, or NULL.
const Range *pages_next(const GArray *pages, uint64_t offset);
// Whether the pages are just those of a file of `size` with no hole.
bool pages_are_dense(const GArray *pages, uint64_t size);
