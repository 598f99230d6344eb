#include "rescue/census.h"

#include "brick/disk/layout.h"
#include "brick/disk/look.h"
#include "rescue/gluster.h"
#include "rescue/xattr_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECTOR_BYTES 512

typedef struct Taker {
    Census *census;
    uint64_t mount_id;
    bool privileged;
    GString *path;
} Taker;

bool census_leaves_out(const Census *census, const char *name)
{
    return g_str_equal(name, PRIVATE_NAME) || g_str_equal(name, LOST_FOUND_NAME) ||
           (census->is_gluster && gluster_owns_name(name));
}

static bool check_xattr(void *census, const char *name, Bytes value, GError **error)
{
    return !((const Census *)census)->is_gluster || gluster_check_xattr(name, value, error);
}

static bool check_file(const Taker *taker, const struct statx *status, GError **error)
{
    if (status->stx_mnt_id != taker->mount_id)
        return fail(error, EXDEV, "another filesystem is mounted there; unmount it");
    if (status->stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
        return fail(error, EPERM, "it is immutable or append-only; clear that with chattr -ia");
    if (!S_ISDIR(status->stx_mode) && status->stx_nlink > MAX_LINKS)
        return fail(error, EMLINK, "it has more than %d links; remove some", MAX_LINKS);
    unsigned needed = S_ISDIR(status->stx_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    return taker->privileged ||
           (status->stx_uid == geteuid() && (status->stx_mode & needed) == needed) ||
           fail(error, EPERM, "it is another user's, or cannot be read; import as root");
}

static bool visit(Taker *taker, Descriptor parent, const char *name, GError **error);

static bool visit_entries(Taker *taker, Descriptor parent, const char *name, GError **error)
{
    g_auto(Descriptor) directory = open_directory(parent, name);
    g_autoptr(Listing) listing = directory < 0 ? NULL : listing_open(directory);
    size_t length = taker->path->len;
    for (const char *entry; listing && (entry = listing_next(listing));) {
        if (length == 0 && census_leaves_out(taker->census, entry))
            continue;
        taker->census->names++;
        g_string_append_printf(taker->path, "/%s", entry);
        if (!visit(taker, directory, entry, error))
            return false;
        g_string_truncate(taker->path, length);
    }
    return (listing && errno == 0) || fail_errno(error, "cannot be listed");
}

static bool visit(Taker *taker, Descriptor parent, const char *name, GError **error)
{
    Census *census = taker->census;
    struct statx status;
    if (statx(parent, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_MNT_ID, &status) != 0)
        return fail_errno(error, "cannot be read");
    if (taker->path->len == 0)
        taker->mount_id = status.stx_mnt_id;
    if (!check_file(taker, &status, error) ||
        !for_each_xattr(parent, name, check_xattr, census, error))
        return false;
    if (S_ISREG(status.stx_mode)) {
        ++*(status.stx_size > 0 ? &census->files_with_data : &census->empty_files);
        census->bytes += MIN(status.stx_blocks * SECTOR_BYTES, status.stx_size);
    }
    return !S_ISDIR(status.stx_mode) || visit_entries(taker, parent, name, error);
}

bool census_take(Descriptor root, Census *census, GError **error)
{
    *census = (Census){.is_gluster = gluster_is_brick(root)};
    if (census->is_gluster && !gluster_check_root(root, error))
        return false;
    g_autoptr(GString) path = g_string_new(NULL);
    if (!visit(&(Taker){census, 0, look_is_privileged(), path}, root, ".", error)) {
        if (path->len > 0)
            g_prefix_error(error, "%s: ", path->str + 1);
        return false;
    }
    return !census->is_gluster || census->files_with_data > 0 || census->empty_files == 0 ||
           fail(error, ENOTSUP,
                "all its files are empty, as on a GlusterFS arbiter; import a brick that has data");
}
