// What calls change, and what they give.
#include "model.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

typedef struct Edit {
    Volume *volume;
    const Call *call;
    Stamp stamp;
    GPtrArray *touched;
} Edit;

bool call_is_change(const Call *call)
{
    switch (call->type) {
    case CALL_MAKE:
    case CALL_LINK:
    case CALL_UNLINK:
    case CALL_RMDIR:
    case CALL_RENAME:
    case CALL_SETATTR:
    case CALL_WRITE:
    case CALL_FALLOCATE:
    case CALL_SETXATTR:
    case CALL_REMOVEXATTR:
        return true;
    default:
        return false;
    }
}

bool call_gives_attributes(const Call *call)
{
    return call->type == CALL_LOOKUP || call->type == CALL_MAKE || call->type == CALL_LINK ||
           call->type == CALL_GETATTR || call->type == CALL_SETATTR || call->type == CALL_OPEN;
}

uint64_t model_write_offset(const Node *file, const Call *call)
{
    return call->at_end ? file->attributes.size : call->range.offset;
}

Node *model_child(const Volume *volume, ObjectId id, const char *name)
{
    const Name *found = node_find_name(volume_find(volume, id), name);
    return found ? volume_find(volume, found->child) : NULL;
}

bool model_is_idle_change(const Volume *volume, const Call *call)
{
    if (call->type == CALL_RENAME)
        return model_child(volume, call->id, call->name) ==
               model_child(volume, call->other, call->other_name);
    return call->type == CALL_WRITE && call->data.size == 0;
}

static void touch(Edit *edit, Node *node)
{
    node->attributes.ctime = edit->stamp.time;
    if (!g_ptr_array_find(edit->touched, node, NULL))
        g_ptr_array_add(edit->touched, node);
}

static void modify(Edit *edit, Node *node)
{
    touch(edit, node);
    node->attributes.mtime = edit->stamp.time;
}

// Works out afresh the attributes that follow from an object's contents.
static void recount(const Volume *volume, Node *node)
{
    Attributes *attributes = &node->attributes;
    attributes->has_xattrs = g_tree_nnodes(node->xattrs) > 0;
    if (S_ISREG(attributes->mode)) {
        attributes->allocated = node_allocated_bytes(node);
        attributes->sparse = node_is_sparse(node);
    } else if (S_ISDIR(attributes->mode) && attributes->links > 0) {
        attributes->size = (uint64_t)g_tree_nnodes(node->names);
        attributes->links = 2;
        FOR_EACH_ITEM (item, node->names) {
            Node *child = volume_find(volume, ((const Name *)g_tree_node_value(item))->child);
            if (S_ISDIR(child->attributes.mode)) {
                child->attributes.parent = attributes->id;
                attributes->links++;
            }
        }
    }
}

// A name that is there already keeps its place in listings.
static void put_name(Edit *edit, Node *directory, const char *text, Node *child)
{
    const Name *before = node_find_name(directory, text);
    node_set_name(directory, text,
                  (Name){child->attributes.id, before ? before->cookie : edit->stamp.serial});
    modify(edit, directory);
    touch(edit, child);
}

static void remove_name(Edit *edit, Node *directory, const char *text)
{
    g_tree_remove(directory->names, text);
    modify(edit, directory);
}

static void lose_link(Edit *edit, Node *node)
{
    node->attributes.links = S_ISDIR(node->attributes.mode) ? 0 : node->attributes.links - 1;
    touch(edit, node);
}

static void make(Edit *edit, Node *directory)
{
    const Call *call = edit->call;
    Node *node = volume_add(edit->volume, edit->stamp.made);
    Attributes *attributes = &node->attributes;
    attributes->mode = call->make.mode & ~call->caller.umask;
    attributes->uid = call->caller.uid;
    attributes->gid = call->caller.gid;
    attributes->links = 1;
    attributes->atime = attributes->mtime = edit->stamp.time;
    if (directory->attributes.mode & S_ISGID) {
        attributes->gid = directory->attributes.gid;
        attributes->mode |= S_ISDIR(attributes->mode) ? S_ISGID : 0;
    }
    if (S_ISCHR(attributes->mode) || S_ISBLK(attributes->mode))
        attributes->device = call->make.device;
    if (S_ISLNK(attributes->mode)) {
        attributes->mode = S_IFLNK | ACCESSPERMS;
        attributes->size = call->data.size;
        node->target = g_bytes_new(call->data.data, call->data.size);
    }
    put_name(edit, directory, call->name, node);
}

static void move(Edit *edit, Node *directory)
{
    const Call *call = edit->call;
    Node *source = model_child(edit->volume, call->id, call->name);
    Node *target = model_child(edit->volume, call->other, call->other_name);
    put_name(edit, volume_find(edit->volume, call->other), call->other_name, source);
    if (call->flags == RENAME_EXCHANGE) {
        put_name(edit, directory, call->name, target);
        return;
    }
    remove_name(edit, directory, call->name);
    if (target)
        lose_link(edit, target);
}

static void drop_privileges(const Call *call, Node *node)
{
    uint32_t *mode = &node->attributes.mode;
    if (S_ISDIR(*mode))
        return;
    g_tree_remove(node->xattrs, "security.capability");
    if (call->caller.drops_set_id)
        *mode &= ~(uint32_t)(*mode & S_IXGRP ? S_ISUID | S_ISGID : S_ISUID);
}

