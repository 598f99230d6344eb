#include "brick/disk/claims.h"

#include "brick/disk/layout.h"
#include "wire/position_set.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

typedef struct Claim {
    ObjectId id;
    Position last;     // block with early data for it
    Position redeemed; // the last of those that has been applied
    bool is_inherited; // from a process that may have written more than its journal shows
    bool is_own;
} Claim;

struct Claims {
    Descriptor private_directory;
    GRecMutex lock;
    GHashTable *by_id;
    GHashTable *placed; // a set of Position
    Position floor;
};

typedef struct ClaimName {
    char text[sizeof "0123456789abcdef"];
} ClaimName;

static ClaimName name_of(ObjectId id)
{
    ClaimName name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64, id);
    return name;
}

static Claim *insert(Claims *claims, Claim model)
{
    Claim *claim = g_memdup2(&model, sizeof model);
    g_hash_table_replace(claims->by_id, &claim->id, claim);
    return claim;
}

static bool inherit(Claims *claims)
{
    g_auto(Descriptor) directory = open_directory(claims->private_directory, CLAIMS_NAME);
    g_autoptr(Listing) listing = directory < 0 ? NULL : listing_open(directory);
    if (!listing)
        return errno == ENOENT;
    for (const char *name; (name = listing_next(listing));) {
        ObjectId id = g_ascii_strtoull(name, NULL, 16);
        if (g_str_equal(name, name_of(id).text))
            insert(claims, (Claim){.id = id, .is_inherited = true});
    }
    return errno == 0;
}

Claims *claims_open(Descriptor private_directory)
{
    g_autoptr(Claims) claims = g_atomic_rc_box_new0(Claims);
    g_rec_mutex_init(&claims->lock);
    claims->by_id = g_hash_table_new_full(hash_id, g_int64_equal, NULL, g_free);
    claims->placed = position_set_new();
    claims->private_directory = open_directory(private_directory, ".");
    return claims->private_directory >= 0 && inherit(claims) ? g_steal_pointer(&claims) : NULL;
}

Claims *claims_ref(Claims *claims)
{
    return g_atomic_rc_box_acquire(claims);
}

static void clear(void *item)
{
    Claims *claims = item;
    descriptor_close(claims->private_directory);
    g_hash_table_unref(claims->placed);
    g_hash_table_unref(claims->by_id);
    g_rec_mutex_clear(&claims->lock);
}

void claims_unref(Claims *claims)
{
    if (claims)
        g_atomic_rc_box_release_full(claims, clear);
}

ClaimsLock *claims_lock(Claims *claims)
{
    if (claims)
        g_rec_mutex_lock(&claims->lock);
    return claims;
}

void claims_unlock(ClaimsLock *lock)
{
    g_rec_mutex_unlock(&lock->lock);
}

static Claim *find(const Claims *claims, ObjectId id)
{
    return claims ? g_hash_table_lookup(claims->by_id, &id) : NULL;
}

bool claims_has(Claims *claims, ObjectId id)
{
    HOLD_CLAIMS(claims);
    return find(claims, id) != NULL;
}

bool claims_is_live(Claims *claims, ObjectId id)
{
    HOLD_CLAIMS(claims);
    const Claim *claim = find(claims, id);
    return claim && claims_is_above_floor(claims, claim->last);
}

GArray *claims_list(Claims *claims)
{
    HOLD_CLAIMS(claims);
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(ObjectId));
    GHashTableIter all;
    g_hash_table_iter_init(&all, claims->by_id);
    for (void *id; g_hash_table_iter_next(&all, &id, NULL);)
        g_array_append_vals(ids, id, 1);
    return ids;
}

bool claims_is_above_floor(Claims *claims, Position position)
{
    HOLD_CLAIMS(claims);
    return !position_within(position, claims->floor);
}

bool claims_has_room_for(Claims *claims, ObjectId id)
{
    HOLD_CLAIMS(claims);
    return find(claims, id) || g_hash_table_size(claims->by_id) < MAX_CLAIMS;
}

static bool save(const Claims *claims, ObjectId id)
{
    g_auto(Descriptor) directory = open_or_make_directory(claims->private_directory, CLAIMS_NAME);
    g_auto(Descriptor) file =
        directory < 0 ? -1 : open_file(directory, name_of(id).text, O_WRONLY | O_CREAT, 0600);
    return file >= 0 && fsync(directory) == 0;
}

bool claims_add(Claims *claims, ObjectId id, Position position, bool *is_first)
{
    HOLD_CLAIMS(claims);
    Claim *claim = find(claims, id);
    *is_first = !claim || !claim->is_own;
    if (*is_first && !save(claims, id))
        return false;
    if (!claim)
        claim = insert(claims, (Claim){.id = id});
    claim->is_own = true;
    claims_extend(claims, id, position);
    return true;
}

void claims_extend(Claims *claims, ObjectId id, Position position)
{
    HOLD_CLAIMS(claims);
    Claim *claim = find(claims, id);
    if (claim && position_within(claim->last, position))
        claim->last = position;
}

void claims_note_placed(Claims *claims, Position position)
{
    HOLD_CLAIMS(claims);
    position_set_add(claims->placed, position);
}

bool claims_redeem(Claims *claims, ObjectId id, Position position)
{
    HOLD_CLAIMS(claims);
    Claim *claim = find(claims, id);
    if (!claim || !g_hash_table_contains(claims->placed, &position))
        return false;
    claim->redeemed = position;
    return true;
}

static gboolean is_passed(void *position, void *value G_GNUC_UNUSED, void *claims)
{
    return !claims_is_above_floor(claims, *(const Position *)position);
}

void claims_raise_floor(Claims *claims, Position position)
{
    HOLD_CLAIMS(claims);
    if (claims_is_above_floor(claims, position))
        claims->floor = position;
    g_hash_table_foreach_remove(claims->placed, is_passed, claims);
}

bool claims_may_have_leftovers(Claims *claims, ObjectId id)
{
    HOLD_CLAIMS(claims);
    const Claim *claim = find(claims, id);
    return claim && (claim->is_inherited || !position_equal(claim->redeemed, claim->last));
}

// One that a crash brought back would be live again, by the blocks past its stream's end.
bool claims_drop(Claims *claims, const GArray *ids)
{
    if (ids->len == 0)
        return true;
    g_auto(Descriptor) directory = open_or_make_directory(claims->private_directory, CLAIMS_NAME);
    for (unsigned i = 0; directory >= 0 && i < ids->len; i++) {
        HOLD_CLAIMS(claims);
        ObjectId id = g_array_index(ids, ObjectId, i);
        if (claims_is_live(claims, id))
            continue;
        if (!remove_tree(directory, name_of(id).text))
            return false;
        g_hash_table_remove(claims->by_id, &id);
    }
    return directory >= 0 && fsync(directory) == 0;
}
