#include "fs/acl.h"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>

typedef struct posix_acl_xattr_header AclHeader;
typedef struct posix_acl_xattr_entry AclEntry;

#define NOT_FOUND 0

// The offset of the first entry with this tag.
static size_t find(Bytes acl, unsigned tag)
{
    for (size_t at = sizeof(AclHeader); at < acl.size; at += sizeof(AclEntry)) {
        AclEntry entry;
        memcpy(&entry, acl.data + at, sizeof entry);
        if (GUINT16_FROM_LE(entry.e_tag) == tag)
            return at;
    }
    return NOT_FOUND;
}

bool acl_is_valid(Bytes acl)
{
    AclHeader header;
    if (acl.size < sizeof header || (acl.size - sizeof header) % sizeof(AclEntry) != 0)
        return false;
    memcpy(&header, acl.data, sizeof header);
    return GUINT32_FROM_LE(header.a_version) == POSIX_ACL_XATTR_VERSION &&
           find(acl, ACL_USER_OBJ) && find(acl, ACL_GROUP_OBJ) && find(acl, ACL_OTHER);
}

bool acl_is_extended(Bytes acl)
{
    return acl.size > sizeof(AclHeader) + 3 * sizeof(AclEntry);
}

// Where the bits of a mode's octal digit are: 0 is others', 1 the group's, 2 the owner's.
// A field is little-endian, so they are in its first byte.
static size_t bits_offset(Bytes acl, unsigned digit)
{
    const unsigned tags[] = {ACL_OTHER, find(acl, ACL_MASK) ? ACL_MASK : ACL_GROUP_OBJ,
                             ACL_USER_OBJ};
    return find(acl, tags[digit]) + offsetof(AclEntry, e_perm);
}

uint32_t acl_permissions(Bytes acl)
{
    uint32_t permissions = 0;
    for (unsigned digit = 0; digit < 3; digit++)
        permissions |= (acl.data[bits_offset(acl, digit)] & 7U) << (3 * digit);
    return permissions;
}

GBytes *acl_with_permissions(Bytes acl, uint32_t permissions)
{
    uint8_t *copy = g_memdup2(acl.data, acl.size);
    for (unsigned digit = 0; digit < 3; digit++)
        copy[bits_offset(acl, digit)] = (permissions >> (3 * digit)) & 7;
    return g_bytes_new_take(copy, acl.size);
}
