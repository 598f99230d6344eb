// The source's side of copying an index: store_list_changes.
#pragma once

#include "brick/disk/database.h"
#include "wire/heal.h"

GBytes *list_changes(Database *index, ChangeCursor *cursor, bool *at_end, bool *too_old,
                     GError **error);
