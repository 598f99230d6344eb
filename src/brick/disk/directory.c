// The identity file is written last and removed first, so a directory that has one has been a whole
// brick. If it has lost other parts since, it heals. A flock on the root guards formatting, and the
// moment in which the lock changes hands.
//
// A pledge is an identity that waits beside finished parts, and a rename redeems it. Mounts that
// race each leave their own. So a pledge proves that this very directory was chosen to be that
// brick, and has never been it.
#include "brick/disk/directory.h"

#include "base/log.h"
#include "brick/disk/identity_file.h"
#include "brick/disk/index_file.h"
#include "brick/disk/layout.h"
#include "brick/disk/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// SQLite opens no path longer than 512 bytes, and the index's names go after this.
#define MAX_BRICK_PATH_BYTES 480
#define MAX_NOTE_BYTES (8 * KIB)
// In the private directory. It has a folder for each volume, with an identity file in it.
#define PLEDGES_NAME "pledges"

bool directory_explain_unopened(int cause, GError **why)
{
    switch (cause) {
    case ENOENT:
        return fail(why, cause, "does not exist; create the directory, or mount its disk");
    case ENOTDIR:
        return fail(why, cause, "is not a directory; name an empty directory or a brick");
    case EACCES:
        return fail(why, cause, "is not accessible to this user; run as its owner, or chown it");
    default:
        return fail(why, cause, "cannot be read (%s); check the path and its disk",
                    g_strerror(cause));
    }
}

static bool check_writable(Descriptor directory, GError **why)
{
    struct statx status;
    if (statx(directory, "", AT_EMPTY_PATH, 0, &status) == 0 &&
        (status.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)))
        return fail(why, EPERM,
                    "is not writable: it is immutable or append-only; clear that with chattr -ia");
    if (faccessat(directory, ".", R_OK | W_OK | X_OK, AT_EACCESS) == 0)
        return true;
    if (errno == EROFS)
        return fail(why, EROFS,
                    "is not writable: its filesystem is read-only; remount that read-write");
    return fail(why, errno, "is not writable by this user; run as its owner, or chown or chmod it");
}

static bool check_path_length(const char *path, GError **why)
{
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        return directory_explain_unopened(errno, why);
    return strlen(resolved) <= MAX_BRICK_PATH_BYTES ||
           fail(why, ENAMETOOLONG, "has a path longer than %d bytes; move it to a shorter one",
                MAX_BRICK_PATH_BYTES);
}

static bool is_empty_or_absent(Descriptor parent, const char *name)
{
    g_auto(Descriptor) directory = open_directory(parent, name);
    if (directory < 0)
        return errno == ENOENT;
    g_autoptr(Listing) listing = listing_open(directory);
    return listing && !listing_next(listing) && errno == 0;
}

static bool was_never_used(Descriptor private_directory)
{
    g_auto(Descriptor) journal = open_directory(private_directory, JOURNAL_NAME);
    bool blank = journal < 0 ? errno == ENOENT : segments_are_blank(journal);
    return blank && is_empty_or_absent(private_directory, OBJECTS_NAME);
}

static bool check_empty(Descriptor root, GError **why)
{
    g_autoptr(Listing) listing = listing_open(root);
    if (!listing)
        return directory_explain_unopened(errno, why);
    for (const char *name; (name = listing_next(listing));) {
        if (g_str_equal(name, PRIVATE_NAME) || g_str_equal(name, LOST_FOUND_NAME))
            continue;
        g_autofree char *shown = printable_text(name);
        return fail(why, ENOTEMPTY,
                    "holds other files (such as \"%s\") and is not a brick; use an empty "
                    "directory, or see `mwfsctl import` and `mwfsctl seed`",
                    shown);
    }
    return errno == 0 || directory_explain_unopened(errno, why);
}

