// Which other mounts there are, and whether this one may answer.

#include "fs/state.h"

#include "base/log.h"

void sharing_init(Sharing *sharing)
{
    *sharing = (Sharing){
        .leases = g_hash_table_new_full(hash_id, g_int64_equal, NULL, lease_free),
        .dropping = g_hash_table_new_full(hash_id, g_int64_equal, g_free, NULL),
        .spoiled = g_hash_table_new_full(hash_id, g_int64_equal, g_free, NULL),
        .owed_errors = g_hash_table_new_full(hash_id, g_int64_equal, g_free, NULL),
    };
}

void sharing_clear(Sharing *sharing)
{
    g_queue_clear(&sharing->asking);
    g_queue_clear_full(&sharing->recalls, g_free);
    g_hash_table_unref(sharing->leases);
    g_hash_table_unref(sharing->dropping);
    g_hash_table_unref(sharing->owed_errors);
    g_hash_table_unref(sharing->spoiled);
    FOR_EACH_PEER (peer, sharing->present)
        g_free(sharing->peers[peer].description);
}

static int find_peer(const Sharing *sharing, uint64_t token)
{
    FOR_EACH_PEER (peer, sharing->present)
        if (sharing->peers[peer].token == token)
            return (int)peer;
    return -1;
}

void post_to_peer(Fs *fs, unsigned peer, BrickNumber via, Note note, GBytes *payload)
{
    note.to = fs->sharing.peers[peer].token;
    replica_post(fs->replica, via, &note, payload);
}

GBytes *own_description(const Fs *fs)
{
    const char *text = fs->config.description ? fs->config.description : "";
    return g_bytes_new_static(text, strnlen(text, MAX_DESCRIPTION_BYTES));
}

void drop_from_kernel(Fs *fs, ObjectId id, uint32_t mode)
{
    if (fs->kernel.drop && !fs->kernel.drop(fs->kernel.context, id, mode))
        g_hash_table_add(fs->sharing.dropping, g_memdup2(&id, sizeof id));
}

static void remove_peer(Fs *fs, unsigned peer)
{
    Sharing *sharing = &fs->sharing;
    const char *description = sharing->peers[peer].description;
    if (description)
        log_info("another mount has gone: %s", description);
    sharing->present &= ~(1U << peer);
    recalls_forget_peer(fs, peer);
    leases_forget_peer(fs, peer);
    g_free(sharing->peers[peer].description);
    locks_wake(fs);
    orphans_search(fs);
}

// What is being asked for must be granted by a newcomer too.
static void await_peer(Sharing *sharing, unsigned peer)
{
    for (const GList *link = sharing->asking.head; link; link = link->next) {
        Ask *ask = ((Lease *)link->data)->ask;
        ask->awaited |= ask->exclusive ? 1U << peer : 0;
    }
}

static void add_peer(Fs *fs, const Tenant *tenant)
{
    Sharing *sharing = &fs->sharing;
    if (!sharing->present) {
        leases_give_up_all(fs);
        drop_from_kernel(fs, 0, 0);
    }
    unsigned peer = (unsigned)__builtin_ctz(~sharing->present);
    sharing->peers[peer] = (Peer){.token = tenant->token, .since = tenant->since};
    sharing->present |= 1U << peer;
    await_peer(sharing, peer);
}

// One that is listed as new may not know so yet, and answers on its old lease: it keeps what it
// holds until it is asked.
static void review_peer(Fs *fs, unsigned number, const Tenants *tenants)
{
    Peer *peer = &fs->sharing.peers[number];
    int at = tenants_find(tenants, peer->token);
    if (at < 0 || tenants->list[at].lease_ms == 0) {
        remove_peer(fs, number);
    } else if (tenants->list[at].since != peer->since) {
        peer->since = tenants->list[at].since;
        await_peer(&fs->sharing, number);
        locks_wake(fs);
        orphans_search(fs);
    }
}

static void follow_tenants(Fs *fs)
{
    Sharing *sharing = &fs->sharing;
    const Tenants *tenants = replica_tenants(fs->replica);
    bool is_newcomer = sharing->stream == 0;
    sharing->stream = tenants->stream;
    FOR_EACH_PEER (peer, sharing->present)
        review_peer(fs, peer, tenants);
    for (const Tenant *tenant = tenants->list; tenant < tenants->list + tenants->count; tenant++)
        if (tenant->token != fs->config.token && tenant->lease_ms > 0 &&
            find_peer(sharing, tenant->token) < 0)
            add_peer(fs, tenant);
    if (is_newcomer) {
        sharing->strangers = sharing->present;
        leases_ask_for_all(fs, sharing->strangers);
    }
    calls_wake(fs, &sharing->waiting);
}

