// A line on standard error that says how far a command has got. On a terminal it is redrawn;
// elsewhere a new one is written now and then.
#pragma once

#include "base/units.h"

#include <stdbool.h>

#define REDRAW_INTERVAL (250 * MILLISECOND)

typedef struct ProgressLine {
    bool redraws;
    Nanos began;
    Nanos due;
} ProgressLine;

ProgressLine progress_begin(void);
void progress_show(ProgressLine *line, const char *text);
// With a bar and the time left.
void progress_show_share(ProgressLine *line, const char *text, uint64_t done, uint64_t total);
// Call before writing anything else.
void progress_clear(const ProgressLine *line);
