// Giving up leases to the mounts that ask for them.
//
//   put off   An older call of this mount is using the object.
//   accepted  No call may use it as before. Its changes are being applied.
//   dropped   The cache has let it go, and the kernel is doing so. Then it is granted.

#include "fs/state.h"

// A program that has just looked a file up may be about to open it.
#define OPENING_TIME SECOND

typedef enum RecallStep {
    RECALL_PUT_OFF,
    RECALL_ACCEPTED,
    RECALL_DROPPED,
} RecallStep;

typedef struct Recall {
    Note ask;
    unsigned peer;
    BrickNumber via;
    RecallStep step;
    BlockNumber last;  // of this mount's blocks, that must be released first
    uint64_t progress; // when the asker was last put off
} Recall;

static bool is_of_object(LeaseKey key)
{
    return key != LEASE_OF_ALL && !(key & LEASE_OF_LOCKS);
}

static GList *find_recall(const Fs *fs, unsigned peer, LeaseKey key)
{
    for (GList *link = fs->sharing.recalls.head; link; link = link->next) {
        const Recall *recall = link->data;
        if (recall->peer == peer && recall->ask.key == key)
            return link;
    }
    return NULL;
}

// The asker bears with a mount that is getting its changes out, however slowly. One that waits for
// the turn is not to blame either, and seals the stream if it never comes.
static bool has_excuse(Fs *fs, Recall *recall)
{
    Positions positions = wb_positions(fs->wb);
    uint64_t before = recall->progress;
    recall->progress = positions.confirmed + positions.committed + positions.released;
    bool is_getting_on = recall->progress > before || replica_awaits_turn(fs->replica);
    return recall->step == RECALL_PUT_OFF || (positions.released < recall->last && is_getting_on);
}

void recalls_on_ask(Fs *fs, unsigned peer, BrickNumber via, const Note *ask)
{
    GList *link = find_recall(fs, peer, ask->key);
    if (!link) {
        g_queue_push_tail(&fs->sharing.recalls, g_new0(Recall, 1));
        link = fs->sharing.recalls.tail;
    }
    Recall *recall = link->data;
    if (ask->serial > recall->ask.serial || recall->ask.kind != NOTE_ASK) {
        *recall = (Recall){*ask, peer, via, RECALL_PUT_OFF, 0, 0};
        fs->sharing.peers[peer].asks_received++;
    } else if (ask->serial == recall->ask.serial) {
        recall->ask.age = MIN(recall->ask.age, ask->age);
        recall->via = via;
        if (has_excuse(fs, recall))
            post_to_peer(fs, peer, via,
                         (Note){NOTE_PUT_OFF, .serial = ask->serial, .key = ask->key}, NULL);
    }
}

static void remove_recall(Fs *fs, GList *link)
{
    g_free(link->data);
    g_queue_delete_link(&fs->sharing.recalls, link);
}

void recalls_forget_peer(Fs *fs, unsigned peer)
{
    for (GList *link = fs->sharing.recalls.head, *next; link; link = next) {
        next = link->next;
        const Recall *recall = link->data;
        if (recall->peer == peer)
            remove_recall(fs, link);
    }
}

// Through a directory, or an orphan, the other mount comes to know of objects that this one has
// made.
static void accept_for_object(Fs *fs, Recall *recall)
{
    ObjectId id = recall->ask.key;
    const Inode *inode = cache_find(&fs->cache, id);
    const Lease *lease = lease_find(fs, id);
    bool is_born = has_exclusive(fs, id) && !(lease && lease->is_mine);
    if (is_born || (has_exclusive(fs, id) && (!inode || S_ISDIR(inode->attributes.mode))))
        leases_give_up_born(fs);
    recall->last = MAX(fs->sharing.born_end, inode ? inode->item.changed : 0);
}

