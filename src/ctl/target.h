// From the path that a person gave to the daemon behind it, with an error that says what to do.
#pragma once

#include "ctl/client.h"
#include "ctl/mount_table.h"

MountEntry *target_find(const char *path, GError **error);
bool target_is_ours(const MountEntry *mount); // root's are all

// The errors of these begin with the mount point. The code is ENOTCONN if the mount is dead.
ControlClient *target_connect(const MountEntry *mount, GError **error);
json_t *target_ask(const MountEntry *mount, const char *command, GError **error);
// `request` has the command and its arguments.
json_t *target_request(const MountEntry *mount, const json_t *request, GError **error);

json_t *target_find_and_ask(const char *path, const char *command, GError **error);
