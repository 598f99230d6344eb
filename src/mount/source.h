// Which bricks a mount is to use: those of SOURCE, of its fstab entry, or of the default volume.
#pragma once

#include "base/error.h"

// The addresses and absolute paths that SOURCE names. Free with g_strfreev.
char **source_parse(const char *source, GError **error);

// Sets both from the mwfs entry for this mount point, if fstab has one.
bool source_from_fstab(const char *mount_point, char **source, char **options);

// The default volume's bricks: those that it has, or else three, or `needed` if that is more.
char **default_volume_bricks(const char *mount_point, unsigned needed);
// Makes the directories, unless the volume exists already.
bool default_volume_prepare(char *const *bricks, GError **error);
