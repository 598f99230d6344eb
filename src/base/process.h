// What the programs share as processes.
#pragma once

#include <stdbool.h>

#define EXIT_USAGE 2

// Undoes what a parent may have left: closed standard streams, and blocked or ignored signals.
void process_begin(void);
// For a daemon.
void process_prepare(void);

// `release` is like "5.8".
bool kernel_is_at_least(const char *release);

// Whether the program runs under a name that begins with this, as a helper of mount(8) does.
bool process_is_called(const char *prefix);
// One of our exit statuses, as mount(8) and umount(8) have it.
int helper_exit_status(int status);
