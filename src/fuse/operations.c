// Each request of the kernel, as a Call.
#include "fuse/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// The least that a name takes in a listing, without and with attributes.
#define MIN_NAME_BYTES 32
#define MIN_NAME_PLUS_BYTES 160

static Session *session_of(fuse_req_t handle)
{
    return fuse_req_userdata(handle);
}

static Request *named(fuse_req_t handle, CallType type, fuse_ino_t id, const char *name,
                      Reply *reply)
{
    Request *request = request_new(handle, type, id, reply);
    request->call.name = name;
    return request;
}

static void on_lookup(fuse_req_t handle, fuse_ino_t parent, const char *name)
{
    request_submit(named(handle, CALL_LOOKUP, parent, name, reply_entry));
}

static void on_forget(fuse_req_t handle, fuse_ino_t id, uint64_t references)
{
    inodes_forget(session_of(handle), id, references);
    fuse_reply_none(handle);
}

static void on_getattr(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file)
{
    request_submit(request_through(handle, CALL_GETATTR, id, file, reply_attributes));
}

static Timestamp time_to_set(fuse_req_t handle, struct timespec given, bool now)
{
    return now ? session_of(handle)->reactor->clock.wall
               : (Timestamp){given.tv_sec, (uint32_t)given.tv_nsec};
}

static unsigned fields_of(int to_set)
{
    return (to_set & FUSE_SET_ATTR_MODE ? CHANGE_MODE : 0) |
           (to_set & FUSE_SET_ATTR_UID ? CHANGE_UID : 0) |
           (to_set & FUSE_SET_ATTR_GID ? CHANGE_GID : 0) |
           (to_set & FUSE_SET_ATTR_SIZE ? CHANGE_SIZE : 0) |
           (to_set & FUSE_SET_ATTR_ATIME ? CHANGE_ATIME : 0) |
           (to_set & FUSE_SET_ATTR_MTIME ? CHANGE_MTIME : 0);
}

static void on_setattr(fuse_req_t handle, fuse_ino_t id, struct stat *wanted, int to_set,
                       struct fuse_file_info *file)
{
    Request *request = request_through(handle, CALL_SETATTR, id, file, reply_attributes);
    // A request that sets nothing is chown(-1, -1), which clears the bits like any chown.
    request->call.caller.drops_set_id = (to_set & FUSE_SET_ATTR_KILL_SUID) || !fields_of(to_set);
    request->call.change = (AttributeChange){
        .fields = fields_of(to_set),
        .mode = wanted->st_mode,
        .uid = wanted->st_uid,
        .gid = wanted->st_gid,
        .size = (uint64_t)wanted->st_size,
        .atime = time_to_set(handle, wanted->st_atim, to_set & FUSE_SET_ATTR_ATIME_NOW),
        .mtime = time_to_set(handle, wanted->st_mtim, to_set & FUSE_SET_ATTR_MTIME_NOW),
    };
    request_submit(request);
}

static void on_readlink(fuse_req_t handle, fuse_ino_t id)
{
    request_submit(request_new(handle, CALL_READLINK, id, reply_data));
}

static void on_mknod(fuse_req_t handle, fuse_ino_t parent, const char *name, mode_t mode,
                     dev_t device)
{
    Request *request = named(handle, CALL_MAKE, parent, name, reply_entry);
    request->call.make = (MakeArguments){mode, (uint32_t)device};
    request_submit(request);
}

static void on_mkdir(fuse_req_t handle, fuse_ino_t parent, const char *name, mode_t mode)
{
    on_mknod(handle, parent, name, S_IFDIR | (mode & ALLPERMS), 0);
}

static void on_symlink(fuse_req_t handle, const char *target, fuse_ino_t parent, const char *name)
{
    Request *request = named(handle, CALL_MAKE, parent, name, reply_entry);
    request->call.make.mode = S_IFLNK;
    request->call.data = (Bytes){(const uint8_t *)target, strlen(target)};
    request_submit(request);
}

static void on_link(fuse_req_t handle, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
    Request *request = named(handle, CALL_LINK, parent, name, reply_entry);
    request->call.other = id;
    request_submit(request);
}

static void on_unlink(fuse_req_t handle, fuse_ino_t parent, const char *name)
{
    request_submit(named(handle, CALL_UNLINK, parent, name, reply_ok));
}

