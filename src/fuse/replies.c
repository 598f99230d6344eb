// Results, in the kernel's terms.
#include "fuse/sweeper.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#define STAT_BLOCK_BYTES 512
// Programs size their buffers by this.
#define PREFERRED_IO_BYTES (128 * KIB)
// What statfs says where the bricks' filesystems have no limit on inodes.
#define MANY_INODES (UINT64_C(1) << 32)

static struct timespec timespec_of(Timestamp time)
{
    return (struct timespec){time.seconds, time.nanoseconds};
}

static struct stat stat_of(const Attributes *attributes)
{
    bool is_directory = S_ISDIR(attributes->mode);
    return (struct stat){
        .st_ino = attributes->id,
        .st_mode = attributes->mode,
        .st_nlink = attributes->links,
        .st_uid = attributes->uid,
        .st_gid = attributes->gid,
        .st_rdev = attributes->device,
        .st_size = (off_t)(is_directory ? PAGE_BYTES : attributes->size),
        .st_blksize = PREFERRED_IO_BYTES,
        .st_blocks =
            (blkcnt_t)((is_directory ? PAGE_BYTES : attributes->allocated) / STAT_BLOCK_BYTES),
        .st_atim = timespec_of(attributes->atime),
        .st_mtim = timespec_of(attributes->mtime),
        .st_ctim = timespec_of(attributes->ctime),
    };
}

static struct fuse_entry_param entry_of(const Request *request, const Attributes *attributes)
{
    return (struct fuse_entry_param){
        .ino = attributes->id,
        .attr = stat_of(attributes),
        .attr_timeout = attributes_timeout(request),
        .entry_timeout = names_timeout(request),
    };
}

struct fuse_entry_param give_entry(const Request *request)
{
    inodes_give(request->session, request->call.attributes.id);
    return entry_of(request, &request->call.attributes);
}

// The kernel does not ask for the mode again after a write. A notice about attributes alone never
// blocks, and it must come before the reply.
static void tell_of_new_mode(const Request *request)
{
    if (request->call.mode_changed)
        fuse_lowlevel_notify_inval_inode(request->session->fuse, request->call.id, -1, 0);
}

// Another mount has made or removed the name since the kernel looked it up. ESTALE has the kernel
// start the open again, with its checks of permission and its O_TRUNC.
static bool has_lost_race_to_open(const Request *request)
{
    const Call *call = &request->call;
    if (call->type == CALL_OPEN)
        return call->error == ENOENT;
    return call->opens && call->error == EEXIST && !(request->file.flags & O_EXCL);
}

void reply_error(Request *request)
{
    if (request->call.type == CALL_LOOKUP && request->call.error == ENOENT)
        fuse_reply_entry(request->handle,
                         &(struct fuse_entry_param){.entry_timeout = names_timeout(request)});
    else if (has_lost_race_to_open(request))
        fuse_reply_err(request->handle, ESTALE);
    else
        fuse_reply_err(request->handle, request->call.error);
}

void reply_ok(Request *request)
{
    tell_of_new_mode(request);
    fuse_reply_err(request->handle, 0);
}

// The kernel will never forget an entry that it did not take.
void reply_entry(Request *request)
{
    struct fuse_entry_param entry = give_entry(request);
    if (fuse_reply_entry(request->handle, &entry) != 0)
        inodes_forget(request->session, entry.ino, 1);
}

void reply_attributes(Request *request)
{
    struct stat attributes = stat_of(&request->call.attributes);
    fuse_reply_attr(request->handle, &attributes, attributes_timeout(request));
}

void reply_data(Request *request)
{
    Bytes output = request->call.output;
    fuse_reply_buf(request->handle, (const char *)output.data, output.size);
}

// After any write the kernel asks for the size again. But if an append went elsewhere than it
// thinks, it has kept or dropped the wrong pages.
static void tell_of_moved_append(const Request *request)
{
    const Call *call = &request->call;
    if (!call->at_end || call->attributes.size == call->range.offset + call->data.size)
        return;
    const KernelInode *file = inodes_find(request->session, call->id);
    if (file && file->has_pages)
        notify_object(request->session, call->id);
}

// AUTO_INVAL_DATA is not enough for this: mappings do not heed it, and the reply to a SETATTR hides
// the new mtime from it.
static bool leaves_stale_pages(const Request *request)
{
    const Session *session = request->session;
    if (direct_writes_drop_pages(session) || request->pages.length > 0)
        return false;
    const KernelInode *file = inodes_find(session, request->call.id);
    return file && (file->has_pages || g_hash_table_contains(session->drops, &file->id));
}

