#include "rescue/census.h"

#include "brick/disk/layout.h"
#include "brick/disk/look.h"
#include "rescue/gluster.h"
#include "rescue/xattr_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define SECTOR_BYTES 512

typedef struct Linked {
    uint64_t inode; // first, as the key
    uint32_t unseen_names;
} Linked;

typedef struct Taker {
    Census *census;
    uint64_t mount_id;
    dev_t device;
    bool privileged;
    GString *path;
    GHashTable *linked; // a set of Linked: the files with a name that has not been seen
    bool has_counted;   // so those names are outside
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

static bool is_brick(Descriptor directory)
{
    g_auto(Descriptor) private_directory = open_directory(directory, PRIVATE_NAME);
    return private_directory >= 0 && (has_name(private_directory, IDENTITY_NAME) ||
                                      has_name(private_directory, IMPORTING_NAME));
}

static bool check_no_brick(Descriptor directory, GError **error)
{
    return !is_brick(directory) || fail(error, EEXIST, "it is a brick; keep bricks apart");
}

bool census_check_above(const char *path, GError **error)
{
    g_autofree char *above = realpath(path, NULL);
    while (above && !g_str_equal(above, "/")) {
        g_autofree char *below = above;
        above = g_path_get_dirname(below);
        g_auto(Descriptor) directory = open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (directory >= 0 && is_brick(directory))
            return fail(error, EEXIST, "it lies inside the brick %s; keep bricks apart", above);
    }
    return true;
}

bool census_check_below(Descriptor root, GError **error)
{
    g_autoptr(Listing) listing = listing_open(root);
    for (const char *name; listing && (name = listing_next(listing));) {
        g_auto(Descriptor) directory = open_directory(root, name);
        if (directory < 0)
            continue;
        bool is_plain = check_no_brick(directory, error);
        if (!is_plain || !census_check_below(directory, error)) {
            g_prefix_error(error, "%s%s", name, is_plain ? "/" : ": ");
            return false;
        }
    }
    return true;
}

static dev_t device_of(const struct statx *status)
{
    return makedev(status->stx_dev_major, status->stx_dev_minor);
}

// False if the file is not among the linked.
static bool count_name(Taker *taker, uint64_t inode)
{
    Linked *linked = g_hash_table_lookup(taker->linked, &inode);
    if (!linked)
        return false;
    if (--linked->unseen_names == 0)
        g_hash_table_remove(taker->linked, &inode);
    return true;
}

static bool check_links(Taker *taker, const struct statx *status, GError **error)
{
    if (S_ISDIR(status->stx_mode) || status->stx_nlink <= 1)
        return true;
    Linked linked = {status->stx_ino, status->stx_nlink - 1};
    if (taker->has_counted)
        return !g_hash_table_contains(taker->linked, &linked) ||
               fail(error, EMLINK,
                    "it has a hard link outside the directory, which would change with it; remove "
                    "that link, or put a copy in this one's place");
    if (!count_name(taker, linked.inode))
        g_hash_table_add(taker->linked, g_memdup2(&linked, sizeof linked));
    return true;
}

static bool check_file(const Taker *taker, const struct statx *status, GError **error)
{
    if (status->stx_mnt_id != taker->mount_id)
        return fail(error, EXDEV, "another filesystem is mounted there; unmount it");
    // Its inode numbers are its own, and no link can be made out of it.
    if (S_ISDIR(status->stx_mode) && device_of(status) != taker->device)
        return fail(error, EXDEV,
                    "it is a subvolume; move it out, or put a plain copy in its place");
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
    if (length > 0 && listing && !check_no_brick(directory, error))
        return false;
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
    if (taker->path->len == 0) {
        taker->mount_id = status.stx_mnt_id;
        taker->device = device_of(&status);
    }
    if (!check_file(taker, &status, error) || !check_links(taker, &status, error) ||
        !for_each_xattr(parent, name, check_xattr, census, error))
        return false;
    if (S_ISREG(status.stx_mode)) {
        ++*(status.stx_size > 0 ? &census->files_with_data : &census->empty_files);
        census->bytes += MIN(status.stx_blocks * SECTOR_BYTES, status.stx_size);
    }
    return !S_ISDIR(status.stx_mode) || visit_entries(taker, parent, name, error);
}

static void count_names_below(Taker *taker, Descriptor parent, const char *name)
{
    struct stat status;
    if (g_hash_table_size(taker->linked) == 0 ||
        fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    if (!S_ISDIR(status.st_mode)) {
        count_name(taker, status.st_ino);
        return;
    }
    g_auto(Descriptor) directory =
        status.st_dev == taker->device ? open_directory(parent, name) : -1;
    g_autoptr(Listing) listing = directory < 0 ? NULL : listing_open(directory);
    for (const char *entry; listing && (entry = listing_next(listing));)
        count_names_below(taker, directory, entry);
}

// GlusterFS's folder and an earlier try's objects have links too. No paths are kept, so it takes a
// second walk to name a file.
static bool check_no_links_outside(Taker *taker, Descriptor root, GError **error)
{
    g_autoptr(Listing) listing = listing_open(root);
    for (const char *name; listing && (name = listing_next(listing));)
        if (census_leaves_out(taker->census, name))
            count_names_below(taker, root, name);
    Census scratch = *taker->census;
    Taker second = *taker;
    second.census = &scratch;
    second.has_counted = true;
    return g_hash_table_size(taker->linked) == 0 || visit(&second, root, ".", error);
}

bool census_take(Descriptor root, Census *census, GError **error)
{
    *census = (Census){.is_gluster = gluster_is_brick(root)};
    if (census->is_gluster && !gluster_check_root(root, error))
        return false;
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GHashTable) linked = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    Taker taker = {census, .privileged = look_is_privileged(), .path = path, .linked = linked};
    if (!visit(&taker, root, ".", error) || !check_no_links_outside(&taker, root, error)) {
        if (path->len > 0)
            g_prefix_error(error, "%s: ", path->str + 1);
        return false;
    }
    return !census->is_gluster || census->files_with_data > 0 || census->empty_files == 0 ||
           fail(error, ENOTSUP,
                "all its files are empty, as on a GlusterFS arbiter; import a brick that has data");
}
