// A hash table that owns its keys, each of which begins with a Position.
#pragma once

#include "wire/ids.h"

#include <glib.h>

GHashTable *position_set_new(void);
void position_set_add(GHashTable *set, Position position);