static void on_rmdir(fuse_req_t handle, fuse_ino_t parent, const char *name)
{
    request_submit(named(handle, CALL_RMDIR, parent, name, reply_ok));
}

static void on_rename(fuse_req_t handle, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
                      const char *new_name, unsigned flags)
{
    Request *request = named(handle, CALL_RENAME, parent, name, reply_ok);
    request->call.other = new_parent;
    request->call.other_name = new_name;
    request->call.flags = flags;
    if (new_parent != parent) {
        names_may_move_to(request->session, new_parent);
        if (flags & RENAME_EXCHANGE)
            names_may_move_to(request->session, parent);
    }
    request_submit(request);
}

static Range cached_pages(const Session *session, off_t offset, size_t size)
{
    if (!is_for_page_cache(session))
        return (Range){0};
    uint64_t page_bytes = (uint64_t)getpagesize();
    return range_between(round_down((uint64_t)offset, page_bytes),
                         round_up((uint64_t)offset + size, page_bytes));
}

static void on_read(fuse_req_t handle, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    Request *request = request_through(handle, CALL_READ, id, file, reply_data);
    request->call.range = (Range){(uint64_t)offset, size};
    request->pages = cached_pages(request->session, offset, size);
    request_submit(request);
}

static void on_write(fuse_req_t handle, fuse_ino_t id, const char *data, size_t size, off_t offset,
                     struct fuse_file_info *file)
{
    Request *request = request_through(handle, CALL_WRITE, id, file, reply_written);
    request->session->counters.writes++;
    request->call.caller.drops_set_id = write_drops_set_id(request->session);
    request->call.range.offset = (uint64_t)offset;
    request->call.data = (Bytes){(const uint8_t *)data, size};
    request->call.flags =
        (file->flags & O_DSYNC ? WRITE_SYNCS : 0) | (file->flags & O_APPEND ? WRITE_APPENDS : 0);
    // Otherwise the kernel's offset is right, and it alone knows of RWF_NOAPPEND.
    request->call.at_end = (file->flags & O_APPEND) && (request->session->sizes_may_be_stale ||
                                                        fs_is_shared(request->session->fs));
    request->pages = cached_pages(request->session, offset, size);
    request_submit(request);
}

static void on_fallocate(fuse_req_t handle, fuse_ino_t id, int mode, off_t offset, off_t length,
                         struct fuse_file_info *file)
{
    Request *request = request_through(handle, CALL_FALLOCATE, id, file, reply_ok);
    request->call.caller.drops_set_id = request->call.caller.uid != 0;
    request->call.range = (Range){(uint64_t)offset, (uint64_t)length};
    request->call.flags = (unsigned)mode;
    request_submit(request);
}

static void on_lseek(fuse_req_t handle, fuse_ino_t id, off_t offset, int whence,
                     struct fuse_file_info *file)
{
    Request *request = request_through(handle, CALL_SEEK, id, file, reply_offset);
    request->call.range.offset = (uint64_t)offset;
    request->call.flags = (unsigned)whence;
    request_submit(request);
}

static void on_fsync(fuse_req_t handle, fuse_ino_t id, int data_only G_GNUC_UNUSED,
                     struct fuse_file_info *file)
{
    request_submit(request_through(handle, CALL_FSYNC, id, file, reply_ok));
}

// syncfs never reaches us, but `sync MOUNTPOINT` does, as an fsync of the root.
static void on_fsyncdir(fuse_req_t handle, fuse_ino_t id, int data_only,
                        struct fuse_file_info *file G_GNUC_UNUSED)
{
    CallType type = id == ROOT_ID && !data_only ? CALL_SYNC : CALL_FSYNC;
    request_submit(request_new(handle, type, id, reply_ok));
}

static void on_opendir(fuse_req_t handle, fuse_ino_t id G_GNUC_UNUSED, struct fuse_file_info *file)
{
    Session *session = session_of(handle);
    uint64_t number = file->fh = ++session->last_listing;
    Cookie before = fs_next_cookie(session->fs);
    if (fuse_reply_open(handle, file) == 0)
        g_hash_table_insert(session->listings, g_memdup2(&number, sizeof number),
                            g_memdup2(&before, sizeof before));
}

static void on_releasedir(fuse_req_t handle, fuse_ino_t id G_GNUC_UNUSED,
                          struct fuse_file_info *file)
{
    g_hash_table_remove(session_of(handle)->listings, &file->fh);
    fuse_reply_err(handle, 0);
}

