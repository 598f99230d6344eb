// Only the database's own file is checked. Its log has SQLite's checksums, and is moved into the
// database at every commit.
#include "brick/disk/checked_vfs.h"

#include <glib.h>
#include <sqlite3.h>
#include <string.h>
#include <xxhash.h>

#define BODY_BYTES (CHECKED_PAGE_BYTES - CHECKED_PAGE_RESERVE)
// Anything shorter is a look at the header, which is read again as part of its page.
#define SMALLEST_PAGE_BYTES 512

// Lies behind the system's own state of an open file.
typedef struct Methods {
    sqlite3_io_methods checked;
    const sqlite3_io_methods *plain;
} Methods;

static const sqlite3_io_methods *plain_methods(const sqlite3_file *file)
{
    return ((const Methods *)file->pMethods)->plain;
}

// Seeded, so that a page is valid only where it was written.
static uint64_t checksum(const void *page, sqlite3_int64 offset)
{
    return GUINT64_TO_LE(XXH3_64bits_withSeed(page, BODY_BYTES, (uint64_t)offset));
}

static int read_page(sqlite3_file *file, void *page, int size, sqlite3_int64 offset)
{
    int status = plain_methods(file)->xRead(file, page, size, offset);
    if (status == SQLITE_IOERR_SHORT_READ && offset > 0 && size >= SMALLEST_PAGE_BYTES)
        return SQLITE_CORRUPT;
    if (status != SQLITE_OK || size < SMALLEST_PAGE_BYTES)
        return status;
    if (size != CHECKED_PAGE_BYTES)
        return SQLITE_CORRUPT;
    uint64_t sum = checksum(page, offset);
    return memcmp((uint8_t *)page + BODY_BYTES, &sum, sizeof sum) == 0 ? SQLITE_OK : SQLITE_CORRUPT;
}

static int write_page(sqlite3_file *file, const void *page, int size, sqlite3_int64 offset)
{
    if (size != CHECKED_PAGE_BYTES)
        return SQLITE_CORRUPT;
    uint8_t checked[CHECKED_PAGE_BYTES];
    uint64_t sum = checksum(page, offset);
    memcpy(checked, page, BODY_BYTES);
    memcpy(checked + BODY_BYTES, &sum, sizeof sum);
    return plain_methods(file)->xWrite(file, checked, size, offset);
}

// A descriptor that is open only to read cannot take the lock that a log needs.
static int skip_lock(sqlite3_file *file G_GNUC_UNUSED, int level G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

static sqlite3_vfs *system_vfs;

static int open_checked(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *path, sqlite3_file *file,
                        int flags, int *granted_flags)
{
    int status = system_vfs->xOpen(system_vfs, path, file, flags, granted_flags);
    if (status != SQLITE_OK || !(flags & SQLITE_OPEN_MAIN_DB))
        return status;
    Methods *methods = (Methods *)((uint8_t *)file + system_vfs->szOsFile);
    *methods = (Methods){*file->pMethods, file->pMethods};
    methods->checked.iVersion = 1; // later ones map the file, and so go round xRead
    methods->checked.xRead = read_page;
    methods->checked.xWrite = write_page;
    if (flags & SQLITE_OPEN_READONLY)
        methods->checked.xLock = skip_lock;
    file->pMethods = &methods->checked;
    return SQLITE_OK;
}

static void *register_vfs(void *unused G_GNUC_UNUSED)
{
    static sqlite3_vfs vfs;
    system_vfs = sqlite3_vfs_find(NULL);
    vfs = *system_vfs;
    vfs.zName = "mwfs-checked";
    vfs.szOsFile += (int)sizeof(Methods);
    vfs.xOpen = open_checked;
    sqlite3_vfs_register(&vfs, FALSE);
    return (void *)vfs.zName;
}

const char *checked_vfs(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, register_vfs, NULL);
}
