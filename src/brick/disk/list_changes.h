// The source's side of copying an index: store_list_changes.
#pragma once

#include "brick/disk/change.h"
#include "brick/disk/index.h"
#include "wire/heal.h"

GBytes *list_changes(Database *index, ChangeCursor *cursor, bool *at_end, bool *too_old,
                     GError **error);

// These add to a page: the object with its target and xattrs, and one entry.
bool list_object_itself(Database *index, const Change *object, GByteArray *page, GError **error);
void list_entry(const Link *link, GByteArray *page);
