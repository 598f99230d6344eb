// POSIX ACLs, in the form that the kernel keeps in xattrs. The kernel enforces them; keeping them
// in step with the mode is the filesystem's job.
#pragma once

#include "base/bytes.h"

#include <stdbool.h>

#define ACCESS_ACL "system.posix_acl_access"
#define DEFAULT_ACL "system.posix_acl_default"

// The others take only an ACL that is valid.
bool acl_is_valid(Bytes acl);
// Whether it says more than a mode can.
bool acl_is_extended(Bytes acl);
// The rwx bits of the mode that goes with it.
uint32_t acl_permissions(Bytes acl);
// A copy that goes with these rwx bits.
GBytes *acl_with_permissions(Bytes acl, uint32_t permissions);
