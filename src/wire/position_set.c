#include "wire/position_set.h"

static guint hash_position(const void *key)
{
    const Position *position = key;
    return g_int64_hash(&position->block) * 31 + g_int64_hash(&position->stream);
}

static gboolean are_equal(const void *one, const void *other)
{
    return position_equal(*(const Position *)one, *(const Position *)other);
}

GHashTable *position_set_new(void)
{
    return g_hash_table_new_full(hash_position, are_equal, g_free, NULL);
}

void position_set_add(GHashTable *set, Position position)
{
    g_hash_table_add(set, g_memdup2(&position, sizeof position));
}
