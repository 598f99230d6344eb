// System calls made whole. Each function that fails leaves the cause in errno. A `name` is one
// component, and is never followed if it is a symbolic link.
#pragma once

#include "base/bytes.h"
#include "wire/record.h"

#include <dirent.h>
#include <stdbool.h>
#include <sys/uio.h>

// An open descriptor, or -1.
typedef int Descriptor;
void descriptor_close(Descriptor descriptor); // takes -1, and keeps errno
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(Descriptor, descriptor_close, -1)

// The administrator's path may lead through symbolic links.
Descriptor open_brick(const char *brick_path);
Descriptor open_private_directory(const char *brick_path);
// These leave the access time alone where they may.
Descriptor open_file(Descriptor parent, const char *name, int flags, mode_t mode);
Descriptor open_directory(Descriptor parent, const char *name);
Descriptor open_or_make_directory(Descriptor parent, const char *name); // durably

bool has_name(Descriptor parent, const char *name);

// The number of bytes read, which is short only at the end of the file; or -1.
ssize_t read_at(Descriptor file, void *bytes, size_t size, uint64_t offset);
bool write_at(Descriptor file, Bytes bytes, uint64_t offset);
bool write_parts_at(Descriptor file, struct iovec *parts, int count, uint64_t offset);
// Of the whole pages within `range`. Only a hint: a sync reports what fails.
void start_write_back(Descriptor file, Range range);
// After a failed write-back the cache holds bytes that the disk does not, so this drops it too.
bool sync_and_forget(Descriptor file);
bool truncate_to(Descriptor file, uint64_t length);
// Makes `range` read as zeros, as a hole if the filesystem can. The file keeps its length.
bool clear_range(Descriptor file, Range range);
// Reserves space, if the filesystem can. The file keeps its length.
bool reserve_range(Descriptor file, Range range);
// Makes a file that a crash leaves either whole or absent.
bool publish_file(Descriptor parent, const char *name, Bytes contents);
// The same in two steps. A directory has one draft at a time.
Descriptor open_draft(Descriptor parent);
bool publish_draft(Descriptor parent, Descriptor draft, const char *name);
// Durably, with the same bytes and holes, and no other attribute.
bool replace_with_copy(Descriptor parent, const char *name);

typedef DIR Listing;
Listing *listing_open(Descriptor directory);
// Skips . and .. At the end it gives NULL with errno 0.
const char *listing_next(Listing *listing);
void listing_close(Listing *listing); // keeps errno
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_close)

// Removes `name` and all below it, at any depth, but enters no mount point. It need not exist.
bool remove_tree(Descriptor parent, const char *name);

// The size of the filesystem that holds `file`.
uint64_t disk_bytes(Descriptor file);
// Tells a filesystem from those of other hosts too, where a device number means another.
uint64_t filesystem_id(dev_t device);
