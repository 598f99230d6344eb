// Looking up, making and removing names.
#include "fs/change.h"

#include <string.h>

// What a name or an object is taken to cost a brick: index rows, and a directory's growth.
#define NAME_DISK_BYTES KIB

int work_lookup(Fs *fs, Call *call)
{
    Inode *directory, *child;
    TRY(need_directory(fs, call, call->id, &directory));
    TRY(need_child(fs, call, directory, call->name, &child));
    if (!child)
        return ENOENT;
    give_inode(fs, call, child);
    return 0;
}

int check_new_name(const Inode *directory, const char *name)
{
    if (directory->attributes.links == 0)
        return ENOENT;
    if (!*name || strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return EINVAL;
    return directory->attributes.id == ROOT_ID && strcmp(name, RESERVED_NAME) == 0 ? EPERM : 0;
}

static int need_free_name(Fs *fs, Call *call, Inode **directory)
{
    Inode *existing;
    TRY(need_directory(fs, call, call->id, directory));
    TRY(check_new_name(*directory, call->name));
    TRY(need_child(fs, call, *directory, call->name, &existing));
    return existing ? EEXIST : 0;
}

static void add_link(Change *change, Inode *directory, Inode *child)
{
    LinkRecord link = {change->call->name, child->attributes.id, take_id(change->fs)};
    change_name(change, directory, link.name, child, link.cookie);
    change_add(change, (Record){.type = RECORD_LINK, .id = directory->attributes.id, .link = link});
    give_inode(change->fs, change->call, child);
}

static int check_kind(const Call *call, const Inode *directory)
{
    switch (call->make.mode & S_IFMT) {
    case S_IFDIR:
        return directory->attributes.links < MAX_LINKS ? 0 : EMLINK;
    case S_IFLNK:
        if (call->data.size == 0)
            return ENOENT;
        return call->data.size <= MAX_TARGET_BYTES ? 0 : ENAMETOOLONG;
    case S_IFREG:
    case S_IFIFO:
    case S_IFSOCK:
    case S_IFCHR:
    case S_IFBLK:
        return 0;
    default:
        return EINVAL;
    }
}

static Attributes new_attributes(Fs *fs, const Call *call, const Attributes *parent)
{
    uint32_t mode = call->make.mode & (S_IFMT | ALLPERMS);
    bool inherits_group = parent->mode & S_ISGID;
    if (inherits_group && S_ISDIR(mode))
        mode |= S_ISGID;
    return (Attributes){
        .id = take_id(fs),
        .size = S_ISLNK(mode) ? call->data.size : 0,
        .mode = S_ISLNK(mode) ? S_IFLNK | ACCESSPERMS : mode,
        .uid = call->caller.uid,
        .gid = inherits_group ? parent->gid : call->caller.gid,
        .links = S_ISDIR(mode) ? 2 : 1,
        .device = S_ISCHR(mode) || S_ISBLK(mode) ? call->make.device : 0,
    };
}

int work_make(Fs *fs, Call *call)
{
    Inode *directory;
    bool takes_page = S_ISDIR(call->make.mode) || S_ISLNK(call->make.mode);
    uint64_t disk_bytes = NAME_DISK_BYTES + (takes_page ? PAGE_BYTES : 0);
    TRY(need_free_name(fs, call, &directory));
    TRY(check_kind(call, directory));
    TRY(need_xattrs(fs, call, directory));
    TRY(need_space(fs, call, disk_bytes, 1));

    Change change;
    change_begin(&change, fs, call);
    change.disk_bytes = disk_bytes;
    Inode *child = change_make(&change, new_attributes(fs, call, &directory->attributes));
    if (S_ISLNK(call->make.mode)) {
        details_of(&fs->cache, child)->target = g_bytes_new(call->data.data, call->data.size);
        cache_charge(&fs->cache, child, call->data.size);
        change_add(&change,
                   (Record){.type = RECORD_TARGET, .id = child->attributes.id, .data = call->data});
    } else {
        change_inherit_acl(&change, directory, child);
    }
    add_link(&change, directory, child);
    change_submit(&change);
    return 0;
}

int work_link(Fs *fs, Call *call)
{
    Inode *directory, *child;
    TRY(need_free_name(fs, call, &directory));
    TRY(need_held(fs, call, call->other, &child));
    if (S_ISDIR(child->attributes.mode))
        return EPERM;
    if (child->attributes.links == 0)
        return ENOENT;
    if (child->attributes.links >= MAX_LINKS)
        return EMLINK;
    TRY(need_space(fs, call, NAME_DISK_BYTES, 0));

    Change change;
    change_begin(&change, fs, call);
    change.disk_bytes = NAME_DISK_BYTES;
    child->attributes.links++;
    add_link(&change, directory, child);
    change_submit(&change);
    return 0;
}

int check_removable(const Inode *inode, bool as_directory)
{
    if (!S_ISDIR(inode->attributes.mode))
        return as_directory ? ENOTDIR : 0;
    if (!as_directory)
        return EISDIR;
    return inode->attributes.size == 0 ? 0 : ENOTEMPTY;
}

int work_remove(Fs *fs, Call *call)
{
    Inode *directory, *child;
    TRY(need_directory(fs, call, call->id, &directory));
    TRY(need_child(fs, call, directory, call->name, &child));
    if (!child)
        return ENOENT;
    TRY(check_removable(child, call->type == CALL_RMDIR));
    TRY(need_exclusive(fs, call, child->attributes.id));

    Change change;
    change_begin(&change, fs, call);
    change_add(&change, (Record){.type = RECORD_UNLINK, .id = call->id, .link.name = call->name});
    change_drop_link(&change, child);
    change_name(&change, directory, call->name, NULL, 0);
    change_submit(&change);
    return 0;
}

int work_readlink(Fs *fs, Call *call)
{
    Inode *inode;
    TRY(need_held(fs, call, call->id, &inode));
    if (!S_ISLNK(inode->attributes.mode))
        return EINVAL;
    if (!inode->details->target)
        return fetch(fs, call, &(Query){.type = QUERY_TARGET, .id = call->id});
    call->output = bytes_of(inode->details->target);
    return 0;
}
