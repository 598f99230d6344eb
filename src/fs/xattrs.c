// Extended attributes, and the rules that tie some of them to the mode.
#include "fs/acl.h"
#include "fs/change.h"

#include <string.h>
#include <sys/xattr.h>

#define CAPABILITY "security.capability"
// Of one object. The first is all that listxattr can return.
#define MAX_XATTR_NAME_BYTES (64 * KIB)
#define MAX_XATTR_TOTAL_BYTES MIB

static GBytes *find_xattr(const Inode *inode, const char *name)
{
    return inode->details->xattrs ? g_tree_lookup(inode->details->xattrs, name) : NULL;
}

// NULL unless it is there and valid.
static GBytes *find_acl(const Inode *inode, const char *name)
{
    GBytes *acl = find_xattr(inode, name);
    return acl && acl_is_valid(bytes_of(acl)) ? acl : NULL;
}

// Takes the reference to `value`.
static void set_xattr(Change *change, Inode *inode, const char *name, GBytes *value)
{
    if (!inode->details->xattrs)
        details_of(&change->fs->cache, inode)->xattrs = xattrs_new();
    GBytes *before = find_xattr(inode, name);
    if (!before || g_bytes_get_size(before) < g_bytes_get_size(value))
        cache_charge(&change->fs->cache, inode, g_bytes_get_size(value));
    g_tree_insert(inode->details->xattrs, g_strdup(name), value);
    inode->attributes.has_xattrs = true;
    change_touch(change, inode);
    change_add(change, (Record){.type = RECORD_SET_XATTR,
                                .id = inode->attributes.id,
                                .xattr_name = name,
                                .data = bytes_of(value)});
}

static void remove_xattr(Change *change, Inode *inode, const char *name)
{
    if (!inode->details->xattrs || !g_tree_remove(inode->details->xattrs, name))
        return;
    inode->attributes.has_xattrs = g_tree_nnodes(inode->details->xattrs) > 0;
    change_touch(change, inode);
    change_add(
        change,
        (Record){.type = RECORD_REMOVE_XATTR, .id = inode->attributes.id, .xattr_name = name});
}

static void set_bits(Inode *inode, uint32_t which, uint32_t bits)
{
    inode->attributes.mode = (inode->attributes.mode & ~which) | (bits & which);
}

void change_mode(Change *change, Inode *inode, uint32_t permissions)
{
    set_bits(inode, ALLPERMS, permissions);
    GBytes *acl = find_acl(inode, ACCESS_ACL);
    if (acl)
        set_xattr(change, inode, ACCESS_ACL, acl_with_permissions(bytes_of(acl), permissions));
}

void change_drop_privileges(Change *change, Inode *inode)
{
    uint32_t mode = inode->attributes.mode;
    if (S_ISDIR(mode))
        return;
    remove_xattr(change, inode, CAPABILITY);
    // Without the group's x bit, set-gid gives no privilege.
    uint32_t set_id = mode & (mode & S_IXGRP ? S_ISUID | S_ISGID : S_ISUID);
    if (set_id && change->call->caller.drops_set_id) {
        set_bits(inode, set_id, 0);
        change_touch(change, inode);
        change->call->mode_changed = true;
    }
}

void change_inherit_acl(Change *change, Inode *parent, Inode *child)
{
    GBytes *inherited = find_acl(parent, DEFAULT_ACL);
    if (!inherited) {
        set_bits(child, change->call->caller.umask & ACCESSPERMS, 0);
        return;
    }
    Bytes acl = bytes_of(inherited);
    set_bits(child, ACCESSPERMS & ~acl_permissions(acl), 0);
    if (acl_is_extended(acl))
        set_xattr(change, child, ACCESS_ACL, acl_with_permissions(acl, child->attributes.mode));
    if (S_ISDIR(child->attributes.mode))
        set_xattr(change, child, DEFAULT_ACL, g_bytes_ref(inherited));
}

static bool is_acl(const char *name)
{
    return strcmp(name, ACCESS_ACL) == 0 || strcmp(name, DEFAULT_ACL) == 0;
}

