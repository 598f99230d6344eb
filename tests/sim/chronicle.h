// The model, and the changes that have made it, in the order that they took effect. Mounts that
// share a volume share one.
#pragma once

#include "model.h"

#define NOT_SENT UINT64_MAX

typedef struct Change {
    const Call *call; // borrowed
    Stamp stamp;
    PeerId author;
    Touched touched;
    uint64_t window_bytes; // the least that it may count for
    bool answered;         // with success
    bool is_seen;          // by another mount
    bool is_lost;
    BlockNumber block; // of its mount's stream; 0 in an earlier one; or NOT_SENT
} Change;

typedef struct Chronicle {
    Volume *base;
    Volume *volume; // `base` with every change that is not lost
    Cookie first_serial;
    GPtrArray *changes;
    GTree *latest; // id to the last Change that touched it
} Chronicle;

// Takes `base`, whose names have serials below `first_serial`.
Chronicle *chronicle_new(Volume *base, Cookie first_serial);
Chronicle *chronicle_ref(Chronicle *chronicle);
void chronicle_unref(Chronicle *chronicle);

// Makes the change in the model.
Change *chronicle_add(Chronicle *chronicle, PeerId author, const Call *call, Timestamp time,
                      ObjectId made);
// Above the serial of every name so far.
Cookie chronicle_next_serial(const Chronicle *chronicle);
// The mount has shown the object as it is now, or has built on it.
void chronicle_note_seen(Chronicle *chronicle, ObjectId id, PeerId mount);

// A new volume, with the changes that are not marked as lost.
Volume *chronicle_replay(const Chronicle *chronicle);
// Takes those that are out of the model.
void chronicle_undo_lost(Chronicle *chronicle);
