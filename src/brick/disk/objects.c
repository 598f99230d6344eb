#include "brick/disk/objects.h"

#include "brick/disk/descriptor_cache.h"
#include "brick/disk/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Runs of consecutive ids share a shelf, so files that are made together lie together. Each
// stream starts on another shelf.
#define SHELVES 256
#define IDS_PER_RUN 256

struct Objects {
    Descriptor parent; // borrowed, like `claims`
    Claims *claims;
    Descriptor directory;
    DescriptorCache shelves;
    DescriptorCache files;
    // What the umask and the filesystem made of the last mode that a file was created with.
    mode_t created_mode;
    Look created_look;
};

typedef struct Address {
    Descriptor shelf; // borrowed; -1 on failure
    char name[sizeof "0123456789abcdef"];
} Address;

Objects *objects_open(Descriptor private_directory, Claims *claims)
{
    Descriptor directory = open_or_make_directory(private_directory, OBJECTS_NAME);
    if (directory < 0)
        return NULL;
    Objects *objects = g_new0(Objects, 1);
    objects->parent = private_directory;
    objects->claims = claims;
    objects->directory = directory;
    return objects;
}

Claims *objects_claims(const Objects *objects)
{
    return objects->claims;
}

void objects_close(Objects *objects)
{
    if (!objects)
        return;
    objects_forget(objects);
    descriptor_close(objects->directory);
    g_free(objects);
}

// Someone may have removed the directory that the shelves are in.
static bool make_shelf(Objects *objects, const char *name)
{
    if (mkdirat(objects->directory, name, 0700) == 0 || errno == EEXIST)
        return true;
    Descriptor anew = errno == ENOENT ? open_or_make_directory(objects->parent, OBJECTS_NAME) : -1;
    if (anew < 0)
        return false;
    descriptor_close(objects->directory);
    objects->directory = anew;
    return mkdirat(anew, name, 0700) == 0;
}

static Descriptor open_shelf(Objects *objects, unsigned number, bool make)
{
    char name[sizeof "ff"];
    snprintf(name, sizeof name, "%02x", number % SHELVES);
    Descriptor shelf = open_directory(objects->directory, name);
    if (shelf < 0 && errno == ENOENT && make && make_shelf(objects, name))
        shelf = open_directory(objects->directory, name);
    return descriptor_cache_add(&objects->shelves, number, shelf);
}

static unsigned shelf_of(ObjectId id)
{
    return (id / IDS_PER_RUN + (id >> ID_COUNTER_BITS)) % SHELVES;
}

static Address address_of(Objects *objects, ObjectId id, bool make)
{
    unsigned number = shelf_of(id);
    Address address = {.shelf = descriptor_cache_find(&objects->shelves, number)};
    snprintf(address.name, sizeof address.name, "%016" PRIx64, id);
    if (address.shelf < 0)
        address.shelf = open_shelf(objects, number, make);
    return address;
}

static bool learn_created_look(Objects *objects, Descriptor file, mode_t mode)
{
    if (objects->created_look.knows_access && objects->created_mode == mode)
        return true;
    struct stat status;
    if (fstat(file, &status) != 0)
        return false;
    objects->created_mode = mode;
    objects->created_look = (Look){.knows_access = true,
                                   .mode = status.st_mode & ALLPERMS,
                                   .uid = status.st_uid,
                                   .gid = status.st_gid};
    return true;
}

// Only with the claims held, or the journal might open the old file once its program has ended.
static bool open_even_if_run(Objects *objects, ObjectId id, const Address *address, int flags)
{
    Descriptor file = open_file(address->shelf, address->name, O_RDWR | flags, 0);
    if (file < 0 && errno == ETXTBSY && replace_with_copy(address->shelf, address->name))
        file = open_file(address->shelf, address->name, O_RDWR | flags, 0);
    return descriptor_cache_add(&objects->files, id, file) >= 0;
}

