// One seed's run: a volume's life through several mounts, each of which meets some end.
#pragma once

#include <stdint.h>
#include <stdio.h>

// Aborts if a check fails. `trace` may be NULL.
void story_run(uint32_t seed, FILE *trace);
