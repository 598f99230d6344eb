// What can happen to a fake disk beside a crash.
#include "fake_disk_state.h"
#include "tree.h"

static void platter_copy(Platter *to, const Platter *from)
{
    platter_clear(to);
    *to = (Platter){.ledger = from->ledger, .store = fake_store_duplicate(from->store)};
    for (const GList *link = from->synced.head; link; link = link->next)
        g_queue_push_tail(&to->synced, block_ref(link->data));
}

void fake_disk_back_up(FakeDisk *disk)
{
    platter_copy(&disk->backup, &disk->platter);
}

void fake_disk_restore(FakeDisk *disk, bool unseen)
{
    TRACE(disk->world, "disk %u is put back from a copy", disk->brick);
    platter_copy(&disk->platter, &disk->backup);
    disk->platter.is_copy = !unseen;
    monitor_forgot(disk->monitor, disk->brick);
}

// The real journal gives the newest ledger that it can read, with these two marks.
void fake_disk_damage_journal(FakeDisk *disk)
{
    TRACE(disk->world, "the journal of disk %u is damaged", disk->brick);
    Platter *platter = &disk->platter;
    g_queue_clear_full(&platter->unsynced, (GDestroyNotify)block_unref);
    for (uint64_t lost = random_between(disk->world, 0, platter->synced.length); lost > 0; lost--) {
        guint place = (guint)random_between(disk->world, 0, platter->synced.length - 1);
        block_unref(g_queue_pop_nth(&platter->synced, place));
    }
    if (random_chance(disk->world, 50))
        platter->ledger = disk->backup.ledger;
    platter->ledger.doubted = platter->ledger.rebuild = platter->store->may_go_back = true;
    monitor_forgot(disk->monitor, disk->brick);
}

void fake_disk_damage_index(FakeDisk *disk)
{
    TRACE(disk->world, "the index of disk %u is damaged", disk->brick);
    disk->platter.store->is_lost = true;
}

void fake_disk_rot(FakeDisk *disk)
{
    TRACE(disk->world, "disk %u rots", disk->brick);
    FakeStore *store = disk->platter.store;
    FOR_EACH_ITEM (item, store->index->volume->nodes) {
        if (random_chance(disk->world, 50))
            fake_store_rot(store,
                           (ChunkCursor){item_number(item), random_scale(disk->world, 0, 8)});
    }
}

bool fake_disk_is_sound(const FakeDisk *disk)
{
    const Platter *platter = &disk->platter;
    const Ledger *ledger = &platter->ledger;
    return !platter->is_copy && !ledger->doubted && !ledger->rebuild && !ledger->incomplete &&
           !platter->store->is_lost && fake_store_wanted_bytes(platter->store) == 0 &&
           g_tree_nnodes(platter->store->saved->wanted) == 0;
}
