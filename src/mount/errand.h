// What a mount asks of a brick's directory, apart from the running brick's own work. It is done on
// a thread, since any of it may wait for ever.
#pragma once

#include "host/formatting.h"
#include "host/hosted_brick.h"

typedef enum ErrandType {
    ERRAND_EXAMINE,
    ERRAND_FORMAT, // by `order`
    ERRAND_OPEN,   // if it still is the brick of `identity`
    ERRAND_CLOSE,  // `hosted`, or else `disk`
} ErrandType;

typedef struct Errand {
    ErrandType type;
    FormatOrder order;
    Identity identity;
    HostedBrick *hosted;

    // What it found.
    Presence presence;
    char *real_path;   // NULL if it is missing
    uint64_t mount_id; // changes when its disk is mounted again
    BrickDisk *disk;
    char *holder; // why it could not be opened, if another process has it
} Errand;

typedef struct ErrandPlace {
    char *path;
    char *mount_point;
    Nanos claim_timeout;
} ErrandPlace;

void errand_run(const ErrandPlace *place, Errand *errand);
// Leaves `hosted` and `disk` alone.
void errand_free(Errand *errand);
