// A mount from start to end: open the volume, mount it, serve, drain.
#pragma once

#include "net/peers.h"
#include "options/options.h"

typedef struct DaemonConfig {
    const char *mount_point; // canonical
    const char *source;      // as it is to be shown in the mount table
    char *const *bricks;
    Options *options; // resolved once the number of bricks is known
    Key *key;         // NULL for none
    bool must_be_old; // it waits for bricks that are empty or missing, and makes no new volume
    void (*on_ready)(void *context);
    void *context;
} DaemonConfig;

// The exit status: 0 if the volume was mounted and all that was written to it is committed.
// *lingers is set if a thread waits for a hung disk: the process cannot end before that answers.
int daemon_run(const DaemonConfig *config, bool *lingers, GError **error);
