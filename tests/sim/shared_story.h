// One seed's run with several mounts at once, which come, go and meet trouble as they work.
#pragma once

#include <stdint.h>
#include <stdio.h>

// Aborts if a check fails. `trace` may be NULL.
void shared_story_run(uint32_t seed, FILE *trace);
