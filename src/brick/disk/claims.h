// Which objects' files have early data: bytes past the end that the index knows, which the journal
// has put there in place of a copy of its own. This is all that the journal's thread and the
// store's share.
//
// A claim is live until the store's floor reaches the last block with early data for the object.
// While it is, the store may neither shorten the file nor remove it. After that the store tidies
// the file, and drops the claim. A claim is on disk before any early data, so no crash leaves some
// that nobody knows of.
//
// A function that fails leaves the cause in errno.
#pragma once

#include "brick/disk/files.h"
#include "wire/attributes.h"

// Each takes an inode that no mount counts, so they must fit well within a mount's reserve.
#define MAX_CLAIMS 32

typedef struct Claims Claims;

// Changes nothing on the disk.
Claims *claims_open(Descriptor private_directory);
Claims *claims_ref(Claims *claims);
void claims_unref(Claims *claims); // takes NULL
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Claims, claims_unref)

// Each function is atomic by itself. To act on an answer, use HOLD_CLAIMS, which lasts to the end
// of the scope. It takes NULL, and nests.
typedef Claims ClaimsLock;
ClaimsLock *claims_lock(Claims *claims);
void claims_unlock(ClaimsLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ClaimsLock, claims_unlock)
#define HOLD_CLAIMS(claims) G_GNUC_UNUSED g_autoptr(ClaimsLock) claims_held = claims_lock(claims)

bool claims_has(Claims *claims, ObjectId id);
bool claims_is_live(Claims *claims, ObjectId id); // takes NULL
GArray *claims_list(Claims *claims);              // of ObjectId

// The journal's side

bool claims_is_above_floor(Claims *claims, Position position);
// Whether the object has a claim, or there is room for one more.
bool claims_has_room_for(Claims *claims, ObjectId id);
// `*is_first` says that this process has not claimed the object before.
bool claims_add(Claims *claims, ObjectId id, Position position, bool *is_first);
// For what an earlier process has written. Does nothing if the object has no claim.
void claims_extend(Claims *claims, ObjectId id, Position position);
// All of the block's early data is in the files.
void claims_note_placed(Claims *claims, Position position);

// The store's side

// Whether the block's early data for the object is in its file, and need not be written.
bool claims_redeem(Claims *claims, ObjectId id, Position position);
// No block up to `position` will be applied from now on.
void claims_raise_floor(Claims *claims, Position position);
// Whether the file may have early data that was never applied.
bool claims_may_have_leftovers(Claims *claims, ObjectId id);
// Of `ids`, those that are not live; durably.
bool claims_drop(Claims *claims, const GArray *ids);
