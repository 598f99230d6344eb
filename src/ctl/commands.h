// What mwfsctl does. Each command prints its own results and errors, and returns the exit status.
#pragma once

#include "base/process.h"
#include "options/options.h"

typedef struct Arguments {
    const char *path;    // the mount point or file; NULL if none was given
    GPtrArray *operands; // `path` and those after it
    bool dry_run;
    bool force;
    bool json;
    bool watch;
    bool wait;
    unsigned bricks;
    Options options;
} Arguments;

int command_status(Arguments *arguments);
int command_sync(Arguments *arguments);
int command_unmount(Arguments *arguments);
int command_scrub(Arguments *arguments);
int command_replace_brick(Arguments *arguments);
int command_add_brick(Arguments *arguments);
int command_remove_brick(Arguments *arguments);
int command_cancel_change(Arguments *arguments);
int command_metrics(Arguments *arguments);
int command_import(Arguments *arguments);
int command_seed(Arguments *arguments);
int command_plan(Arguments *arguments);
int command_keygen(Arguments *arguments);
int command_inspect(Arguments *arguments);
int command_recover(Arguments *arguments);

// The program as umount.fuse.mwfs.
int unmount_helper(int argc, char **argv);