bool objects_make_file(Objects *objects, ObjectId id, mode_t mode, Look *shown)
{
    Address address = address_of(objects, id, true);
    if (address.shelf < 0)
        return false;
    Descriptor file = open_file(address.shelf, address.name, O_RDWR | O_CREAT | O_EXCL, mode);
    if (file < 0 && errno == EEXIST) {
        // Emptied, not removed: the plain tree's links would hold on to its space.
        *shown = (Look){0};
        HOLD_CLAIMS(objects->claims);
        int emptying = claims_is_live(objects->claims, id) ? 0 : O_TRUNC;
        return open_even_if_run(objects, id, &address, emptying);
    }
    if (descriptor_cache_add(&objects->files, id, file) < 0 ||
        !learn_created_look(objects, file, mode))
        return false;
    *shown = objects->created_look;
    return true;
}

static bool vacate(const Address *address)
{
    return address->shelf >= 0 && remove_tree(address->shelf, address->name);
}

bool objects_make_symlink(Objects *objects, ObjectId id, Bytes target)
{
    g_autofree char *text = g_strndup((const char *)target.data, target.size);
    Address address = address_of(objects, id, true);
    return vacate(&address) && symlinkat(text, address.shelf, address.name) == 0;
}

bool objects_make_special(Objects *objects, ObjectId id, mode_t type)
{
    g_assert(type == S_IFIFO || type == S_IFSOCK);
    Address address = address_of(objects, id, true);
    return vacate(&address) && mknodat(address.shelf, address.name, type | 0600, 0) == 0;
}

static bool has_early_data(Objects *objects, ObjectId id)
{
    struct stat found;
    return claims_is_live(objects->claims, id) && objects_stat(objects, id, &found) &&
           S_ISREG(found.st_mode);
}

bool objects_remove(Objects *objects, ObjectId id)
{
    descriptor_cache_drop(&objects->files, id);
    Address address = address_of(objects, id, false);
    return vacate(&address) || errno == ENOENT;
}

bool objects_remove_unclaimed(Objects *objects, ObjectId id)
{
    HOLD_CLAIMS(objects->claims);
    return has_early_data(objects, id) || objects_remove(objects, id);
}

Descriptor objects_file(Objects *objects, ObjectId id)
{
    Descriptor file = descriptor_cache_find(&objects->files, id);
    if (file >= 0)
        return file;
    Address address = address_of(objects, id, false);
    if (address.shelf < 0)
        return -1;
    file = open_file(address.shelf, address.name, O_RDWR, 0);
    if (file < 0 && errno == EACCES &&
        fchmodat(address.shelf, address.name, S_IRUSR | S_IWUSR, AT_SYMLINK_NOFOLLOW) == 0)
        file = open_file(address.shelf, address.name, O_RDWR, 0);
    return descriptor_cache_add(&objects->files, id, file);
}

bool objects_replace_with_copy(Objects *objects, ObjectId id)
{
    HOLD_CLAIMS(objects->claims);
    Address address = address_of(objects, id, false);
    return address.shelf >= 0 && open_even_if_run(objects, id, &address, 0);
}

bool objects_set_length(Objects *objects, ObjectId id, Descriptor file, uint64_t length)
{
    struct stat found;
    HOLD_CLAIMS(objects->claims);
    if (claims_is_live(objects->claims, id) &&
        (fstat(file, &found) != 0 || (uint64_t)found.st_size >= length))
        return true;
    return truncate_to(file, length);
}

bool objects_clear(Objects *objects, ObjectId id, Descriptor file, Range range, uint64_t length)
{
    HOLD_CLAIMS(objects->claims);
    uint64_t end = claims_is_live(objects->claims, id) ? length : round_up(length, PAGE_BYTES);
    return clear_range(file, range_overlap(range, (Range){0, end}));
}

bool objects_change_look(Objects *objects, ObjectId id, mode_t type, Look wanted, Look *shown)
{
    if (type == S_IFREG) {
        Descriptor file = objects_file(objects, id);
        if (file >= 0 || errno != ETXTBSY)
            return file >= 0 && look_change(file, NULL, false, wanted, shown);
    }
    Address address = address_of(objects, id, false);
    return address.shelf >= 0 &&
           look_change(address.shelf, address.name, type == S_IFLNK, wanted, shown);
}

