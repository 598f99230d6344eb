#include "ctl/mount_table.h"

#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <libmount.h>
#include <string.h>
#include <unistd.h>

#define MOUNT_TYPE "fuse.mwfs"

typedef struct libmnt_table MountTable;
typedef struct libmnt_fs Mount;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MountTable, mnt_unref_table)

void mount_entry_free(MountEntry *entry)
{
    if (!entry)
        return;
    g_free(entry->source);
    g_free(entry->mount_point);
    g_free(entry);
}

static MountTable *read_table(pid_t pid)
{
    g_autofree char *path =
        pid ? g_strdup_printf("/proc/%d/mountinfo", pid) : g_strdup("/proc/self/mountinfo");
    return mnt_new_table_from_file(path);
}

// The mounts belong to the table, which may be NULL.
static GPtrArray *mounts_of(MountTable *table)
{
    GPtrArray *mounts = g_ptr_array_new();
    struct libmnt_iter *iterator = mnt_new_iter(MNT_ITER_FORWARD);
    Mount *mount = NULL;
    while (table && mnt_table_next_fs(table, iterator, &mount) == 0)
        g_ptr_array_add(mounts, mount);
    mnt_free_iter(iterator);
    return mounts;
}

static bool is_mwfs(Mount *mount)
{
    return g_strcmp0(mnt_fs_get_fstype(mount), MOUNT_TYPE) == 0;
}

static MountEntry *entry_of(Mount *mount)
{
    const char *source = mnt_fs_get_source(mount);
    char *owner = NULL;
    mnt_fs_get_option(mount, "user_id", &owner, NULL);
    MountEntry *entry = g_new0(MountEntry, 1);
    *entry = (MountEntry){
        .source = g_strdup(source ? source : ""),
        .mount_point = g_strdup(mnt_fs_get_target(mount)),
        .device = mnt_fs_get_devno(mount),
        .owner = owner ? (uid_t)g_ascii_strtoull(owner, NULL, 10) : 0,
    };
    mnt_optstr_get_flags(mnt_fs_get_options(mount), &entry->flags,
                         mnt_get_builtin_optmap(MNT_LINUX_MAP));
    return entry;
}

static void free_entry(void *entry)
{
    mount_entry_free(entry);
}

GPtrArray *mount_table_list(pid_t pid)
{
    g_autoptr(MountTable) table = read_table(pid);
    g_autoptr(GPtrArray) mounts = mounts_of(table);
    GPtrArray *entries = g_ptr_array_new_with_free_func(free_entry);
    for (unsigned i = 0; i < mounts->len; i++) {
        if (is_mwfs(mounts->pdata[i]))
            g_ptr_array_add(entries, entry_of(mounts->pdata[i]));
    }
    return entries;
}

// The mount on `parent` that a walk to `path` meets first. With no parent, the outermost of all.
static Mount *next_crossed(GPtrArray *mounts, Mount *parent, const char *path)
{
    Mount *first = NULL;
    for (unsigned i = 0; i < mounts->len; i++) {
        Mount *mount = mounts->pdata[i];
        const char *target = mnt_fs_get_target(mount);
        if (parent && (mount == parent || mnt_fs_get_parent_id(mount) != mnt_fs_get_id(parent)))
            continue;
        if (path_is_within(path, target) &&
            (!first || strlen(target) < strlen(mnt_fs_get_target(first))))
            first = mount;
    }
    return first;
}

MountEntry *mount_table_find(pid_t pid, const char *mount_point)
{
    // The order of the lines does not say what covers what, so this walks down as the kernel does.
    g_autoptr(MountTable) table = read_table(pid);
    g_autoptr(GPtrArray) mounts = mounts_of(table);
    Mount *top = NULL;
    for (unsigned steps = 0; steps < mounts->len; steps++) {
        Mount *next = next_crossed(mounts, top, mount_point);
        if (!next)
            break;
        top = next;
    }
    bool found = top && is_mwfs(top) && g_str_equal(mnt_fs_get_target(top), mount_point);
    return found ? entry_of(top) : NULL;
}

// With no "." at its end, since looking that up asks the mount for permission.
static char *absolute_without_dot(const char *path)
{
    g_autofree char *current = *path == '/' || !*path ? NULL : getcwd(NULL, 0);
    char *absolute = current ? g_strconcat(current, "/", path, NULL) : g_strdup(path);
    size_t length = strlen(absolute);
    while (length > 1 && (g_str_has_suffix(absolute, "/") || g_str_has_suffix(absolute, "/.")))
        absolute[--length] = '\0';
    return absolute;
}

char *canonical_mount_point(const char *path, GError **error)
{
    // Unlike realpath, an O_PATH open sends the filesystem at the path's end no request.
    g_autofree char *absolute = absolute_without_dot(path);
    int fd = open(absolute, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        if (errno == ENOENT)
            fail(error, ENOENT,
                 "mount point %s does not exist; check the path, or make it with mkdir", path);
        else if (errno == ENOTDIR)
            fail(error, ENOTDIR, "mount point %s is not a directory; name one that is", path);
        else
            fail_errno(error, "cannot reach mount point %s", path);
        return NULL;
    }
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    char *canonical = g_file_read_link(link, NULL);
    close(fd);
    if (!canonical)
        fail(error, EIO, "cannot resolve mount point %s; check that /proc is mounted", path);
    return canonical;
}
