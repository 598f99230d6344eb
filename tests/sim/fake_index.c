#include "fake_index.h"

#include "tree.h"

static int compare_places(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    const ChunkCursor *a = left;
    const ChunkCursor *b = right;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static void wanted_page_free(void *page)
{
    g_bytes_unref(((WantedPage *)page)->bytes);
    g_free(page);
}

static FakeIndex *index_of(Volume *volume)
{
    FakeIndex *index = g_new(FakeIndex, 1);
    *index = (FakeIndex){
        .volume = volume,
        .stamps = number_tree_new(g_free),
        .wanted = g_tree_new_full(compare_places, NULL, NULL, wanted_page_free),
    };
    return index;
}

FakeIndex *fake_index_new(void)
{
    return index_of(volume_new());
}

FakeIndex *fake_index_copy(const FakeIndex *index)
{
    FakeIndex *copy = index_of(volume_copy(index->volume));
    copy->forgotten = index->forgotten;
    FOR_EACH_ITEM (item, index->stamps)
        fake_index_set_stamp(copy, item_number(item), *(Position *)g_tree_node_value(item));
    FOR_EACH_ITEM (item, index->wanted) {
        const WantedPage *page = g_tree_node_value(item);
        fake_index_want(copy, page->place)->is_unknown = page->is_unknown;
    }
    return copy;
}

void fake_index_free(FakeIndex *index)
{
    volume_free(index->volume);
    g_tree_unref(index->stamps);
    g_tree_unref(index->wanted);
    g_free(index);
}

Position fake_index_stamp(const FakeIndex *index, ObjectId id)
{
    const Position *stamp = number_tree_find(index->stamps, id);
    return stamp ? *stamp : (Position){0};
}

void fake_index_set_stamp(FakeIndex *index, ObjectId id, Position position)
{
    Position *stamp = number_tree_find(index->stamps, id);
    if (stamp)
        *stamp = position;
    else
        number_tree_put(index->stamps, id, g_memdup2(&position, sizeof position));
}

GBytes *fake_index_page(const FakeIndex *index, ChunkCursor place)
{
    const Node *file = volume_find(index->volume, place.id);
    return file ? number_tree_find(file->pages, place.number) : NULL;
}

WantedPage *fake_index_want(FakeIndex *index, ChunkCursor place)
{
    WantedPage *page = g_new(WantedPage, 1);
    *page = (WantedPage){.place = place, .bytes = g_bytes_ref(fake_index_page(index, place))};
    g_tree_replace(index->wanted, &page->place, page);
    return page;
}

WantedPage *fake_index_next_wanted(const FakeIndex *index, ChunkCursor place)
{
    GTreeNode *item = g_tree_lower_bound(index->wanted, &place);
    return item ? g_tree_node_value(item) : NULL;
}

static bool overwrites(const Record *record, uint64_t page)
{
    return record->type == RECORD_WRITE && record->write.offset <= page * PAGE_BYTES &&
           record->write.offset + record->data.size >= (page + 1) * PAGE_BYTES;
}

void fake_index_note(FakeIndex *index, const Record *record, Position position)
{
    fake_index_set_stamp(index, record->id, position);
    if (record->type == RECORD_MOVE)
        fake_index_set_stamp(index, record->move.new_directory, position);
    ChunkCursor place = {record->id, 0};
    for (WantedPage *page;
         (page = fake_index_next_wanted(index, place)) && page->place.id == record->id;
         place.number++) {
        place = page->place;
        const GBytes *bytes = fake_index_page(index, place);
        if (!bytes || overwrites(record, place.number))
            g_tree_remove(index->wanted, &place);
        else if (bytes != page->bytes)
            fake_index_want(index, place)->is_unknown = true;
    }
}

void fake_index_forget(FakeIndex *index, Position kept)
{
    for (GTreeNode *item = g_tree_node_first(index->stamps); item;) {
        ObjectId id = item_number(item);
        Position stamp = *(Position *)g_tree_node_value(item);
        item = g_tree_node_next(item);
        if (position_within(stamp, kept) && !volume_find(index->volume, id)) {
            number_tree_remove(index->stamps, id);
            index->forgotten = position_within(index->forgotten, stamp) ? stamp : index->forgotten;
            item = number_tree_from(index->stamps, id + 1);
        }
    }
}
