#include "fs/overlay.h"

#include <string.h>

// The extents of one overlay never overlap.
typedef struct Extent {
    GList link;
    GTree **overlay;
    Range range;
    BlockNumber number;
    const Block *block; // NULL for a hole
    size_t at;
} Extent;

static int compare_ends(const void *a, const void *b)
{
    uint64_t left = range_end(((const Extent *)a)->range);
    uint64_t right = range_end(((const Extent *)b)->range);
    return (left > right) - (left < right);
}

static Extent *first_ending_after(GTree *overlay, uint64_t offset)
{
    GTreeNode *node =
        overlay ? g_tree_upper_bound(overlay, &(Extent){.range.offset = offset}) : NULL;
    return node ? g_tree_node_key(node) : NULL;
}

static void insert(Overlays *all, Extent model, GList *after)
{
    Extent *extent = g_memdup2(&model, sizeof model);
    extent->link = (GList){.data = extent};
    g_queue_insert_after_link(&all->extents, after, &extent->link);
    if (!*extent->overlay)
        *extent->overlay = g_tree_new(compare_ends);
    g_tree_insert(*extent->overlay, extent, extent);
}

static void drop(Overlays *all, Extent *extent)
{
    g_tree_remove(*extent->overlay, extent);
    if (g_tree_nnodes(*extent->overlay) == 0)
        g_clear_pointer(extent->overlay, g_tree_unref);
    g_queue_unlink(&all->extents, &extent->link);
    g_free(extent);
}

// Shrinking an extent keeps the tree in order.
static void carve(Overlays *all, GTree **overlay, Range range)
{
    for (Extent *extent; (extent = first_ending_after(*overlay, range.offset)) &&
                         extent->range.offset < range_end(range);) {
        Extent before = *extent;
        before.range = range_between(extent->range.offset, range.offset);
        Range after = range_between(range_end(range), range_end(extent->range));
        if (after.length > 0) {
            extent->at += after.offset - extent->range.offset;
            extent->range = after;
            if (before.range.length > 0)
                insert(all, before, &extent->link);
        } else if (before.range.length > 0) {
            extent->range = before.range;
        } else {
            drop(all, extent);
        }
    }
}

void overlay_put_data(Overlays *all, GTree **overlay, Range range, const Block *block, size_t at)
{
    carve(all, overlay, range);
    Extent *last = g_queue_peek_tail(&all->extents);
    if (last && last->overlay == overlay && last->block == block &&
        range_end(last->range) == range.offset && last->at + last->range.length == at) {
        last->range.length += range.length;
        return;
    }
    Extent extent = {
        .overlay = overlay, .range = range, .number = block->serial, .block = block, .at = at};
    insert(all, extent, all->extents.tail);
}

void overlay_put_hole(Overlays *all, GTree **overlay, Range range, BlockNumber number)
{
    if (range.length == 0)
        return;
    carve(all, overlay, range);
    insert(all, (Extent){.overlay = overlay, .range = range, .number = number}, all->extents.tail);
}

bool overlay_covers(GTree *overlay, Range range)
{
    for (uint64_t offset = range.offset; offset < range_end(range);) {
        const Extent *extent = first_ending_after(overlay, offset);
        if (!extent || extent->range.offset > offset)
            return false;
        offset = range_end(extent->range);
    }
    return true;
}

void overlay_apply(GTree *overlay, Range range, uint8_t *bytes)
{
    for (const Extent *extent = first_ending_after(overlay, range.offset);
         extent && extent->range.offset < range_end(range);
         extent = first_ending_after(overlay, range_end(extent->range))) {
        Range part = range_overlap(extent->range, range);
        uint8_t *into = bytes + (part.offset - range.offset);
        if (extent->block)
            memcpy(into, extent->block->bytes + extent->at + (part.offset - extent->range.offset),
                   part.length);
        else
            memset(into, 0, part.length);
    }
}

void overlays_settle(Overlays *all, BlockNumber number)
{
    for (Extent *extent; (extent = g_queue_peek_head(&all->extents)) && extent->number <= number;)
        drop(all, extent);
}
