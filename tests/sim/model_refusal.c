// Which calls fail, and with what.
#include "model.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

static bool is_directory(const Node *node)
{
    return S_ISDIR(node->attributes.mode);
}

static int refuse_path(const Node *directory, const char *name)
{
    if (!is_directory(directory))
        return ENOTDIR;
    return strlen(name) > NAME_MAX ? ENAMETOOLONG : 0;
}

static int refuse_old_name(const Node *directory, const char *name)
{
    int error = refuse_path(directory, name);
    return error || node_find_name(directory, name) ? error : ENOENT;
}

static int refuse_as_destination(const Node *directory, const char *name)
{
    if (is_directory(directory) && directory->attributes.links == 0)
        return ENOENT;
    if (directory->attributes.id == ROOT_ID && strcmp(name, RESERVED_NAME) == 0)
        return EPERM;
    return refuse_path(directory, name);
}

static int refuse_new_name(const Node *directory, const char *name)
{
    int error = refuse_as_destination(directory, name);
    return error || !node_find_name(directory, name) ? error : EEXIST;
}

static int refuse_make(const Node *directory, const Call *call)
{
    int error = refuse_new_name(directory, call->name);
    if (error || !S_ISLNK(call->make.mode))
        return error;
    if (call->data.size == 0)
        return ENOENT;
    return call->data.size > MAX_TARGET_BYTES ? ENAMETOOLONG : 0;
}

static int refuse_link(const Node *directory, const char *name, const Node *object)
{
    int error = refuse_new_name(directory, name);
    if (error)
        return error;
    if (is_directory(object))
        return EPERM;
    return object->attributes.links == 0 ? ENOENT : 0;
}

static int refuse_victim(const Node *victim, bool must_be_directory)
{
    if (is_directory(victim) != must_be_directory)
        return must_be_directory ? ENOTDIR : EISDIR;
    return g_tree_nnodes(victim->names) > 0 ? ENOTEMPTY : 0;
}

static int refuse_removal(const Volume *volume, const Call *call)
{
    int error = refuse_old_name(volume_find(volume, call->id), call->name);
    if (error)
        return error;
    return refuse_victim(model_child(volume, call->id, call->name), call->type == CALL_RMDIR);
}

static bool is_within(const Volume *volume, ObjectId directory, const Node *top)
{
    while (directory != top->attributes.id && directory != ROOT_ID)
        directory = volume_find(volume, directory)->attributes.parent;
    return directory == top->attributes.id;
}

static int refuse_rename(const Volume *volume, const Call *call)
{
    bool exchange = call->flags == RENAME_EXCHANGE;
    if (call->flags != 0 && call->flags != RENAME_NOREPLACE && !exchange)
        return EINVAL;
    const Node *destination = volume_find(volume, call->other);
    int error = refuse_path(volume_find(volume, call->id), call->name);
    if (error || (error = refuse_path(destination, call->other_name)))
        return error;

    const Node *source = model_child(volume, call->id, call->name);
    const Node *target = model_child(volume, call->other, call->other_name);
    if (!source || (exchange && !target))
        return ENOENT;
    error = refuse_as_destination(destination, call->other_name);
    if (error)
        return error;
    if (target && call->flags == RENAME_NOREPLACE)
        return EEXIST;
    if (is_within(volume, call->other, source))
        return EINVAL;
    if (target && is_within(volume, call->id, target))
        return exchange ? EINVAL : ENOTEMPTY;
    return !target || target == source || exchange ? 0
                                                   : refuse_victim(target, is_directory(source));
}

static int refuse_unless_file(const Node *node)
{
    if (is_directory(node))
        return EISDIR;
    return S_ISREG(node->attributes.mode) ? 0 : EINVAL;
}

static int refuse_growth(const Node *file, uint64_t end, uint64_t max_file_bytes)
{
    int error = refuse_unless_file(file);
    return error || end <= max_file_bytes ? error : EFBIG;
}

static int refuse_fallocate(const Node *file, const Call *call, uint64_t max_file_bytes)
{
    unsigned action = call->flags & ~(unsigned)FALLOC_FL_KEEP_SIZE;
    if (action != 0 && action != FALLOC_FL_ZERO_RANGE &&
        call->flags != (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE))
        return EOPNOTSUPP;
    if (call->range.length == 0 && !is_directory(file))
        return EINVAL;
    return refuse_growth(file, range_end(call->range), max_file_bytes);
}

static int refuse_seek(const Node *file, const Call *call)
{
    int error = refuse_unless_file(file);
    if (error)
        return error;
    uint64_t size = file->attributes.size;
    Range run;
    bool has_data = node_next_run(file, call->range.offset, &run) && run.offset < size;
    return call->range.offset < size && (has_data || call->flags == SEEK_HOLE) ? 0 : ENXIO;
}

static int refuse_xattr(const Node *node, const Call *call)
{
    if (!g_str_has_prefix(call->name, "user.") && !g_str_has_prefix(call->name, "trusted.") &&
        !g_str_has_prefix(call->name, "security."))
        return EOPNOTSUPP;
    bool exists = g_tree_lookup(node->xattrs, call->name);
    if (call->data.size > MAX_XATTR_VALUE_BYTES)
        return E2BIG;
    if (exists)
        return call->flags & XATTR_CREATE ? EEXIST : 0;
    return call->type != CALL_SETXATTR || (call->flags & XATTR_REPLACE) ? ENODATA : 0;
}

static bool call_needs_object(const Call *call)
{
    return call->type != CALL_FLUSH && call->type != CALL_FSYNC && call->type != CALL_SYNC &&
           call->type != CALL_LOCK && call->type != CALL_TEST_LOCK;
}

int model_refusal(const Volume *volume, const Call *call, uint64_t max_file_bytes)
{
    const Node *node = volume_find(volume, call->id);
    if (call_needs_object(call) && (!node || (call->other && !volume_find(volume, call->other))))
        return ESTALE;
    switch (call->type) {
    case CALL_LOOKUP:
        return refuse_old_name(node, call->name);
    case CALL_MAKE:
        return refuse_make(node, call);
    case CALL_LINK:
        return refuse_link(node, call->name, volume_find(volume, call->other));
    case CALL_UNLINK:
    case CALL_RMDIR:
        return refuse_removal(volume, call);
    case CALL_RENAME:
        return refuse_rename(volume, call);
    case CALL_LIST:
        return is_directory(node) ? 0 : ENOTDIR;
    case CALL_READLINK:
        return S_ISLNK(node->attributes.mode) ? 0 : EINVAL;
    case CALL_SETATTR:
        if (!(call->change.fields & CHANGE_SIZE))
            return 0;
        return refuse_growth(node, call->change.size, max_file_bytes);
    case CALL_READ:
        return refuse_unless_file(node);
    case CALL_WRITE:
        return refuse_growth(node,
                             call->data.size ? model_write_offset(node, call) + call->data.size : 0,
                             max_file_bytes);
    case CALL_FALLOCATE:
        return refuse_fallocate(node, call, max_file_bytes);
    case CALL_SEEK:
        return refuse_seek(node, call);
    case CALL_GETXATTR:
    case CALL_SETXATTR:
    case CALL_REMOVEXATTR:
        return refuse_xattr(node, call);
    case CALL_GETATTR:
    case CALL_LISTXATTR:
    case CALL_FLUSH:
    case CALL_FSYNC:
    case CALL_SYNC:
    case CALL_SCRUB:
    case CALL_OPEN:
    case CALL_LOCK:
    case CALL_TEST_LOCK:
        break;
    }
    return 0;
}