static void set_attributes(Edit *edit, Node *node)
{
    const AttributeChange *change = &edit->call->change;
    Attributes *attributes = &node->attributes;
    if ((change->fields & (CHANGE_UID | CHANGE_GID | CHANGE_SIZE)) ||
        edit->call->caller.drops_set_id)
        drop_privileges(edit->call, node);
    if (change->fields & CHANGE_SIZE) {
        // As on ext4, growing a file keeps the pages that were set aside past its end.
        if (change->size <= attributes->size)
            node_truncate(node, change->size);
        attributes->size = change->size;
        modify(edit, node);
    }
    if (change->fields & CHANGE_MODE)
        attributes->mode = (attributes->mode & S_IFMT) | change->mode;
    if (change->fields & CHANGE_UID)
        attributes->uid = change->uid;
    if (change->fields & CHANGE_GID)
        attributes->gid = change->gid;
    if (change->fields & CHANGE_ATIME)
        attributes->atime = change->atime;
    if (change->fields & CHANGE_MTIME)
        attributes->mtime = change->mtime;
}

static void change_bytes(Edit *edit, Node *file)
{
    const Call *call = edit->call;
    uint64_t end = model_write_offset(file, call) + call->data.size;
    if (call->type == CALL_WRITE) {
        node_write(file, end - call->data.size, call->data);
    } else {
        if (call->flags & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
            node_punch(file, call->range);
        if (!(call->flags & FALLOC_FL_PUNCH_HOLE))
            node_allocate(file, call->range);
        end = call->flags & FALLOC_FL_KEEP_SIZE ? 0 : range_end(call->range);
    }
    file->attributes.size = MAX(file->attributes.size, end);
    drop_privileges(call, file);
    modify(edit, file);
}

static void apply(Edit *edit, Node *node)
{
    const Call *call = edit->call;
    touch(edit, node);
    if (call->type == CALL_MAKE) {
        make(edit, node);
    } else if (call->type == CALL_LINK) {
        Node *object = volume_find(edit->volume, call->other);
        object->attributes.links++;
        put_name(edit, node, call->name, object);
    } else if (call->type == CALL_UNLINK || call->type == CALL_RMDIR) {
        lose_link(edit, model_child(edit->volume, call->id, call->name));
        remove_name(edit, node, call->name);
    } else if (call->type == CALL_RENAME) {
        move(edit, node);
    } else if (call->type == CALL_SETATTR) {
        set_attributes(edit, node);
    } else if (call->type == CALL_SETXATTR) {
        node_set_xattr(node, call->name, call->data);
    } else if (call->type == CALL_REMOVEXATTR) {
        g_tree_remove(node->xattrs, call->name);
    } else {
        change_bytes(edit, node);
    }
}

Touched model_change(Volume *volume, const Call *call, Stamp stamp)
{
    g_autoptr(GPtrArray) touched = g_ptr_array_new();
    apply(&(Edit){volume, call, stamp, touched}, volume_find(volume, call->id));
    Touched result = {0};
    FOR_EACH_POINTER (Node, node, touched) {
        recount(volume, node);
        result.ids[result.count++] = node->attributes.id;
    }
    return result;
}

static uint64_t seek(const Node *file, const Call *call)
{
    uint64_t offset = call->range.offset;
    Range run;
    bool in_data = node_next_run(file, offset, &run) && run.offset <= offset;
    if (call->flags == SEEK_DATA)
        return in_data ? offset : run.offset;
    return in_data ? MIN(range_end(run), file->attributes.size) : offset;
}

static GBytes *list_xattrs(const Node *node, const Caller *caller)
{
    GString *names = g_string_new(NULL);
    FOR_EACH_ITEM (item, node->xattrs) {
        const char *name = g_tree_node_key(item);
        if (caller->uid == 0 || !g_str_has_prefix(name, "trusted."))
            g_string_append_len(names, name, (gssize)strlen(name) + 1);
    }
    return g_string_free_to_bytes(names);
}

Outcome model_result(const Volume *volume, const Call *call, ObjectId made)
{
    const Node *node = volume_find(volume, call->id);
    switch (call->type) {
    case CALL_LOOKUP:
        return (Outcome){.attributes = &model_child(volume, call->id, call->name)->attributes};
    case CALL_MAKE:
        return (Outcome){.attributes = &volume_find(volume, made)->attributes};
    case CALL_LINK:
        return (Outcome){.attributes = &volume_find(volume, call->other)->attributes};
    case CALL_OPEN:
    case CALL_GETATTR:
    case CALL_SETATTR:
        return (Outcome){.attributes = &node->attributes};
    case CALL_READLINK:
        return (Outcome){.output = g_bytes_ref(node->target)};
    case CALL_READ:
        return (Outcome){.output = node_read(node, call->range)};
    case CALL_SEEK:
        return (Outcome){.found_offset = seek(node, call)};
    case CALL_GETXATTR:
        return (Outcome){.output = g_bytes_ref(g_tree_lookup(node->xattrs, call->name))};
    case CALL_LISTXATTR:
        return (Outcome){.output = list_xattrs(node, &call->caller)};
    default:
        return (Outcome){0};
    }
}
