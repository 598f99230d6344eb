#include "fs/name_filter.h"

#include <glib.h>
#include <string.h>
#include <xxhash.h>

// With these a full filter errs for about one name in 200.
#define BITS_A_NAME 4
#define NAMES_A_WORD 4

typedef struct Mark {
    size_t word;
    uint64_t bits;
} Mark;

static Mark mark_of(const NameFilter *filter, ObjectId directory, const char *name)
{
    uint64_t hash = XXH3_64bits_withSeed(name, strlen(name), directory);
    uint64_t bits = 0;
    for (unsigned i = 0; i < BITS_A_NAME; i++, hash /= 64)
        bits |= UINT64_C(1) << hash % 64;
    return (Mark){hash % filter->word_count, bits};
}

NameFilter name_filter_new(size_t word_count)
{
    return (NameFilter){.word_count = word_count, .generation = 1};
}

void name_filter_clear(NameFilter *filter)
{
    g_clear_pointer(&filter->words, g_free);
    filter->names = 0;
    filter->generation++;
}

void name_filter_add(NameFilter *filter, ObjectId directory, const char *name)
{
    if (!filter->words)
        filter->words = g_new0(uint64_t, filter->word_count);
    Mark mark = mark_of(filter, directory, name);
    filter->words[mark.word] |= mark.bits;
    if (++filter->names == NAMES_A_WORD * filter->word_count)
        name_filter_clear(filter);
}

bool name_filter_may_have(const NameFilter *filter, ObjectId directory, const char *name)
{
    Mark mark = mark_of(filter, directory, name);
    return filter->words && (filter->words[mark.word] & mark.bits) == mark.bits;
}
