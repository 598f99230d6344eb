// A mount from start to end: open the volume, mount it, serve, drain.
#pragma once

#include "mount/volume.h"
#include "options.h"

typedef struct DaemonConfig {
    const char *mount_point; // canonical
    const char *source;      // as it is to be shown in the mount table
    const Options *options;
    void (*on_ready)(void *context);
    void *context;
} DaemonConfig;

// Takes the volume. True if it was mounted and all that was written to it is committed.
bool daemon_run(const DaemonConfig *config, Volume *volume, GError **error);
