// What this mount may read and change, and asking the others for more.
//
// A grant counts only for the ask that is pending, and accepting another mount's ask cancels this
// one's. So of two mounts that want one object, neither can use a grant that is older than its own
// to the other, however notes are lost, repeated or overtaken.

#include "fs/state.h"

// Beyond this many, the mount gives up its own leases, and has the others give up theirs.
#define MAX_LEASES 32768
#define FEWEST_TO_TIDY 256
// In brick-timeouts: the least that another mount gets, to have its changes applied.
#define DRAIN_PATIENCE 3
// By then every brick has been probed.
#define SPACE_NEWS_TIME (2 * SECOND)

typedef struct Use {
    LeaseKey key;
    bool exclusive;
} Use;

Lease *lease_find(const Fs *fs, LeaseKey key)
{
    return g_hash_table_lookup(fs->sharing.leases, &key);
}

Lease *lease_make(Fs *fs, LeaseKey key)
{
    Lease *lease = lease_find(fs, key);
    if (!lease) {
        lease = g_new(Lease, 1);
        *lease = (Lease){.key = key};
        g_hash_table_insert(fs->sharing.leases, &lease->key, lease);
    }
    return lease;
}

void lease_free(void *item)
{
    Lease *lease = item;
    g_clear_pointer(&lease->locks, g_array_unref);
    g_free(lease->ask);
    g_free(lease);
}

bool has_exclusive(const Fs *fs, LeaseKey key)
{
    const Sharing *sharing = &fs->sharing;
    ObjectId id = key & ~LEASE_OF_LOCKS;
    if (!sharing->present || (id >= sharing->born_from && id < fs->next_id))
        return true;
    const Lease *lease = lease_find(fs, key);
    return lease && lease->is_mine;
}

bool lease_believes(const Fs *fs, ObjectId id, uint64_t read)
{
    const Lease *lease = lease_find(fs, id);
    return !lease || (!lease->holders && read > lease->last_doubt);
}

static void send_ask(Fs *fs, const Lease *lease, BrickNumber via)
{
    Ask *ask = lease->ask;
    g_autoptr(GBytes) payload = lease->key == LEASE_OF_ALL ? own_description(fs) : NULL;
    Note note = {NOTE_ASK, .serial = ask->serial, .key = lease->key, .age = ask->age,
                 .exclusive = ask->exclusive};
    ask->sent_at = fs->config.clock->steady;
    FOR_EACH_PEER (peer, ask->awaited)
        post_to_peer(fs, peer, via, note, payload);
}

static void end_ask(Fs *fs, Lease *lease)
{
    if (lease->ask)
        g_queue_remove(&fs->sharing.asking, lease);
    g_clear_pointer(&lease->ask, g_free);
}

void lease_cancel_ask(Fs *fs, Lease *lease)
{
    end_ask(fs, lease);
    calls_wake(fs, &fs->sharing.waiting);
}

static void begin_ask(Fs *fs, Lease *lease, PeerSet peers, bool exclusive, uint64_t age)
{
    Sharing *sharing = &fs->sharing;
    Nanos now = fs->config.clock->steady;
    end_ask(fs, lease);
    lease->ask = g_new(Ask, 1);
    *lease->ask = (Ask){++sharing->asks, age, exclusive, peers, now, now, now};
    lease->is_open_elsewhere = false;
    g_clear_pointer(&lease->locks, g_array_unref);
    g_queue_push_tail(&sharing->asking, lease);
    FOR_EACH_PEER (peer, peers)
        sharing->peers[peer].asks_sent++;
    send_ask(fs, lease, ANY_BRICK);
}

void leases_ask_for_all(Fs *fs, PeerSet peers)
{
    if (peers)
        begin_ask(fs, lease_make(fs, LEASE_OF_ALL), peers, false, fs->sharing.clock);
}

// What it has fetched may be out of date by the time that it runs again.
static int wait_for_lease(Fs *fs, Call *call)
{
    g_clear_pointer(&call->progress.fetched, g_bytes_unref);
    waiter_move(&call->progress.waiter, &fs->sharing.waiting);
    return WAIT;
}

int need_standing(Fs *fs, Call *call)
{
    if (!fs->sharing.strangers && !fs->sharing.has_lapsed)
        return 0;
    g_clear_pointer(&call->progress.uses, g_array_unref);
    return wait_for_lease(fs, call);
}

int need_stream(Fs *fs, Call *call)
{
    return replica_state(fs->replica) == REPLICA_OPEN ? 0 : wait_for_lease(fs, call);
}

