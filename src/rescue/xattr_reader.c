#include "rescue/xattr_reader.h"

#include <errno.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

// XFS shows each ACL a second time, as trusted.SGI_ACL_.
static bool is_for_a_volume(const char *name)
{
    return g_str_has_prefix(name, "user.") || g_str_has_prefix(name, "security.") ||
           g_str_has_prefix(name, "system.posix_acl_") ||
           (g_str_has_prefix(name, "trusted.") && !g_str_has_prefix(name, "trusted.SGI_ACL_"));
}

bool for_each_xattr(Descriptor parent, const char *name, XattrAction *action, void *context,
                    GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/%s", parent, name);
    g_autofree char *names = g_malloc(XATTR_LIST_MAX);
    g_autofree uint8_t *value = g_malloc(XATTR_SIZE_MAX);
    ssize_t size = llistxattr(path, names, XATTR_LIST_MAX);
    if (size < 0)
        return errno == ENOTSUP || fail_errno(error, "cannot list its xattrs");
    for (const char *xattr = names; xattr < names + size; xattr += strlen(xattr) + 1) {
        if (!is_for_a_volume(xattr))
            continue;
        ssize_t length = lgetxattr(path, xattr, value, XATTR_SIZE_MAX);
        if (length < 0)
            return fail_errno(error, "cannot read its xattr %s", xattr);
        if (!action(context, xattr, (Bytes){value, (size_t)length}, error))
            return false;
    }
    return true;
}
