// Applies the records that change directory entries.
#pragma once

#include "brick/disk/batch.h"

bool names_link(Batch *batch, ObjectId directory, const LinkRecord *record, GError **error);
bool names_unlink(Batch *batch, ObjectId directory, const char *name, GError **error);
bool names_move(Batch *batch, ObjectId directory, const MoveRecord *record, GError **error);