static void note_use(Fs *fs, Call *call, Use use)
{
    CallProgress *progress = &call->progress;
    if (!progress->age)
        progress->age = ++fs->sharing.clock;
    if (!progress->uses)
        progress->uses = g_array_new(FALSE, FALSE, sizeof(Use));
    for (unsigned i = 0; i < progress->uses->len; i++) {
        Use *earlier = &g_array_index(progress->uses, Use, i);
        if (earlier->key == use.key) {
            earlier->exclusive |= use.exclusive;
            return;
        }
    }
    g_array_append_val(progress->uses, use);
}

static int ask_for(Fs *fs, Call *call, Lease *lease, bool exclusive)
{
    Ask *ask = lease->ask;
    uint64_t age = ask ? MIN(ask->age, call->progress.age) : call->progress.age;
    if (!ask || (exclusive && !ask->exclusive) || (!exclusive && lease->holders & ~ask->awaited)) {
        exclusive |= ask && ask->exclusive;
        begin_ask(fs, lease, exclusive ? fs->sharing.present : lease->holders, exclusive, age);
    } else if (age < ask->age) {
        ask->age = age;
        send_ask(fs, lease, ANY_BRICK);
    }
    return wait_for_lease(fs, call);
}

int need_shared(Fs *fs, Call *call, LeaseKey key)
{
    if (!fs->sharing.present)
        return 0;
    note_use(fs, call, (Use){key, false});
    Lease *lease = lease_find(fs, key);
    return lease && lease->holders ? ask_for(fs, call, lease, false) : 0;
}

int need_exclusive(Fs *fs, Call *call, LeaseKey key)
{
    if (!fs->sharing.present)
        return 0;
    note_use(fs, call, (Use){key, true});
    return has_exclusive(fs, key) ? 0 : ask_for(fs, call, lease_make(fs, key), true);
}

static bool goes_first(const Fs *fs, uint64_t age, const Note *ask, uint64_t asker)
{
    return age < ask->age || (age == ask->age && fs->config.token < asker);
}

// An ask may be exclusive for one call and as old as another, and the others give way to it as
// such.
bool leases_are_in_use(const Fs *fs, const Note *ask, uint64_t asker)
{
    const Lease *lease = lease_find(fs, ask->key);
    const Ask *own = lease && ask->key != LEASE_OF_ALL ? lease->ask : NULL;
    if (own && (own->exclusive || ask->exclusive) && goes_first(fs, own->age, ask, asker))
        return true;
    for (const GList *link = fs->calls.head; link; link = link->next) {
        const Call *call = link->data;
        const GArray *uses = call->progress.uses;
        bool is_older = goes_first(fs, call->progress.age, ask, asker);
        for (unsigned i = 0; uses && is_older && !call->changed && i < uses->len; i++) {
            Use use = g_array_index(uses, Use, i);
            if (use.key == ask->key && (use.exclusive || ask->exclusive))
                return true;
        }
    }
    return false;
}

void lease_note_holder(Fs *fs, Lease *lease, unsigned peer)
{
    fs->sharing.peers[peer].leases += !(lease->holders & 1U << peer);
    lease->holders |= 1U << peer;
    lease->noted_at = fs->sharing.asks;
}

static void clear_holder(Fs *fs, Lease *lease, unsigned peer)
{
    if (!(lease->holders & 1U << peer))
        return;
    fs->sharing.peers[peer].leases--;
    lease->holders &= ~(1U << peer);
    lease->last_doubt = replica_last_read(fs->replica);
}

static void clear_holder_of_all(Fs *fs, unsigned peer, uint64_t noted_before)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, fs->sharing.leases);
    for (void *lease; g_hash_table_iter_next(&all, NULL, &lease);)
        if (((Lease *)lease)->noted_at < noted_before)
            clear_holder(fs, lease, peer);
    fs->sharing.strangers &= ~(1U << peer);
}

static void count_answer(Fs *fs, Lease *lease, unsigned peer)
{
    Ask *ask = lease->ask;
    ask->awaited &= ~(1U << peer);
    if (ask->awaited)
        return;
    lease->is_mine = ask->exclusive;
    lease->won_by = ask->serial;
    lease_cancel_ask(fs, lease);
}

void leases_forget_peer(Fs *fs, unsigned peer)
{
    clear_holder_of_all(fs, peer, UINT64_MAX);
    for (GList *link = fs->sharing.asking.head, *next; link; link = next) {
        next = link->next;
        count_answer(fs, link->data, peer);
    }
}

