// What a POSIX filesystem does, written plainly and apart from the product: no cache, no records,
// no waiting. It knows no ACLs.
#pragma once

#include "fs/call.h"
#include "volume.h"

// The results of a call that the model can tell.
typedef struct Outcome {
    const Attributes *attributes; // NULL if the call gives none
    GBytes *output;               // likewise; the caller frees it
    uint64_t found_offset;
} Outcome;

// What a change takes from outside the model.
typedef struct Stamp {
    Timestamp time;
    ObjectId made;
    Cookie serial; // of a new name; the model's own, and not the product's cookie
} Stamp;

typedef struct Touched {
    ObjectId ids[4];
    unsigned count;
} Touched;

bool call_is_change(const Call *call);
bool call_gives_attributes(const Call *call);
uint64_t model_write_offset(const Node *file, const Call *call);
// The object that `name` in directory `id` leads to, or NULL.
Node *model_child(const Volume *volume, ObjectId id, const char *name);

// The errno value that the call must end with now, or 0.
int model_refusal(const Volume *volume, const Call *call, uint64_t max_file_bytes);
// Whether a change that is not refused leaves all as it is.
bool model_is_idle_change(const Volume *volume, const Call *call);
// Makes a change that is not refused.
Touched model_change(Volume *volume, const Call *call, Stamp stamp);
// What a call that is not refused gives now; for a change, once it is made.
Outcome model_result(const Volume *volume, const Call *call, ObjectId made);
