#include "brick/holding.h"

#include "wire/message.h"

static void held_free(void *item)
{
    Held *held = item;
    block_unref(held->block);
    g_free(held);
}

void holding_init(Holding *holding, BlockNumber applied)
{
    *holding = (Holding){
        .blocks = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, held_free),
        .applied = applied,
        .gapless = applied,
        .whole = applied,
    };
}

void holding_clear(Holding *holding)
{
    g_hash_table_unref(holding->blocks);
}

Held *holding_find(const Holding *holding, BlockNumber number)
{
    return g_hash_table_lookup(holding->blocks, &number);
}

Held *holding_add(Holding *holding, BlockNumber number, bool ends_call)
{
    g_assert(number > holding->applied);
    Held *held = holding_find(holding, number);
    if (!held) {
        held = g_new(Held, 1);
        *held = (Held){.number = number, .ends_call = ends_call};
        g_hash_table_insert(holding->blocks, &held->number, held);
    }
    return held;
}

void holding_keep(Holding *holding, Held *held, Block *block)
{
    if (!held->block) {
        held->block = block_ref(block);
        holding->memory_bytes += block->size;
    }
}

static void extend_run(Holding *holding)
{
    for (const Held *held; (held = holding_find(holding, holding->gapless + 1)) && held->safe;) {
        holding->gapless++;
        if (held->ends_call)
            holding->whole = holding->gapless;
    }
}

void holding_mark_safe(Holding *holding, Held *held)
{
    held->safe = true;
    extend_run(holding);
}

void holding_skip_through(Holding *holding, BlockNumber applied)
{
    g_assert(applied >= holding->applied);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, holding->blocks);
    for (void *item; g_hash_table_iter_next(&iterator, NULL, &item);) {
        const Held *held = item;
        if (held->number <= applied) {
            holding->memory_bytes -= held->block ? held->block->size : 0;
            g_hash_table_iter_remove(&iterator);
        }
    }
    holding->applied = holding->gapless = holding->whole = applied;
    extend_run(holding);
}

void holding_drop_through(Holding *holding, BlockNumber applied)
{
    g_assert(applied <= holding->whole);
    while (holding->applied < applied) {
        const Held *held = holding_find(holding, ++holding->applied);
        holding->memory_bytes -= held->block ? held->block->size : 0;
        g_hash_table_remove(holding->blocks, &holding->applied);
    }
}

GBytes *holding_list(const Holding *holding)
{
    GByteArray *list = g_byte_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, holding->blocks);
    for (void *item; g_hash_table_iter_next(&iterator, NULL, &item);) {
        const Held *held = item;
        block_list_add(list, (HeldBlock){held->number, held->ends_call});
    }
    return g_byte_array_free_to_bytes(list);
}

GBytes *holding_list_gaps(const Holding *holding, BlockNumber through, unsigned limit)
{
    GByteArray *list = g_byte_array_new();
    for (BlockNumber number = holding->gapless + 1; number <= through && limit > 0; number++) {
        if (!holding_find(holding, number)) {
            block_list_add(list, (HeldBlock){.number = number});
            limit--;
        }
    }
    return g_byte_array_free_to_bytes(list);
}
