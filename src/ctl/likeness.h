// Whether a directory holds a copy of a volume's files, and so may be taken as a seed unasked.
#pragma once

#include <stdbool.h>

// By a sample of its files: most must be in the volume, under the same names and of the same size.
bool is_mostly_a_copy(const char *directory, const char *mount_point);
