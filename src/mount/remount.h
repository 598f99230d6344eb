// `mount -o remount`: changes the kernel's flags and the key of a live mount, and starts no daemon.
#pragma once

#include "options/options.h"

bool remount(const char *path, const Options *options, bool is_dry_run, GError **error);
