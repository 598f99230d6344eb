// stat, chmod, chown, truncate and utimes.
#include "fs/change.h"

int work_getattr(Fs *fs, Call *call)
{
    Inode *inode;
    return need_held(fs, call, call->id, &inode);
}

const Attributes *fs_attributes(Fs *fs, ObjectId id)
{
    const Inode *inode = cache_find(&fs->cache, id);
    return inode ? &inode->attributes : NULL;
}

static int need_resizable(Fs *fs, Call *call, Inode *inode)
{
    if (!S_ISREG(inode->attributes.mode))
        return S_ISDIR(inode->attributes.mode) ? EISDIR : EINVAL;
    TRY(check_file_range(fs, (Range){0, call->change.size}));
    return need_pages(fs, call, inode);
}

int work_setattr(Fs *fs, Call *call)
{
    const AttributeChange *asked = &call->change;
    Inode *inode;
    TRY(need_held(fs, call, call->id, &inode));
    if (asked->fields & CHANGE_SIZE)
        TRY(need_resizable(fs, call, inode));
    TRY(need_xattrs(fs, call, inode));

    Change change;
    Attributes *attributes = &inode->attributes;
    change_begin(&change, fs, call);
    change_touch(&change, inode);
    if ((asked->fields & (CHANGE_UID | CHANGE_GID | CHANGE_SIZE)) || call->caller.drops_set_id)
        change_drop_privileges(&change, inode);
    if (asked->fields & CHANGE_SIZE)
        change_size(&change, inode, asked->size);
    if (asked->fields & CHANGE_MODE)
        change_mode(&change, inode, asked->mode & ALLPERMS);
    if (asked->fields & CHANGE_UID)
        attributes->uid = asked->uid;
    if (asked->fields & CHANGE_GID)
        attributes->gid = asked->gid;
    if (asked->fields & CHANGE_ATIME)
        attributes->atime = asked->atime;
    if (asked->fields & CHANGE_MTIME)
        attributes->mtime = asked->mtime;
    change_submit(&change);
    return 0;
}
