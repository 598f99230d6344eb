#include "rescue/gluster.h"

#include "brick/disk/chunk.h"

#include <errno.h>
#include <unistd.h>

#define OWN_FOLDER ".glusterfs"
#define COPY_CURE "; copy the files from a GlusterFS mount to an mwfs mount instead"
#define UNHEALED                                                                                   \
    "GlusterFS has yet to heal its replicas; run `gluster volume heal VOLUME` until `gluster "     \
    "volume heal VOLUME info` lists nothing"

bool gluster_is_brick(Descriptor root)
{
    return has_name(root, OWN_FOLDER);
}

bool gluster_owns_name(const char *name)
{
    return g_str_equal(name, OWN_FOLDER) || g_str_equal(name, ".shard") ||
           g_str_equal(name, ".trashcan") || g_str_has_prefix(name, ".glusterfs-anonymous-inode");
}

bool gluster_owns_xattr(const char *name)
{
    static const char *const prefixes[] = {"trusted.gfid",  "trusted.glusterfs.", "trusted.afr.",
                                           "trusted.pgfid", "trusted.bit-rot.",   "trusted.ec."};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return false;
}

bool gluster_remove_links(Descriptor root)
{
    return remove_tree(root, OWN_FOLDER);
}

// Each index has one file that the others are links to.
static bool has_entries(Descriptor parent, const char *name, const char *base_prefix)
{
    g_auto(Descriptor) directory = open_directory(parent, name);
    g_autoptr(Listing) listing = directory < 0 ? NULL : listing_open(directory);
    for (const char *entry; listing && (entry = listing_next(listing));)
        if (!g_str_has_prefix(entry, base_prefix))
            return true;
    return false;
}

bool gluster_check_root(Descriptor root, GError **error)
{
    if (geteuid() != 0)
        return fail(error, EPERM, "only root can read GlusterFS's xattrs; run this as root");
    if (has_entries(root, ".shard", "."))
        return fail(error, ENOTSUP, "the GlusterFS volume is sharded" COPY_CURE);
    g_auto(Descriptor) own = open_directory(root, OWN_FOLDER);
    g_auto(Descriptor) indices = open_directory(own, "indices");
    return !has_entries(indices, "xattrop", "xattrop-") || fail(error, EAGAIN, UNHEALED);
}

static uint64_t big_endian(Bytes value, size_t at, size_t size)
{
    uint64_t number = 0;
    for (size_t i = at; i < at + size; i++)
        number = number << 8 | value.data[i];
    return number;
}

// The last two of four 32-bit numbers are the range of hashes that this brick holds.
static bool holds_all_names(Bytes layout)
{
    return layout.size != 16 ||
           (big_endian(layout, 8, 4) == 0 && big_endian(layout, 12, 4) == UINT32_MAX);
}

bool gluster_check_xattr(const char *name, Bytes value, GError **error)
{
    if (g_str_has_prefix(name, "trusted.glusterfs.shard."))
        return fail(error, ENOTSUP, "the GlusterFS volume is sharded" COPY_CURE);
    if (g_str_has_prefix(name, "trusted.ec."))
        return fail(error, ENOTSUP, "the GlusterFS volume is dispersed" COPY_CURE);
    if (g_str_equal(name, "trusted.glusterfs.dht") && !holds_all_names(value))
        return fail(error, ENOTSUP,
                    "the GlusterFS volume is distributed, so this brick has only a part" COPY_CURE);
    return !g_str_has_prefix(name, "trusted.afr.") || without_trailing_zeros(value).size == 0 ||
           fail(error, EAGAIN, UNHEALED);
}

// A version byte and 64 bits of flags; then seconds and nanoseconds of ctime, mtime and atime.
void gluster_take_times(const char *name, Bytes value, Attributes *attributes)
{
    if (!g_str_equal(name, "trusted.glusterfs.mdata") || value.size != 57 || value.data[0] != 1)
        return;
    Timestamp *times[] = {&attributes->ctime, &attributes->mtime, &attributes->atime};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        uint64_t seconds = big_endian(value, 9 + 16 * i, 8);
        uint64_t nanoseconds = big_endian(value, 17 + 16 * i, 8);
        if (seconds != 0 && nanoseconds < SECOND)
            *times[i] = (Timestamp){(int64_t)seconds, (uint32_t)nanoseconds};
    }
}
