#include "fake_heal.h"

#include "describe.h"
#include "tally.h"
#include "tree.h"
#include "world.h"

typedef struct SuppliedPage {
    ChunkCursor place;
    Position changed;
    bool is_lacking;
    bool is_sent;
    uint8_t bytes[PAGE_BYTES];
} SuppliedPage;

// A page of changes is an index of its own: a stamp with no object is a destruction.
static void list_changes(const FakeIndex *index, Job *job, unsigned batch)
{
    ChangeCursor *cursor = &job->changes;
    job->too_old = cursor->since.stream != 0 && !position_within(index->forgotten, cursor->since);
    if (job->too_old)
        return;
    FakeIndex *page = fake_index_new();
    page->forgotten = index->forgotten;
    uint64_t room = batch * (cursor->limit / MIB);
    GTreeNode *item = number_tree_from(index->stamps, cursor->id);
    for (; item && room > 0; item = g_tree_node_next(item)) {
        ObjectId id = item_number(item);
        Position stamp = *(Position *)g_tree_node_value(item);
        cursor->id = id + 1;
        if (position_within(stamp, cursor->since))
            continue;
        fake_index_set_stamp(page, id, stamp);
        volume_take_over(page->volume, index->volume, id);
        room--;
    }
    job->at_end = !item;
    job->answer =
        g_bytes_new_with_free_func(page, sizeof *page, (GDestroyNotify)fake_index_free, page);
}

static void take_changes(FakeIndex *copy, const FakeIndex *page)
{
    FOR_EACH_ITEM (item, page->stamps) {
        fake_index_set_stamp(copy, item_number(item), *(Position *)g_tree_node_value(item));
        volume_take_over(copy->volume, page->volume, item_number(item));
    }
    if (position_within(copy->forgotten, page->forgotten))
        copy->forgotten = page->forgotten;
}

static void begin_copy(FakeStore *store, bool afresh)
{
    REQUIRE(afresh || position_equal(store->applied, store->checkpoint),
            "a copy begins before a checkpoint");
    store->copy = afresh ? fake_index_new() : fake_index_copy(store->index);
    g_tree_remove_all(store->copy->wanted);
}

static void adopt_copy(FakeStore *store, Position position)
{
    REQUIRE(store->may_go_back || position_within(store->applied, position),
            "a copy takes a store back from " POSITION_FORMAT " to " POSITION_FORMAT,
            POSITION_PARTS(store->applied), POSITION_PARTS(position));
    FOR_EACH_ITEM (object, store->copy->volume->nodes) {
        FOR_EACH_ITEM (item, ((const Node *)g_tree_node_value(object))->pages) {
            ChunkCursor place = {item_number(object), item_number(item)};
            const GBytes *own = fake_index_page(store->index, place);
            if (!own || g_tree_lookup(store->index->wanted, &place) ||
                !g_bytes_equal(own, g_tree_node_value(item)))
                fake_index_want(store->copy, place);
        }
    }
    fake_index_free(store->index);
    store->index = g_steal_pointer(&store->copy);
    store->applied = store->furthest = position;
    store->is_lost = store->may_go_back = false;
    store->has_changed = true;
    fake_store_checkpoint(store, position, (Position){0});
    tally(TALLY_COPY);
}

static void list_wanted(const FakeIndex *index, Job *job, unsigned batch)
{
    g_autoptr(GByteArray) request = g_byte_array_new();
    const WantedPage *page;
    for (; (page = fake_index_next_wanted(index, job->chunks)) && batch > 0; batch--) {
        g_byte_array_append(request, (const uint8_t *)&page->place, sizeof page->place);
        job->chunks = (ChunkCursor){page->place.id, page->place.number + 1};
    }
    job->at_end = !page;
    job->answer = request->len ? g_bytes_new(request->data, request->len) : NULL;
}

static void read_wanted(const FakeIndex *index, Job *job)
{
    size_t size;
    const ChunkCursor *places = g_bytes_get_data(job->payload, &size);
    size_t count = size / sizeof *places;
    SuppliedPage *reply = g_new0(SuppliedPage, count);
    for (size_t i = 0; i < count; i++) {
        GBytes *bytes = fake_index_page(index, places[i]);
        reply[i].place = places[i];
        if (!bytes)
            continue;
        reply[i].changed = fake_index_stamp(index, places[i].id);
        reply[i].is_lacking = g_tree_lookup(index->wanted, &places[i]);
        reply[i].is_sent = !reply[i].is_lacking;
        memcpy(reply[i].bytes, bytes_of(bytes).data, PAGE_BYTES);
        if (position_within(job->position, reply[i].changed))
            job->position = reply[i].changed;
    }
    job->answer = g_bytes_new_take(reply, count * sizeof *reply);
}

static void fill_wanted(FakeIndex *index, Job *job)
{
    size_t size;
    const SuppliedPage *reply = g_bytes_get_data(job->payload, &size);
    for (const SuppliedPage *sent = reply; sent < reply + size / sizeof *reply; sent++) {
        const WantedPage *page = g_tree_lookup(index->wanted, &sent->place);
        if (!page || sent->is_lacking)
            continue;
        const void *own = g_bytes_get_data(page->bytes, NULL);
        bool same_bytes = sent->is_sent && memcmp(sent->bytes, own, PAGE_BYTES) == 0;
        bool same_version = position_equal(sent->changed, fake_index_stamp(index, sent->place.id));
        REQUIRE(same_bytes || !same_version, "two bricks differ in object %" PRIx64,
                sent->place.id);
        if (page->is_unknown ? same_version : same_bytes) {
            g_tree_remove(index->wanted, &sent->place);
            tally(TALLY_FILL);
        } else {
            job->unmatched++;
        }
    }
}

void fake_heal_run(FakeStore *store, Job *job, unsigned batch)
{
    bool is_of_copy = job->type >= JOB_TAKE_CHANGES && job->type <= JOB_ADOPT_COPY;
    REQUIRE(is_of_copy == (store->copy != NULL), "job %d does not fit the store's copy", job->type);
    switch (job->type) {
    case JOB_LIST_CHANGES:
        list_changes(store->index, job, batch);
        break;
    case JOB_BEGIN_COPY:
        begin_copy(store, job->afresh);
        break;
    case JOB_TAKE_CHANGES:
        take_changes(store->copy, g_bytes_get_data(job->payload, NULL));
        break;
    case JOB_ABORT_COPY:
        g_clear_pointer(&store->copy, fake_index_free);
        break;
    case JOB_ADOPT_COPY:
        adopt_copy(store, job->position);
        break;
    case JOB_LIST_WANTED:
        list_wanted(store->index, job, batch);
        break;
    case JOB_READ_WANTED:
        read_wanted(store->index, job);
        break;
    default:
        fill_wanted(store->index, job);
        store->has_changed = true;
    }
}