// Only the owner can make it mode 0700.
static bool check_owned(Descriptor root, GError **why)
{
    struct stat status;
    if (fstat(root, &status) != 0)
        return directory_explain_unopened(errno, why);
    return geteuid() == 0 || geteuid() == status.st_uid ||
           fail(why, EPERM, "belongs to another user; run as its owner, or chown it");
}

static Finding examine_private(Descriptor private_directory, Identity *identity, GError **why)
{
    if (!check_writable(private_directory, why))
        return FOUND_UNUSABLE;
    if (has_name(private_directory, RECOVERING_NAME)) {
        fail(why, EUCLEAN, "has not been recovered to the end; run `mwfsctl recover` on it again");
        return FOUND_UNUSABLE;
    }
    if (has_name(private_directory, IMPORTING_NAME)) {
        fail(why, EUCLEAN, HALF_IMPORTED);
        return FOUND_UNUSABLE;
    }
    g_autoptr(GError) unread = NULL;
    if (identity_file_read(private_directory, identity, &unread))
        return FOUND_BRICK;
    if (unread->code != ENOENT)
        g_propagate_error(why, g_steal_pointer(&unread));
    else if (was_never_used(private_directory))
        return FOUND_EMPTY;
    else
        fail(why, EUCLEAN,
             "holds data but has lost its " PRIVATE_NAME "/" IDENTITY_NAME
             "; " CURE_FOR_LOST_IDENTITY);
    return FOUND_UNUSABLE;
}

static Finding examine(const char *path, Descriptor root, Identity *identity, GError **why)
{
    if (!check_writable(root, why) || !check_path_length(path, why))
        return FOUND_UNUSABLE;
    g_auto(Descriptor) private_directory = open_directory(root, PRIVATE_NAME);
    if (private_directory >= 0) {
        Finding finding = examine_private(private_directory, identity, why);
        if (finding != FOUND_EMPTY)
            return finding;
    } else if (errno == ENOTDIR || errno == ELOOP) {
        fail(why, ENOTEMPTY,
             "holds other files (its " PRIVATE_NAME " is no directory); use an empty directory");
        return FOUND_UNUSABLE;
    } else if (errno != ENOENT) {
        directory_explain_unopened(errno, why);
        return FOUND_UNUSABLE;
    }
    return check_empty(root, why) && check_owned(root, why) ? FOUND_EMPTY : FOUND_UNUSABLE;
}

Probe directory_probe(const char *path, GError **why)
{
    Probe probe = {.finding = FOUND_UNUSABLE};
    struct stat status;
    if (stat(path, &status) == 0) {
        probe.device = filesystem_id(status.st_dev);
        probe.inode = status.st_ino;
    }
    g_auto(Descriptor) root = open_brick(path);
    if (root < 0)
        directory_explain_unopened(errno, why);
    else
        probe.finding = examine(path, root, &probe.identity, why);
    return probe;
}

// Opens the root and waits for its flock, which lasts until the descriptor is closed.
static Descriptor guard_root(const char *path)
{
    Descriptor root = open_brick(path);
    if (root >= 0 && TEMP_FAILURE_RETRY(flock(root, LOCK_EX)) != 0) {
        descriptor_close(root);
        return -1;
    }
    return root;
}

static Descriptor make_directory(Descriptor parent, const char *name)
{
    return mkdirat(parent, name, 0700) == 0 ? open_directory(parent, name) : -1;
}

static bool make_directories(Descriptor root, Descriptor private_directory)
{
    if (has_name(root, LOST_FOUND_NAME) && mkdirat(private_directory, DISPLACED_NAME, 0700) != 0)
        return false;
    g_auto(Descriptor) journal = make_directory(private_directory, JOURNAL_NAME);
    g_autoptr(Segment) first =
        journal < 0 ? NULL : segment_publish(journal, NULL, (Position){0}, &(Ledger){0});
    return first && mkdirat(private_directory, OBJECTS_NAME, 0700) == 0;
}

