// Unpredictable bits, for ids. The core is given its random bits and never calls this.
#pragma once

#include <stddef.h>
#include <stdint.h>

void random_fill(void *bytes, size_t size);
uint64_t random_u64(void);
