// What the parts of a mount's daemon share.
#pragma once

#include "ctl/server.h"
#include "fuse/session.h"
#include "mount/changeover.h"
#include "mount/daemon.h"

typedef struct Daemon {
    DaemonConfig config;
    Reactor *reactor;
    Volume *volume;
    Fs *fs;
    Timed fs_timed;
    Session *session;
    dev_t device;
    ControlServer *control;
    Changeover *changeover;              // NULL when `fs` is
    uint64_t healed_before[BRICK_SLOTS]; // what each brick had healed when it was last whole
    bool lacks_sole_brick;               // the last brick to greet the mount is not sole

    Call last_sync;
    bool must_stop;
} Daemon;

// commands.c: its context is the Daemon.
ControlHandler commands_dispatch;