// A seed stays, and the private directory with it.
static bool remove_private_directory(Descriptor root)
{
    g_auto(Descriptor) private_directory = open_directory(root, PRIVATE_NAME);
    if (private_directory < 0 || !has_name(private_directory, SEED_NAME))
        return remove_tree(root, PRIVATE_NAME);
    g_autoptr(Listing) listing = listing_open(private_directory);
    for (const char *name; listing && (name = listing_next(listing));)
        if (!g_str_equal(name, SEED_NAME) && !remove_tree(private_directory, name))
            return false;
    return listing && errno == 0;
}

// All but the identity.
static bool make_parts(const char *path, Descriptor root, GError **error)
{
    if (!remove_private_directory(root) || fchmod(root, 0700) != 0)
        return fail_errno(error, "cannot prepare the directory");
    g_auto(Descriptor) private_directory = open_or_make_directory(root, PRIVATE_NAME);
    if (private_directory < 0 || !make_directories(root, private_directory))
        return fail_errno(error, "cannot make " PRIVATE_NAME);
    if (!index_create(path, error))
        return false;
    return (fsync(private_directory) == 0 && fsync(root) == 0) ||
           fail_errno(error, "cannot sync " PRIVATE_NAME);
}

static void remove_parts(Descriptor root)
{
    g_auto(Descriptor) private_directory = open_directory(root, PRIVATE_NAME);
    if (private_directory < 0 || !was_never_used(private_directory))
        return;
    if (unlinkat(private_directory, IDENTITY_NAME, 0) == 0 ? fsync(private_directory) == 0
                                                           : errno == ENOENT)
        remove_private_directory(root);
}

// As guard_root, if the directory is empty.
static Descriptor guard_empty_root(const char *path, struct stat *status, GError **error)
{
    g_auto(Descriptor) root = guard_root(path);
    if (root < 0 || fstat(root, status) != 0) {
        directory_explain_unopened(errno, error);
        return -1;
    }
    Finding finding = examine(path, root, &(Identity){0}, error);
    if (finding == FOUND_BRICK)
        fail(error, EEXIST, "is a brick already");
    return finding == FOUND_EMPTY ? g_steal_fd(&root) : -1;
}

bool directory_format(const char *path, const Identity *identity, GError **error)
{
    struct stat before;
    g_auto(Descriptor) root = guard_empty_root(path, &before, error);
    if (root < 0)
        return false;
    if (make_parts(path, root, error) && directory_rewrite_identity(path, identity, error))
        return true;
    remove_parts(root);
    fchmod(root, before.st_mode & ALLPERMS);
    return false;
}

static bool has_pledges(Descriptor root)
{
    g_auto(Descriptor) private_directory = open_directory(root, PRIVATE_NAME);
    return private_directory >= 0 && !is_empty_or_absent(private_directory, PLEDGES_NAME);
}

static bool write_pledge(Descriptor root, const Identity *identity, GError **error)
{
    const char *names[] = {PRIVATE_NAME, PLEDGES_NAME, identity->volume.text};
    g_auto(Descriptor) folder = open_directory(root, ".");
    for (size_t i = 0; i < G_N_ELEMENTS(names) && folder >= 0; i++) {
        g_auto(Descriptor) parent = folder;
        folder = open_or_make_directory(parent, names[i]);
    }
    return folder >= 0 ? identity_file_write(folder, identity, error)
                       : fail_errno(error, "cannot make " PRIVATE_NAME "/" PLEDGES_NAME);
}

// The parts go with the last one.
static void remove_pledge(Descriptor root, const Uuid *volume)
{
    g_auto(Descriptor) private_directory = open_directory(root, PRIVATE_NAME);
    g_auto(Descriptor) pledges = open_directory(private_directory, PLEDGES_NAME);
    if (pledges >= 0 && (!remove_tree(pledges, volume->text) || fsync(pledges) != 0))
        return;
    if (!has_pledges(root))
        remove_parts(root);
}