static int check_xattr_name(const char *name)
{
    static const char *const namespaces[] = {"user.", "trusted.", "security."};
    if (strlen(name) > NAME_MAX)
        return ERANGE;
    for (size_t i = 0; i < G_N_ELEMENTS(namespaces); i++)
        if (g_str_has_prefix(name, namespaces[i]))
            return name[strlen(namespaces[i])] ? 0 : EINVAL;
    return is_acl(name) ? 0 : EOPNOTSUPP;
}

static int need_named_xattr(Fs *fs, Call *call, Inode **inode)
{
    TRY(need_held(fs, call, call->id, inode));
    TRY(check_xattr_name(call->name));
    return need_xattrs(fs, call, *inode);
}

int work_getxattr(Fs *fs, Call *call)
{
    Inode *inode;
    TRY(need_named_xattr(fs, call, &inode));
    GBytes *value = find_xattr(inode, call->name);
    call->output = bytes_of(value);
    return value ? 0 : ENODATA;
}

static GTreeNode *first_xattr(const Inode *inode)
{
    return inode->details->xattrs ? g_tree_node_first(inode->details->xattrs) : NULL;
}

int work_listxattr(Fs *fs, Call *call)
{
    Inode *inode;
    TRY(need_held(fs, call, call->id, &inode));
    TRY(need_xattrs(fs, call, inode));
    GByteArray *names = g_byte_array_new();
    for (GTreeNode *node = first_xattr(inode); node; node = g_tree_node_next(node)) {
        const char *name = g_tree_node_key(node);
        if (call->caller.uid == 0 || !g_str_has_prefix(name, "trusted."))
            g_byte_array_append(names, (const uint8_t *)name, (guint)strlen(name) + 1);
    }
    call->progress.owned_output = g_byte_array_free_to_bytes(names);
    call->output = bytes_of(call->progress.owned_output);
    return 0;
}

static int check_room_for_xattr(const Inode *inode, const char *name, size_t value_bytes)
{
    size_t name_bytes = strlen(name) + 1;
    for (GTreeNode *node = first_xattr(inode); node; node = g_tree_node_next(node)) {
        if (strcmp(g_tree_node_key(node), name) != 0) {
            name_bytes += strlen(g_tree_node_key(node)) + 1;
            value_bytes += g_bytes_get_size(g_tree_node_value(node));
        }
    }
    return name_bytes <= MAX_XATTR_NAME_BYTES && value_bytes <= MAX_XATTR_TOTAL_BYTES ? 0 : ENOSPC;
}

static int check_setxattr(const Call *call, const Inode *inode)
{
    bool exists = find_xattr(inode, call->name);
    if (call->data.size > MAX_XATTR_VALUE_BYTES)
        return E2BIG;
    if (exists && (call->flags & XATTR_CREATE))
        return EEXIST;
    if (!exists && (call->flags & XATTR_REPLACE))
        return ENODATA;
    if (is_acl(call->name) && !acl_is_valid(call->data))
        return EINVAL;
    return check_room_for_xattr(inode, call->name, call->data.size);
}

int work_setxattr(Fs *fs, Call *call)
{
    Inode *inode;
    TRY(need_named_xattr(fs, call, &inode));
    TRY(check_setxattr(call, inode));
    TRY(need_space(fs, call, call->data.size, 0));

    Change change;
    change_begin(&change, fs, call);
    change.disk_bytes = call->data.size;
    change_touch(&change, inode);
    bool sets_mode = strcmp(call->name, ACCESS_ACL) == 0;
    if (sets_mode) {
        set_bits(inode, ACCESSPERMS | (call->caller.drops_set_id ? S_ISGID : 0),
                 acl_permissions(call->data));
        call->mode_changed = true;
    }
    if (sets_mode && !acl_is_extended(call->data))
        remove_xattr(&change, inode, call->name);
    else
        set_xattr(&change, inode, call->name, g_bytes_new(call->data.data, call->data.size));
    change_submit(&change);
    return 0;
}

int work_removexattr(Fs *fs, Call *call)
{
    Inode *inode;
    TRY(need_named_xattr(fs, call, &inode));
    if (!find_xattr(inode, call->name))
        return is_acl(call->name) ? 0 : ENODATA;

    Change change;
    change_begin(&change, fs, call);
    remove_xattr(&change, inode, call->name);
    change_submit(&change);
    return 0;
}
