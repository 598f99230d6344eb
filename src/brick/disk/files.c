#include "brick/disk/files.h"

#include "brick/disk/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <xxhash.h>

#define DRAFT_NAME "draft"
// For filesystems that report no size.
#define ASSUMED_DISK_BYTES (64 * GIB)

void descriptor_close(Descriptor descriptor)
{
    int cause = errno;
    if (descriptor >= 0)
        close(descriptor);
    errno = cause;
}

Descriptor open_brick(const char *brick_path)
{
    return open(brick_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

Descriptor open_private_directory(const char *brick_path)
{
    g_auto(Descriptor) root = open_brick(brick_path);
    return root < 0 ? -1 : open_directory(root, PRIVATE_NAME);
}

static Descriptor open_quietly(Descriptor parent, const char *name, int flags, mode_t mode)
{
    flags |= O_NOFOLLOW | O_CLOEXEC;
    long file = TEMP_FAILURE_RETRY(openat(parent, name, flags | O_NOATIME, mode));
    if (file < 0 && errno == EPERM)
        file = TEMP_FAILURE_RETRY(openat(parent, name, flags, mode));
    return (Descriptor)file;
}

// O_NONBLOCK, so that a fifo in a file's place cannot hang the brick. But a file server that has a
// lease on the file is worth waiting for: the kernel takes it away in time.
Descriptor open_file(Descriptor parent, const char *name, int flags, mode_t mode)
{
    Descriptor file = open_quietly(parent, name, flags | O_NONBLOCK, mode);
    return file < 0 && errno == EWOULDBLOCK ? open_quietly(parent, name, flags, mode) : file;
}

Descriptor open_directory(Descriptor parent, const char *name)
{
    return open_file(parent, name, O_RDONLY | O_DIRECTORY, 0);
}

Descriptor open_or_make_directory(Descriptor parent, const char *name)
{
    Descriptor directory = open_directory(parent, name);
    if (directory < 0 && errno == ENOENT && mkdirat(parent, name, 0700) == 0 && fsync(parent) == 0)
        directory = open_directory(parent, name);
    return directory;
}

bool has_name(Descriptor parent, const char *name)
{
    return fstatat(parent, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;
}

ssize_t read_at(Descriptor file, void *bytes, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = pread(file, (uint8_t *)bytes + done, size - done, (off_t)(offset + done));
        if (count == 0)
            break;
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)done;
}

bool write_at(Descriptor file, Bytes bytes, uint64_t offset)
{
    return write_parts_at(file, &(struct iovec){(void *)bytes.data, bytes.size}, 1, offset);
}

bool write_parts_at(Descriptor file, struct iovec *parts, int count, uint64_t offset)
{
    while (count > 0) {
        ssize_t written = pwritev(file, parts, count, (off_t)offset);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return false;
        offset += (uint64_t)written;
        for (; count > 0 && (size_t)written >= parts->iov_len; parts++, count--)
            written -= (ssize_t)parts->iov_len;
        if (count > 0) {
            parts->iov_base = (uint8_t *)parts->iov_base + written;
            parts->iov_len -= (size_t)written;
        }
    }
    return true;
}

void start_write_back(Descriptor file, Range range)
{
    range =
        range_between(round_up(range.offset, PAGE_BYTES), round_down(range_end(range), PAGE_BYTES));
    if (range.length > 0)
        sync_file_range(file, (off_t)range.offset, (off_t)range.length, SYNC_FILE_RANGE_WRITE);
}

bool sync_and_forget(Descriptor file)
{
    if (fdatasync(file) != 0)
        return false;
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    return true;
}

bool truncate_to(Descriptor file, uint64_t length)
{
    return TEMP_FAILURE_RETRY(ftruncate(file, (off_t)length)) == 0;
}

static bool change_space(Descriptor file, int mode, Range range)
{
    return TEMP_FAILURE_RETRY(fallocate(file, mode | FALLOC_FL_KEEP_SIZE, (off_t)range.offset,
                                        (off_t)range.length)) == 0;
}

bool reserve_range(Descriptor file, Range range)
{
    return change_space(file, 0, range) || errno == EOPNOTSUPP || errno == ENOSYS;
}

// Only where there is data, so that holes stay.
static bool write_zeros(Descriptor file, Range range)
{
    static const uint8_t zeros[PAGE_BYTES];
    uint8_t found[sizeof zeros];
    while (range.length > 0) {
        off_t data = lseek(file, (off_t)range.offset, SEEK_DATA);
        if (data < 0)
            return errno == ENXIO;
        range = range_between((uint64_t)data, range_end(range));
        ssize_t size = read_at(file, found, MIN(range.length, sizeof found), range.offset);
        if (size <= 0)
            return size == 0;
        if (memcmp(found, zeros, (size_t)size) != 0 &&
            !write_at(file, (Bytes){zeros, (size_t)size}, range.offset))
            return false;
        range = range_between(range.offset + (size_t)size, range_end(range));
    }
    return true;
}

bool clear_range(Descriptor file, Range range)
{
    if (range.length == 0 || change_space(file, FALLOC_FL_PUNCH_HOLE, range))
        return true;
    // EFBIG: the range reaches past the largest file that this filesystem has.
    return (errno == EOPNOTSUPP || errno == ENOSYS || errno == EFBIG) && write_zeros(file, range);
}

// Always a new file: one that was left may be linked into a backup.
Descriptor open_draft(Descriptor parent)
{
    return remove_tree(parent, DRAFT_NAME)
               ? open_file(parent, DRAFT_NAME, O_WRONLY | O_CREAT | O_EXCL, 0600)
               : -1;
}

bool publish_draft(Descriptor parent, Descriptor draft, const char *name)
{
    return fsync(draft) == 0 && renameat(parent, DRAFT_NAME, parent, name) == 0 &&
           fsync(parent) == 0;
}

static bool copy_around_holes(Descriptor from, Descriptor to)
{
    for (off_t at = 0; (at = lseek(from, at, SEEK_DATA)) >= 0;) {
        off_t hole = lseek(from, at, SEEK_HOLE);
        if (hole < 0 || lseek(to, at, SEEK_SET) < 0 ||
            sendfile(to, from, &at, (size_t)MIN(hole - at, (off_t)GIB)) <= 0)
            return false;
    }
    return errno == ENXIO;
}

bool replace_with_copy(Descriptor parent, const char *name)
{
    struct stat status;
    g_auto(Descriptor) original = open_file(parent, name, O_RDONLY, 0);
    g_auto(Descriptor) copy = original < 0 ? -1 : open_draft(parent);
    if (copy < 0)
        return false;
    if (fstat(original, &status) == 0 && copy_around_holes(original, copy) &&
        truncate_to(copy, (uint64_t)status.st_size) && publish_draft(parent, copy, name))
        return true;
    int cause = errno;
    unlinkat(parent, DRAFT_NAME, 0);
    errno = cause;
    return false;
}

bool publish_file(Descriptor parent, const char *name, Bytes contents)
{
    g_auto(Descriptor) draft = open_draft(parent);
    return draft >= 0 && write_at(draft, contents, 0) && publish_draft(parent, draft, name);
}

Listing *listing_open(Descriptor directory)
{
    Descriptor own = open_directory(directory, ".");
    Listing *listing = own < 0 ? NULL : fdopendir(own);
    if (!listing)
        descriptor_close(own);
    return listing;
}

const char *listing_next(Listing *listing)
{
    const struct dirent *entry;
    do {
        errno = 0;
        entry = readdir(listing);
    } while (entry && (g_str_equal(entry->d_name, ".") || g_str_equal(entry->d_name, "..")));
    return entry ? entry->d_name : NULL;
}

void listing_close(Listing *listing)
{
    int cause = errno;
    closedir(listing);
    errno = cause;
}

// Fails with ENOTEMPTY for a directory that holds something, and with EBUSY for a mount point.
static bool remove_leaf(Descriptor parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    return errno == EISDIR && unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

// Stops at the first directory that holds something, and adds its name to `path`.
static bool remove_leaves(Descriptor directory, GPtrArray *path)
{
    g_autoptr(Listing) listing = listing_open(directory);
    if (!listing)
        return false;
    for (const char *name; (name = listing_next(listing));) {
        if (remove_leaf(directory, name))
            continue;
        if (errno != ENOTEMPTY)
            return false;
        g_ptr_array_add(path, g_strdup(name));
        return true;
    }
    return errno == 0;
}

static bool step_to(Descriptor *directory, const char *name)
{
    g_auto(Descriptor) left = *directory;
    *directory = open_directory(left, name);
    return *directory >= 0;
}

// Walks down and up with one descriptor, since a tree may be deeper than the limit on them.
bool remove_tree(Descriptor parent, const char *name)
{
    if (remove_leaf(parent, name))
        return true;
    if (errno != ENOTEMPTY)
        return false;
    g_auto(Descriptor) current = open_directory(parent, name);
    g_autoptr(GPtrArray) path = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(path, g_strdup(name));
    while (path->len > 0) {
        unsigned depth = path->len;
        if (current < 0 || !remove_leaves(current, path))
            return false;
        const char *last = path->pdata[path->len - 1];
        if (path->len > depth) {
            if (!step_to(&current, last))
                return false;
        } else {
            if (!step_to(&current, "..") || unlinkat(current, last, AT_REMOVEDIR) != 0)
                return false;
            g_ptr_array_remove_index(path, depth - 1);
        }
    }
    return true;
}

uint64_t disk_bytes(Descriptor file)
{
    struct statvfs disk;
    if (fstatvfs(file, &disk) != 0 || disk.f_blocks == 0)
        return ASSUMED_DISK_BYTES;
    return (uint64_t)disk.f_blocks * disk.f_frsize;
}

uint64_t filesystem_id(dev_t device)
{
    g_autofree char *boot_id = NULL;
    size_t size = 0;
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, &size, NULL);
    return XXH3_64bits_withSeed(boot_id, size, device);
}