static void accept(Fs *fs, Recall *recall)
{
    const Note *ask = &recall->ask;
    recall->step = RECALL_ACCEPTED;
    if (is_of_object(ask->key))
        accept_for_object(fs, recall);
    else if (ask->key == LEASE_OF_ALL || ask->key == LEASE_OF_SPACE)
        recall->last = wb_last_block(fs->wb);
    if (ask->key == LEASE_OF_ALL) {
        leases_give_up_all(fs);
        return;
    }
    Lease *lease = lease_make(fs, ask->key);
    lease->is_mine = false;
    if (lease->ask && (lease->ask->exclusive || ask->exclusive))
        lease_cancel_ask(fs, lease);
    if (ask->exclusive && (is_of_object(ask->key) || ask->key == LEASE_OF_SPACE))
        lease_note_holder(fs, lease, recall->peer);
}

// False while an older read keeps the object's changes pinned.
static bool drop_object(Fs *fs, ObjectId id)
{
    Inode *inode = cache_find(&fs->cache, id);
    if (inode && inode->item.changed)
        return false;
    prefetch_forget_file(fs, id);
    if (inode && inode->references > 0 && !inode->is_outdated) {
        lease_make(fs, id)->kept_until = fs->config.clock->steady + OPENING_TIME;
        drop_from_kernel(fs, id, inode->attributes.mode);
    }
    if (inode)
        cache_outdate(&fs->cache, inode);
    return true;
}

static bool kernel_may_have(const Fs *fs, ObjectId id)
{
    return g_hash_table_contains(fs->sharing.dropping, &id) ||
           g_hash_table_contains(fs->sharing.dropping, &(ObjectId){0});
}

static void grant(Fs *fs, const Recall *recall)
{
    LeaseKey key = recall->ask.key;
    const Inode *inode = is_of_object(key) ? cache_find(&fs->cache, key) : NULL;
    g_autoptr(GBytes) payload = NULL;
    if (key == LEASE_OF_ALL)
        payload = own_description(fs);
    else if (key != LEASE_OF_SPACE && !is_of_object(key))
        payload = locks_list_for(fs, key & ~LEASE_OF_LOCKS, recall->peer);
    post_to_peer(fs, recall->peer, recall->via,
                 (Note){NOTE_GRANT, .serial = recall->ask.serial, .key = key,
                        .age = fs->sharing.clock,
                        .released = replica_positions(fs->replica).released,
                        .free_bytes = key == LEASE_OF_SPACE ? fs_space(fs).free_bytes : 0,
                        .is_open = inode && inode_is_in_use(fs, inode)},
                 payload);
}

// The ask is void if this mount has the lease again, which only the asker can have allowed.
static bool is_void(const Fs *fs, const Recall *recall)
{
    const Lease *lease = lease_find(fs, recall->ask.key);
    if (recall->step == RECALL_PUT_OFF || recall->ask.key == LEASE_OF_ALL)
        return false;
    if (recall->ask.exclusive && is_of_object(recall->ask.key))
        return !lease || !(lease->holders & 1U << recall->peer);
    return lease && lease->is_mine;
}

// Returns whether it is over.
static bool advance_recall(Fs *fs, Recall *recall)
{
    const Note *ask = &recall->ask;
    if (is_void(fs, recall))
        return true;
    if (recall->step == RECALL_PUT_OFF) {
        if (leases_are_in_use(fs, ask, fs->sharing.peers[recall->peer].token))
            return false;
        accept(fs, recall);
    }
    wb_hurry(fs->wb, recall->last);
    if (wb_positions(fs->wb).released < recall->last)
        return false;
    bool drops = ask->exclusive && is_of_object(ask->key);
    if (recall->step == RECALL_ACCEPTED && drops && !drop_object(fs, ask->key))
        return false;
    recall->step = RECALL_DROPPED;
    if ((drops && kernel_may_have(fs, ask->key)) || replica_state(fs->replica) != REPLICA_OPEN)
        return false;
    grant(fs, recall);
    return true;
}

void recalls_advance(Fs *fs)
{
    for (GList *link = fs->sharing.recalls.head, *next; link; link = next) {
        next = link->next;
        if (advance_recall(fs, link->data))
            remove_recall(fs, link);
    }
}
