// What an import must know of a GlusterFS brick.
#pragma once

#include "base/error.h"
#include "brick/disk/files.h"
#include "wire/attributes.h"

bool gluster_is_brick(Descriptor root);
// Whether a name in a brick's root, or an xattr, is GlusterFS's own.
bool gluster_owns_name(const char *name);
bool gluster_owns_xattr(const char *name);

// Removes the folder in which each file has a further link. It need not be there.
bool gluster_remove_links(Descriptor root);

// Each fails, with the reason and the cure, if the brick does not hold all of the volume as it is.
bool gluster_check_root(Descriptor root, GError **error);
bool gluster_check_xattr(const char *name, Bytes value, GError **error);

// If this xattr has the times that GlusterFS's clients saw, sets those.
void gluster_take_times(const char *name, Bytes value, Attributes *attributes);
