// A Bloom filter of names. It lets a directory that has outgrown the cache still say, with no round
// trip, that a new name is free.
#pragma once

#include "wire/ids.h"

#include <stddef.h>

typedef struct NameFilter {
    uint64_t *words; // NULL until the first name
    size_t word_count;
    size_t names;
    uint64_t generation; // from 1. A filter that is full is emptied, and begins the next
} NameFilter;

NameFilter name_filter_new(size_t word_count);
void name_filter_clear(NameFilter *filter);

void name_filter_add(NameFilter *filter, ObjectId directory, const char *name);
// Never false for a name that was added in this generation.
bool name_filter_may_have(const NameFilter *filter, ObjectId directory, const char *name);
