// What the parts of a mount's daemon share.
#pragma once

#include "ctl/server.h"
#include "fuse/session.h"
#include "mount/daemon.h"
#include "mount/volume.h"

typedef struct Daemon {
    DaemonConfig config;
    Reactor *reactor;
    Volume *volume;
    Fs *fs;
    Timed fs_timed;
    Session *session;
    dev_t device;
    ControlServer *control;

    Call last_sync;
    bool must_stop;
} Daemon;

// commands.c: its context is the Daemon.
ControlHandler commands_dispatch;
