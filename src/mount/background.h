// Going into the background, while the command's exit status still says whether the mount worked.
#pragma once

#include "base/error.h"

// Returns only in a child. The parent exits at background_detach, or else as the child does.
// Must come before any thread starts.
bool background_begin(GError **error);
// Leaves the terminal, and logs to syslog from now on. The parent exits with `status`.
// Does nothing in the foreground, or a second time.
void background_detach(int status);
