// A brick's directory, taken and opened. Each call here waits for the disk, so a mount makes none
// of them on its loop.
#pragma once

#include "brick/disk/journal.h"
#include "brick/disk/store.h"
#include "wire/greeting.h"

typedef struct BrickDisk {
    char *path;
    int lock;
    Journal *journal;
    Store *store;
    DiskImage image;
} BrickDisk;

// Fills in all but `advertised`, and changes nothing.
void brick_disk_examine(const char *path, Presence *presence);
// The problem is worded to follow "brick ADDRESS ".
void presence_mark_unusable(Presence *presence, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Takes `lock`, also on failure.
BrickDisk *brick_disk_open(const char *path, int lock, GError **error);
void brick_disk_close(BrickDisk *disk);

// `book` is an encoded AddressBook.
bool brick_disk_write_addresses(const BrickDisk *disk, GBytes *book, GError **error);
