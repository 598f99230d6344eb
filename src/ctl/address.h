// Where a mount's control socket is. It follows from the owner and the device number alone, both
// of which the mount table shows, so a client needs nothing of the daemon's environment. It is in
// the filesystem because the two may be in different network namespaces.
#pragma once

#include "base/error.h"

#include <sys/types.h>
#include <sys/un.h>

// The directories in which a daemon of `owner` may listen, the preferred one first.
// Free with g_strfreev.
char **control_directories(uid_t owner);
struct sockaddr_un control_address(const char *directory, dev_t device);

// Opens the directory, making it if need be. Fails with -1 unless it is this user's alone.
int control_directory_open(const char *directory, GError **error);
