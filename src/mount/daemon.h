// A mount from start to end: open the volume, mount it, serve, drain.
#pragma once

#include "net/peers.h"
#include "options.h"

typedef struct DaemonConfig {
    const char *mount_point; // canonical
    const char *source;      // as it is to be shown in the mount table
    char *const *bricks;
    Options *options; // resolved once the number of bricks is known
    Trust trust;
    void (*on_ready)(void *context);
    void *context;
} DaemonConfig;

// The exit status: 0 if the volume was mounted and all that was written to it is committed.
int daemon_run(const DaemonConfig *config, GError **error);