bool directory_pledge(const char *path, const Identity *identity, GError **error)
{
    struct stat before;
    g_auto(Descriptor) root = guard_empty_root(path, &before, error);
    if (root < 0)
        return false;
    if ((has_pledges(root) || make_parts(path, root, error)) && write_pledge(root, identity, error))
        return true;
    remove_pledge(root, &identity->volume);
    fchmod(root, before.st_mode & ALLPERMS);
    return false;
}

bool directory_redeem_pledge(const char *path, const Uuid *volume, GError **error)
{
    g_auto(Descriptor) root = guard_empty_root(path, &(struct stat){0}, error);
    if (root < 0)
        return false;
    g_auto(Descriptor) private_directory = open_directory(root, PRIVATE_NAME);
    if (private_directory < 0)
        return errno == ENOENT || fail_errno(error, "cannot open " PRIVATE_NAME);
    g_autofree char *pledge = g_build_filename(PLEDGES_NAME, volume->text, IDENTITY_NAME, NULL);
    if (renameat(private_directory, pledge, private_directory, IDENTITY_NAME) != 0)
        return errno == ENOENT || fail_errno(error, "cannot move " PRIVATE_NAME "/%s", pledge);
    return (fsync(private_directory) == 0 && remove_tree(private_directory, PLEDGES_NAME) &&
            fsync(private_directory) == 0) ||
           fail_errno(error, "cannot sync " PRIVATE_NAME);
}

void directory_withdraw_pledge(const char *path, const Uuid *volume)
{
    g_auto(Descriptor) root = guard_empty_root(path, &(struct stat){0}, NULL);
    if (root >= 0)
        remove_pledge(root, volume);
}

bool directory_rewrite_identity(const char *path, const Identity *identity, GError **error)
{
    g_auto(Descriptor) private_directory = open_private_directory(path);
    if (private_directory < 0)
        return fail_errno(error, "cannot open " PRIVATE_NAME);
    return identity_file_write(private_directory, identity, error);
}

static char *read_note(Descriptor lock)
{
    char note[MAX_NOTE_BYTES];
    ssize_t size = read_at(lock, note, sizeof note, 0);
    return g_strndup(note, (size_t)MAX(size, 0));
}

static bool take_lock(Descriptor lock, const char *note, char **holder_note, GError **error)
{
    if (flock(lock, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return fail_errno(error, "cannot be locked");
        if (holder_note)
            *holder_note = read_note(lock);
        return fail(error, EBUSY, "is in use");
    }
    // The note is a courtesy, and a brick on a full disk must still open.
    Bytes text = {(const uint8_t *)note, strlen(note)};
    size_t size = write_at(lock, text, 0) ? text.size : 0;
    return ftruncate(lock, (off_t)size) == 0 || fail_errno(error, "cannot be locked");
}

int directory_lock(const char *path, const char *note, char **holder_note, GError **error)
{
    g_auto(Descriptor) root = guard_root(path);
    g_auto(Descriptor) private_directory = root < 0 ? -1 : open_directory(root, PRIVATE_NAME);
    g_auto(Descriptor) lock = private_directory < 0
                                  ? -1
                                  : open_file(private_directory, LOCK_NAME, O_RDWR | O_CREAT, 0600);
    if (lock < 0) {
        fail_errno(error, "cannot be locked");
        return -1;
    }
    return take_lock(lock, note, holder_note, error) ? g_steal_fd(&lock) : -1;
}

int directory_share_lock(int private_directory, char **holder_note)
{
    g_auto(Descriptor) lock = open_file(private_directory, LOCK_NAME, O_RDONLY, 0);
    if (lock < 0 || flock(lock, LOCK_SH | LOCK_NB) == 0)
        return g_steal_fd(&lock);
    if (errno == EWOULDBLOCK)
        *holder_note = read_note(lock);
    return -1;
}
