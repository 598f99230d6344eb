// The asker's side of copying an index: store_take_changes.
#pragma once

#include "brick/disk/chunks.h"

// Changes only the index of `chunks`, and notes in it what the files must be brought into line
// with. A senseless page fails with EBADMSG, and changes nothing.
bool take_changes(Chunks *chunks, Bytes page, GError **error);