// The kernel checks a directory's mode before it uses a name in it. So while calls wait, names are
// out of reach without being dropped, which would detach what is mounted inside the volume.
static void drop_all_from_kernel(Fs *fs, bool with_names)
{
    GHashTableIter walk = cache_walk(&fs->cache);
    for (Inode *inode; (inode = cache_next(&walk));) {
        uint32_t mode = inode->attributes.mode;
        if (inode->references > 0 && !inode->is_outdated)
            drop_from_kernel(fs, inode->attributes.id, with_names || !S_ISDIR(mode) ? mode : 0);
    }
}

static void follow_own_lease(Fs *fs)
{
    Sharing *sharing = &fs->sharing;
    Nanos ends = fs_lease_ends(fs);
    // Links that close cut the lease short, and the kernel has been given the longer one.
    if (ends < sharing->lease_ends && fs->config.clock->steady < sharing->lease_ends) {
        drop_from_kernel(fs, 0, 0);
        drop_all_from_kernel(fs, false);
    }
    sharing->lease_ends = ends;
    bool has_lapsed = fs->config.clock->steady >= ends;
    if (has_lapsed == sharing->has_lapsed)
        return;
    sharing->has_lapsed = has_lapsed;
    if (!has_lapsed) {
        calls_wake(fs, &sharing->waiting);
    } else if (fs->state == FS_SERVING) {
        log_warning("too few bricks have renewed this mount's lease, so calls wait");
        drop_all_from_kernel(fs, false);
    }
}

void sharing_review(Fs *fs)
{
    follow_own_lease(fs);
    if (wb_has_lost_blocks(fs->wb)) {
        drop_all_from_kernel(fs, true);
        start_anew(fs);
    }
    if (fs->sharing.stream != replica_tenants(fs->replica)->stream)
        follow_tenants(fs);
}

static void note_description(Peer *peer, GBytes *payload)
{
    Bytes text = bytes_of(payload);
    if (peer->description || text.size == 0)
        return;
    peer->description = g_strndup((const char *)text.data, MIN(text.size, MAX_DESCRIPTION_BYTES));
    log_info("the volume is also mounted by %s", peer->description);
}

void sharing_receive(Fs *fs, BrickNumber via, const Message *message)
{
    const Note *note = &message->note;
    Sharing *sharing = &fs->sharing;
    int peer = find_peer(sharing, message->sender);
    if (peer < 0 || note->kind < NOTE_ASK)
        return;
    sharing->clock = MAX(sharing->clock, note->age);
    if (note->key == LEASE_OF_ALL)
        note_description(&sharing->peers[peer], message->payload);
    if (note->kind == NOTE_ASK)
        recalls_on_ask(fs, (unsigned)peer, via, note);
    else if (note->kind == NOTE_LOCKS_FREE)
        locks_wake(fs);
    else
        leases_on_reply(fs, (unsigned)peer, note, message->payload);
}

Nanos sharing_deadline(const Fs *fs)
{
    Nanos asks_due = leases_deadline(fs);
    Nanos lapse_due = fs->sharing.has_lapsed ? NEVER : fs_lease_ends(fs);
    return MIN(asks_due, lapse_due);
}

Nanos fs_lease_ends(const Fs *fs)
{
    return replica_lease_ends(fs->replica);
}

bool fs_is_shared(const Fs *fs)
{
    return fs->sharing.present != 0;
}

static Nanos awaited_for(const Fs *fs, unsigned peer)
{
    for (const GList *link = fs->sharing.asking.head; link; link = link->next) {
        const Ask *ask = ((const Lease *)link->data)->ask;
        if (ask->awaited & 1U << peer)
            return fs->config.clock->steady - ask->began;
    }
    return 0;
}

SharingStatus fs_sharing_status(const Fs *fs)
{
    const Sharing *sharing = &fs->sharing;
    SharingStatus status = {.has_turn = replica_has_turn(fs->replica),
                            .has_lapsed = sharing->has_lapsed,
                            .calls_waiting = sharing->waiting.length,
                            .times_dropped = sharing->times_dropped,
                            .objects_lost = sharing->objects_lost};
    FOR_EACH_PEER (number, sharing->present) {
        const Peer *peer = &sharing->peers[number];
        status.peers[status.peer_count++] =
            (PeerStatus){peer->token,         peer->description ? peer->description : "",
                         peer->leases,        peer->asks_sent,
                         peer->asks_received, awaited_for(fs, number)};
    }
    return status;
}
