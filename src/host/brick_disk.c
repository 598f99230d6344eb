#include "host/brick_disk.h"

#include "base/log.h"
#include "base/process.h"
#include "brick/disk/directory.h"
#include "brick/disk/files.h"
#include "brick/disk/layout.h"

#include <fcntl.h>

// A missing or damaged file is an empty book: the next mount writes it again.
static void read_addresses(const char *path, AddressBook *book)
{
    g_auto(Descriptor) parent = open_private_directory(path);
    g_auto(Descriptor) file = parent < 0 ? -1 : open_file(parent, ADDRESSES_NAME, O_RDONLY, 0);
    uint8_t bytes[2 * sizeof *book];
    ssize_t size = file < 0 ? -1 : read_at(file, bytes, sizeof bytes, 0);
    g_autoptr(GBytes) encoded = g_bytes_new_static(bytes, (size_t)MAX(size, 0));
    if (!address_book_decode(encoded, book))
        *book = (AddressBook){0};
}

bool brick_disk_write_addresses(const BrickDisk *disk, GBytes *book, GError **error)
{
    g_auto(Descriptor) parent = open_private_directory(disk->path);
    return (parent >= 0 && publish_file(parent, ADDRESSES_NAME, bytes_of(book))) ||
           fail_errno(error, "cannot write " PRIVATE_NAME "/" ADDRESSES_NAME);
}

void presence_mark_unusable(Presence *presence, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(presence->problem, sizeof presence->problem, format, arguments);
    va_end(arguments);
    presence->probe.finding = FOUND_UNUSABLE;
}

void brick_disk_examine(const char *path, Presence *presence)
{
    g_autoptr(GError) why = NULL;
    presence->probe = directory_probe(path, &why);
    presence->problem[0] = '\0';
    presence->book = (AddressBook){0};
    if (why)
        presence_mark_unusable(presence, "%s", why->message);
    else if (presence->probe.finding == FOUND_BRICK)
        read_addresses(path, &presence->book);
}

BrickDisk *brick_disk_open(const char *path, int lock, GError **error)
{
    if (!kernel_is_at_least("5.8"))
        log_warning(
            "brick %s: before Linux 5.8, syncfs may hide a write that fails; use a newer kernel",
            path);
    BrickDisk *disk = g_new(BrickDisk, 1);
    *disk = (BrickDisk){.path = g_strdup(path),
                        .lock = lock,
                        .image.blocks = g_array_new(FALSE, FALSE, sizeof(JournalBlock))};
    disk->journal = journal_open(path, &disk->image, error);
    disk->store =
        disk->journal ? store_open(path, journal_claims(disk->journal), &disk->image, error) : NULL;
    if (disk->store)
        journal_check_against_store(disk->journal, &disk->image);
    else
        g_clear_pointer(&disk, brick_disk_close);
    return disk;
}

void brick_disk_close(BrickDisk *disk)
{
    g_clear_pointer(&disk->store, store_close);
    g_clear_pointer(&disk->journal, journal_close);
    descriptor_close(disk->lock);
    g_clear_pointer(&disk->image.blocks, g_array_unref);
    g_free(disk->path);
    g_free(disk);
}
