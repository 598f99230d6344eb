// Going into the background, while the command's exit status still says whether the mount worked.
#pragma once

#include "base/error.h"

// Returns only in a child. The parent exits 0 at background_detach, or else as the child does.
// Must come before any thread starts.
bool background_begin(GError **error);
// Leaves the terminal, and logs to syslog from now on. Does nothing in the foreground.
void background_detach(void);
