// The extended attributes of a file of any type, which need not be opened.
#pragma once

#include "base/error.h"
#include "brick/disk/files.h"

typedef bool XattrAction(void *context, const char *name, Bytes value, GError **error);

// Only those that a volume can hold. A filesystem that has no xattrs is no failure.
bool for_each_xattr(Descriptor parent, const char *name, XattrAction *action, void *context,
                    GError **error);
