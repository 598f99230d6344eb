// Finding out, before anything is changed, whether the kernel will take the mount.
#pragma once

#include "base/error.h"

// The canonical path, or NULL if it cannot be mounted on.
char *mount_point_check(const char *path, GError **error);
// Refuses a brick that the mount would hide, or that holds the mount point.
bool mount_point_check_bricks(const char *mount_point, char *const *bricks, GError **error);
// Dialling such a brick would have the daemon wait for its own answer. This goes by the text alone.
bool mount_point_covers_socket(const char *mount_point, const char *brick);
