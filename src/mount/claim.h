// Taking a brick from whoever had it. A daemon that is still mounted keeps it; one that has been
// unmounted, and is only draining, is waited for.
#pragma once

#include "base/error.h"
#include "base/units.h"

// Returns the descriptor that holds the lock, or -1. The code EBUSY means that another has it.
// A `timeout` of 0 is for ever.
int claim_brick(const char *path, const char *mount_point, Nanos timeout, GError **error);