void leases_give_up_born(Fs *fs)
{
    Sharing *sharing = &fs->sharing;
    if (sharing->born_from < fs->next_id)
        sharing->born_end = wb_last_block(fs->wb);
    sharing->born_from = fs->next_id;
}

void leases_give_up_all(Fs *fs)
{
    leases_give_up_born(fs);
    GHashTableIter all;
    g_hash_table_iter_init(&all, fs->sharing.leases);
    for (void *item; g_hash_table_iter_next(&all, NULL, &item);) {
        Lease *lease = item;
        lease->is_mine = false;
        if (lease->ask && lease->ask->exclusive)
            lease_cancel_ask(fs, lease);
    }
}

static void take_locks(Lease *lease, GBytes *payload)
{
    if (!lease->locks)
        lease->locks = g_array_new(FALSE, FALSE, sizeof(Lock));
    Codec reader = codec_reader(bytes_of(payload));
    for (Lock lock; lock_list_next(&reader, &lock);)
        g_array_append_val(lease->locks, lock);
}

void leases_on_reply(Fs *fs, unsigned peer, const Note *note, GBytes *payload)
{
    Sharing *sharing = &fs->sharing;
    Lease *lease = lease_find(fs, note->key);
    Ask *ask = lease ? lease->ask : NULL;
    if (!ask || ask->serial != note->serial || !(ask->awaited & 1U << peer))
        return;
    if (note->kind == NOTE_PUT_OFF) {
        ask->excused_at = fs->config.clock->steady;
        return;
    }
    replica_learn_released(fs->replica, note->released);
    lease->is_open_elsewhere |= note->is_open;
    if (note->key == LEASE_OF_ALL) {
        clear_holder_of_all(fs, peer, ask->serial);
    } else if (note->key == LEASE_OF_SPACE) {
        sharing->free_bytes = MIN(note->free_bytes, fs_space(fs).free_bytes);
        sharing->free_bytes_until = fs->config.clock->steady + SPACE_NEWS_TIME;
    } else if (note->key & LEASE_OF_LOCKS) {
        take_locks(lease, payload);
    }
    clear_holder(fs, lease, peer);
    calls_wake(fs, &sharing->waiting);
    count_answer(fs, lease, peer);
}

static gboolean is_needless(void *key G_GNUC_UNUSED, void *item, void *context)
{
    const Lease *lease = item;
    const Fs *fs = context;
    return !lease->holders && !lease->is_mine && !lease->ask &&
           lease->last_doubt < replica_oldest_read(fs->replica) &&
           lease->kept_until <= fs->config.clock->steady;
}

static void tidy(Fs *fs)
{
    Sharing *sharing = &fs->sharing;
    g_hash_table_foreach_remove(sharing->leases, is_needless, fs);
    unsigned count = g_hash_table_size(sharing->leases);
    sharing->tidy_at = count + MAX(FEWEST_TO_TIDY, MIN(count, MAX_LEASES / 4));
    if (count < MAX_LEASES || !sharing->present)
        return;
    leases_give_up_all(fs);
    const Lease *all = lease_find(fs, LEASE_OF_ALL);
    if (!all || !all->ask)
        leases_ask_for_all(fs, sharing->present);
}

static Nanos patience_of(const Fs *fs)
{
    const ReplicaConfig *config = &fs->config.replica;
    return MAX(config->lease_timeout, DRAIN_PATIENCE * config->brick_timeout);
}

void leases_advance(Fs *fs)
{
    Sharing *sharing = &fs->sharing;
    Nanos now = fs->config.clock->steady;
    if (g_hash_table_size(sharing->leases) > sharing->tidy_at)
        tidy(fs);
    uint64_t shunned = 0;
    for (const GList *link = sharing->asking.head; link; link = link->next) {
        Ask *ask = ((Lease *)link->data)->ask;
        if (now - ask->sent_at >= replica_note_interval(fs->replica)) {
            // It may be this process that was stopped.
            if (!replica_is_well(fs->replica) || now - ask->sent_at >= SECOND)
                ask->excused_at = now;
            send_ask(fs, link->data, EVERY_BRICK);
        }
        if (!shunned && now - ask->excused_at >= patience_of(fs))
            shunned = sharing->peers[__builtin_ctz(ask->awaited)].token;
    }
    replica_shun(fs->replica, shunned);
}

Nanos leases_deadline(const Fs *fs)
{
    Nanos earliest = NEVER;
    for (const GList *link = fs->sharing.asking.head; link; link = link->next)
        earliest = MIN(earliest, ((const Lease *)link->data)->ask->sent_at +
                                     replica_note_interval(fs->replica));
    return earliest;
}