// A listing leaves out names made since it was opened or rewound. Else a program that renames each
// name that it meets would never reach the end.
static void list(fuse_req_t handle, fuse_ino_t id, size_t size, off_t offset,
                 const struct fuse_file_info *file, bool plus)
{
    Session *session = session_of(handle);
    Cookie *before = g_hash_table_lookup(session->listings, &file->fh);
    if (offset == 0)
        *before = fs_next_cookie(session->fs);
    Request *request = request_new(handle, CALL_LIST, id, plus ? reply_names_plus : reply_names);
    request->reply_limit = size;
    uint32_t limit = (uint32_t)(size / (plus ? MIN_NAME_PLUS_BYTES : MIN_NAME_BYTES));
    request->call.list = (ListArguments){(Cookie)offset, *before, limit};
    request_submit(request);
}

static void on_readdir(fuse_req_t handle, fuse_ino_t id, size_t size, off_t offset,
                       struct fuse_file_info *file)
{
    list(handle, id, size, offset, file, false);
}

static void on_readdirplus(fuse_req_t handle, fuse_ino_t id, size_t size, off_t offset,
                           struct fuse_file_info *file)
{
    list(handle, id, size, offset, file, true);
}

static void on_statfs(fuse_req_t handle, fuse_ino_t id G_GNUC_UNUSED)
{
    reply_space(handle, fs_space(session_of(handle)->fs));
}

static bool caller_is_in_group(fuse_req_t handle, gid_t group)
{
    const struct fuse_ctx *caller = fuse_req_ctx(handle);
    if (caller->uid == 0 || caller->gid == group)
        return true;
    g_autofree gid_t *groups = g_new(gid_t, NGROUPS_MAX);
    int count = fuse_req_getgroups(handle, NGROUPS_MAX, groups);
    for (int i = 0; i < MIN(count, NGROUPS_MAX); i++)
        if (groups[i] == group)
            return true;
    return false;
}

static void on_setxattr(fuse_req_t handle, fuse_ino_t id, const char *name, const char *value,
                        size_t size, int flags)
{
    Request *request = named(handle, CALL_SETXATTR, id, name, reply_ok);
    const Attributes *attributes = fs_attributes(request->session->fs, id);
    request->call.caller.drops_set_id =
        attributes && (attributes->mode & S_ISGID) && !caller_is_in_group(handle, attributes->gid);
    request->call.data = (Bytes){(const uint8_t *)value, size};
    request->call.flags = (unsigned)flags;
    request_submit(request);
}

static void on_getxattr(fuse_req_t handle, fuse_ino_t id, const char *name, size_t size)
{
    Request *request = named(handle, name ? CALL_GETXATTR : CALL_LISTXATTR, id, name, reply_xattr);
    request->reply_limit = size;
    request_submit(request);
}

static void on_listxattr(fuse_req_t handle, fuse_ino_t id, size_t size)
{
    on_getxattr(handle, id, NULL, size);
}

static void on_removexattr(fuse_req_t handle, fuse_ino_t id, const char *name)
{
    request_submit(named(handle, CALL_REMOVEXATTR, id, name, reply_ok));
}

const struct fuse_lowlevel_ops operations = {
    .init = negotiate,
    .lookup = on_lookup,
    .forget = on_forget,
    .getattr = on_getattr,
    .setattr = on_setattr,
    .readlink = on_readlink,
    .mknod = on_mknod,
    .mkdir = on_mkdir,
    .symlink = on_symlink,
    .create = on_create,
    .link = on_link,
    .unlink = on_unlink,
    .rmdir = on_rmdir,
    .rename = on_rename,
    .open = on_open,
    .read = on_read,
    .write = on_write,
    .fallocate = on_fallocate,
    .lseek = on_lseek,
    .flush = on_flush,
    .release = on_release,
    .getlk = on_getlk,
    .setlk = on_setlk,
    .flock = on_flock,
    .fsync = on_fsync,
    .fsyncdir = on_fsyncdir,
    .opendir = on_opendir,
    .releasedir = on_releasedir,
    .readdir = on_readdir,
    .readdirplus = on_readdirplus,
    .statfs = on_statfs,
    .setxattr = on_setxattr,
    .getxattr = on_getxattr,
    .listxattr = on_listxattr,
    .removexattr = on_removexattr,
};
