// Making the plain tree agree with the index, wherever the two may differ.
#pragma once

#include "brick/disk/places.h"

// The names and directories that the plain tree may have wrong.
typedef struct Doubts Doubts;

Doubts *doubts_new(void);
void doubts_free(Doubts *doubts);
// With no name, only the directory's own look is in doubt.
void doubts_add(Doubts *doubts, ObjectId directory, const char *name);
void doubts_add_everything(Doubts *doubts);

// Leaves no doubts. What cannot be mended is reported.
void mend(Places *places, Doubts *doubts);
