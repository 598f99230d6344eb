// A brick's directory: finding out what it is, making it a brick, and holding it.
#pragma once

#include "base/error.h"
#include "wire/identity.h"

// Changes nothing. With FOUND_UNUSABLE, *why is the cause and the cure, worded to follow
// "brick PATH ". `lost+found` does not count as content.
Probe directory_probe(const char *path, GError **why);
// Fails with the same wording, for the errno of a directory that would not open.
bool directory_explain_unopened(int cause, GError **why);

// Makes an empty directory a brick, durably, and mode 0700. EEXIST if it is one already.
bool directory_format(const char *path, const Identity *identity, GError **error);
// The same in two steps. A directory that is pledged still counts as empty, and may be pledged to
// other volumes too. Redeeming does nothing, and succeeds, if it has no pledge to `volume`.
bool directory_pledge(const char *path, const Identity *identity, GError **error);
bool directory_redeem_pledge(const char *path, const Uuid *volume, GError **error);
void directory_withdraw_pledge(const char *path, const Uuid *volume);
// Durably; a crash leaves the old one or the new. The caller holds the lock.
bool directory_rewrite_identity(const char *path, const Identity *identity, GError **error);

// Takes the brick for this process until the descriptor is closed, and leaves `note` for others
// to read. If another has it: -1, with code EBUSY and that holder's note in *holder_note.
int directory_lock(const char *path, const char *note, char **holder_note, GError **error);
// For looking at a brick: changes nothing, and keeps out those who would take it. -1 if it has no
// lock yet, or if another has it, who is then in *holder_note.
int directory_share_lock(int private_directory, char **holder_note);

// Worded to follow "brick PATH ".
#define HALF_IMPORTED "has not been imported to the end; run `mwfsctl import` on it again"
