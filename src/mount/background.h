// Going into the background, while the command's exit status still says whether the mount worked.
#pragma once

#include "base/error.h"

// Returns only in a child. The parent exits at background_detach, or else as the child does.
// Must come before any thread starts.
// With `is_helper`, the parent's status is as mount(8) has it.
bool background_begin(bool is_helper, GError **error);
// Leaves the terminal, and logs to syslog from now on. The parent exits with `status`.
// Does nothing in the foreground, or a second time.
void background_detach(int status);
