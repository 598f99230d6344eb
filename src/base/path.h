#pragma once

#include <stdbool.h>

// With no "." or "..". Symbolic links stay, except before a "..", which climbs from their target.
char *path_absolute(const char *path);
// Whether `path` is `directory` or lies below it. Both are canonical.
bool path_is_within(const char *path, const char *directory);
// Where this user's programs keep what must last. Ours is in its folder "mwfs".
const char *path_of_data_home(void);
