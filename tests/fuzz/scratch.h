// A directory under TMPDIR for a brick, and beside it files that the brick must leave alone.
#pragma once

#include "brick/disk/files.h"
#include "wire/identity.h"

// The process works in it, so that each run has the same paths.
#define BRICK "brick"
#define OUTSIDE_DIRECTORY "outside"
#define OUTSIDE_FILE OUTSIDE_DIRECTORY "/a"
#define SCRATCH_PATH "/proc/self/cwd"

// It goes when the process ends well.
void scratch_enter(void);
// Empties the brick's directory, and formats it.
void scratch_format(Identity identity);
// Aborts if anything outside the brick has changed, or if it is no longer a private brick.
void scratch_check(void);

void put_file(Descriptor parent, const char *name, Bytes contents);
GBytes *get_file(Descriptor parent, const char *name);
void empty_directory(Descriptor directory);
