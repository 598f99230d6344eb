// Finds mwfs mounts without touching them, so that a dead or stalled one cannot hang the caller.
#pragma once

#include "base/error.h"

#include <sys/types.h>

typedef struct MountEntry {
    char *source;
    char *mount_point;
    dev_t device;
    uid_t owner;
    unsigned long flags; // MS_RDONLY and the like
} MountEntry;

void mount_entry_free(MountEntry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MountEntry, mount_entry_free)

// Each MountEntry that process `pid` sees (0: this one). Empty if there is no such process.
GPtrArray *mount_table_list(pid_t pid);
// The mwfs mount that is on top at `mount_point`, a canonical path, or NULL.
MountEntry *mount_table_find(pid_t pid, const char *mount_point);
// The absolute path with no symbolic link in it. Works on a dead or stalled mount point too.
char *canonical_mount_point(const char *path, GError **error);
