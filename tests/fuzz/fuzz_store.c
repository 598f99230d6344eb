// Senseless records, changes, chunks and queries for the real store. It may refuse any of them, but
// must not crash, hang, or touch what is outside its directory.
#include "brick/disk/store.h"
#include "choices.h"
#include "nonsense.h"
#include "samples.h"
#include "scratch.h"
#include "target.h"

#define SEEDS 60
#define MAX_STEPS 40

static Store *store;
static Position position;
static GPtrArray *journal; // the blocks since the checkpoint

static bool checkpoint(void)
{
    g_ptr_array_set_size(journal, 0);
    return store_checkpoint(store, position, one_in(2) ? position : (Position){0}, NULL);
}

// The files keep whatever a refused block has done to them.
static bool restart(void)
{
    store_close(store);
    store = store_open(BRICK, NULL, &(DiskImage){.is_copy = one_in(8)}, NULL);
    return store && store_apply(store, journal, NULL) && checkpoint();
}

// Takes `block`.
static bool apply(Block *block)
{
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func((GDestroyNotify)block_unref);
    g_ptr_array_add(blocks, block);
    if (!store_apply(store, blocks, NULL))
        return false;
    g_ptr_array_add(journal, block_ref(block));
    position = block->position;
    return true;
}

static bool copy_index(void)
{
    uint64_t highest;
    if (!checkpoint() || !store_begin_copy(store, one_in(4), &highest, NULL))
        return false;
    do {
        g_autoptr(GBytes) page = senseless_changes();
        if (!store_take_changes(store, page, &highest, NULL))
            return store_abort_copy(store, NULL);
    } while (one_in(3));
    position = choose_position_near(position);
    return store_adopt_copy(store, position, NULL);
}

static bool mend(void)
{
    g_autoptr(GBytes) request = NULL;
    g_autoptr(GBytes) supplies = senseless_supplies();
    return store_list_wanted(store, &(ChunkCursor){0}, &request, &(bool){0}, NULL) &&
           store_fill_wanted(store, supplies, &(unsigned){0}, NULL);
}

static void read_for_peer(void)
{
    Query query = senseless_query();
    ChangeCursor cursor = senseless_cursor();
    g_autoptr(GBytes) wants = senseless_wants();
    g_bytes_unref(store_query(store, &query, NULL));
    g_bytes_unref(store_list_changes(store, &cursor, &(bool){0}, &(bool){0}, NULL));
    g_bytes_unref(store_read_wanted(store, wants, &(Position){0}, NULL));
}

// False if the store must be opened again.
static bool take_step(void)
{
    switch (choose_below(16)) {
    case 1:
        return checkpoint();
    case 2:
        return false;
    case 3:
    case 4:
        return copy_index();
    case 5:
        return mend();
    case 6:
    case 7:
    case 8:
        read_for_peer();
        return true;
    default:
        return apply(senseless_block((Position){MAX(position.stream, 1), position.block + 1}));
    }
}

void make_seeds(GPtrArray *seeds)
{
    scratch_enter();
    journal = g_ptr_array_new_with_free_func((GDestroyNotify)block_unref);
    add_random_seeds(seeds, SEEDS);
}

void try_input(Bytes input)
{
    nonsense_begin(input);
    scratch_format(sample_identity(1, 1));
    position = (Position){0};
    g_ptr_array_set_size(journal, 0);
    bool is_open = restart() && apply(first_block((Position){1, 1})) && checkpoint();
    g_assert(is_open);
    for (unsigned steps = 0; is_open && choices_remain() && steps < MAX_STEPS; steps++)
        is_open = take_step() || restart();
    store_close(g_steal_pointer(&store));
    scratch_check();
}