void reply_written(Request *request)
{
    const Call *call = &request->call;
    tell_of_new_mode(request);
    tell_of_moved_append(request);
    if (!leaves_stale_pages(request)) {
        fuse_reply_write(request->handle, call->data.size);
        return;
    }
    // The writer has no page locked. Until it is answered the kernel keeps the old size, so a dirty
    // page that the sweep writes back stops short of what was appended.
    interrupts_unwatch(request);
    Range written = {call->range.offset, call->data.size};
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(Range));
    sweeper_submit(request->session->write_sweeper, call->id, g_array_append_val(ranges, written),
                   request->handle);
}

void reply_swept_write(Session *session G_GNUC_UNUSED, const Sweep *sweep)
{
    fuse_reply_write(sweep->owner, g_array_index(sweep->ranges, Range, 0).length);
}

void reply_offset(Request *request)
{
    fuse_reply_lseek(request->handle, (off_t)request->call.found_offset);
}

void reply_xattr(Request *request)
{
    if (request->reply_limit == 0)
        fuse_reply_xattr(request->handle, request->call.output.size);
    else if (request->call.output.size > request->reply_limit)
        fuse_reply_err(request->handle, ERANGE);
    else
        reply_data(request);
}

void reply_space(fuse_req_t handle, Space space)
{
    bool counts_inodes = space.total_inodes > 0;
    struct statvfs reply = {
        .f_bsize = PAGE_BYTES,
        .f_frsize = PAGE_BYTES,
        .f_blocks = space.total_bytes / PAGE_BYTES,
        .f_bfree = space.free_bytes / PAGE_BYTES,
        .f_bavail = space.free_bytes / PAGE_BYTES,
        .f_files = counts_inodes ? space.total_inodes : MANY_INODES,
        .f_ffree = counts_inodes ? space.free_inodes : MANY_INODES,
        .f_namemax = NAME_MAX,
    };
    fuse_reply_statfs(handle, &reply);
}

typedef struct Listing {
    Request *request;
    bool plus;
    char *bytes;
    size_t size;
} Listing;

// False if it does not fit.
static bool add_name(Listing *listing, const char *name, Cookie cookie,
                     const struct fuse_entry_param *entry)
{
    fuse_req_t handle = listing->request->handle;
    char *at = listing->bytes + listing->size;
    size_t room = listing->request->reply_limit - listing->size;
    size_t size = listing->plus
                      ? fuse_add_direntry_plus(handle, at, room, name, entry, (off_t)cookie)
                      : fuse_add_direntry(handle, at, room, name, &entry->attr, (off_t)cookie);
    if (size <= room)
        listing->size += size;
    return size <= room;
}

static bool add_dots(Listing *listing)
{
    const Call *call = &listing->request->call;
    const char *names[] = {".", ".."};
    ObjectId ids[] = {call->id, call->attributes.parent};
    for (Cookie i = call->list.after; i < G_N_ELEMENTS(names); i++) {
        struct fuse_entry_param entry = {.attr = {.st_ino = ids[i], .st_mode = S_IFDIR}};
        if (!add_name(listing, names[i], i + 1, &entry))
            return false;
    }
    return true;
}

static void reply_listing(Request *request, bool plus)
{
    g_autofree char *bytes = g_malloc(request->reply_limit);
    Listing listing = {request, plus, bytes, 0};
    const GArray *entries = request->call.entries;
    guint placed = 0;
    for (bool fits = add_dots(&listing); fits && placed < entries->len; placed += fits) {
        const Entry *next = &g_array_index(entries, Entry, placed);
        struct fuse_entry_param entry = {.attr = stat_of(&next->attributes)};
        if (plus && !next->is_outdated)
            entry = entry_of(request, &next->attributes);
        fits = add_name(&listing, next->name, next->cookie, &entry);
    }
    if (fuse_reply_buf(request->handle, bytes, listing.size) != 0 || !plus)
        return;
    // The kernel holds each object that it was given attributes for.
    for (guint i = 0; i < placed; i++) {
        const Entry *given = &g_array_index(entries, Entry, i);
        if (!given->is_outdated) {
            inodes_give(request->session, given->attributes.id);
            fs_retain(request->session->fs, given->attributes.id);
        }
    }
}

void reply_names(Request *request)
{
    reply_listing(request, false);
}

void reply_names_plus(Request *request)
{
    reply_listing(request, true);
}
