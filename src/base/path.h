#pragma once

// With no "." or "..". Symbolic links stay, except before a "..", which climbs from their target.
char *path_absolute(const char *path);
