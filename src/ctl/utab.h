// libmount's table of what the kernel does not keep of a mount. Plain `umount /path` runs our
// helper only for a mount that has a line there. Only root may write it, and a failure is ignored.
#pragma once

#include <stdbool.h>

// With `is_remote`, systemd unmounts it before the network and the bricks stop.
void utab_add(const char *source, const char *mount_point, bool is_remote);
void utab_remove(const char *mount_point);
