// The addresses at which this host has mounted a brick. At boot, empty directories there mean disks
// that are not mounted yet, and not a wish for a new volume.
#pragma once

#include <stdbool.h>

// Durably. A failure is logged.
void known_bricks_add(const char *address);
bool known_bricks_include(const char *address);
