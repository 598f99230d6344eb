// The write-behind rules in force. The option table has checked them against each other.
#pragma once

#include "base/units.h"

#include <stdbool.h>

typedef struct WbConfig {
    uint64_t window_bytes;
    uint64_t block_bytes;
    uint64_t commit_buffer_bytes;
    Nanos commit_interval;
    bool flush_behind;
} WbConfig;