bool objects_link(Objects *objects, ObjectId id, Descriptor directory, const char *name)
{
    Address address = address_of(objects, id, false);
    return address.shelf >= 0 && linkat(address.shelf, address.name, directory, name, 0) == 0;
}

bool objects_take_back(Objects *objects, ObjectId id, Descriptor directory, const char *name)
{
    Address address = address_of(objects, id, true);
    return address.shelf >= 0 && linkat(directory, name, address.shelf, address.name, 0) == 0;
}

bool objects_stat(Objects *objects, ObjectId id, struct stat *status)
{
    Address address = address_of(objects, id, false);
    return address.shelf >= 0 &&
           fstatat(address.shelf, address.name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool objects_points_to(Objects *objects, ObjectId id, Bytes target)
{
    char found[MAX_TARGET_BYTES + 1];
    Address address = address_of(objects, id, false);
    ssize_t size =
        address.shelf < 0 ? -1 : readlinkat(address.shelf, address.name, found, sizeof found);
    return size > 0 && (size_t)size == target.size && memcmp(found, target.data, target.size) == 0;
}

void objects_forget(Objects *objects)
{
    descriptor_cache_clear(&objects->files);
    descriptor_cache_clear(&objects->shelves);
}

static bool clear_shelf(Objects *objects, unsigned number, ObjectTest *is_stray, void *context)
{
    Descriptor shelf = open_shelf(objects, number, false);
    g_autoptr(Listing) listing = shelf < 0 ? NULL : listing_open(shelf);
    if (!listing)
        return errno == ENOENT;
    for (const char *name; (name = listing_next(listing));) {
        ObjectId id = g_ascii_strtoull(name, NULL, 16);
        HOLD_CLAIMS(objects->claims);
        bool must_go = shelf_of(id) != number ||
                       (!claims_is_live(objects->claims, id) && is_stray(context, id));
        if (must_go && !remove_tree(shelf, name))
            return false;
    }
    return errno == 0;
}

bool objects_remove_strays(Objects *objects, ObjectTest *is_stray, void *context)
{
    objects_forget(objects);
    for (unsigned number = 0; number < SHELVES; number++) {
        if (!clear_shelf(objects, number, is_stray, context))
            return false;
    }
    return true;
}

GArray *objects_list(Objects *objects)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(ObjectId));
    objects_forget(objects);
    for (unsigned number = 0; number < SHELVES; number++) {
        Descriptor shelf = open_shelf(objects, number, false);
        g_autoptr(Listing) listing = shelf < 0 ? NULL : listing_open(shelf);
        for (const char *name; listing && (name = listing_next(listing));) {
            ObjectId id = g_ascii_strtoull(name, NULL, 16);
            g_array_append_val(ids, id);
        }
        if (errno != 0 && errno != ENOENT)
            return NULL;
    }
    return g_steal_pointer(&ids);
}

static Descriptor open_alone(Descriptor private_directory, ObjectId id, int flags)
{
    Objects objects = {.parent = private_directory,
                       .directory = open_directory(private_directory, OBJECTS_NAME)};
    Address address = address_of(&objects, id, flags & O_CREAT);
    Descriptor file =
        address.shelf < 0 ? -1 : open_file(address.shelf, address.name, flags, S_IRUSR | S_IWUSR);
    objects_forget(&objects);
    descriptor_close(objects.directory);
    return file;
}

Descriptor object_open_to_read(Descriptor private_directory, ObjectId id)
{
    return open_alone(private_directory, id, O_RDONLY);
}

Descriptor object_open_to_append(Descriptor private_directory, ObjectId id, bool may_make)
{
    return open_alone(private_directory, id, O_WRONLY | (may_make ? O_CREAT : 0));
}

bool object_sync_name(Descriptor private_directory, ObjectId id)
{
    g_auto(Descriptor) directory = open_directory(private_directory, OBJECTS_NAME);
    Objects objects = {.directory = directory};
    Descriptor shelf = address_of(&objects, id, false).shelf;
    bool synced = shelf >= 0 && fsync(shelf) == 0 && fsync(directory) == 0;
    objects_forget(&objects);
    return synced;
}
