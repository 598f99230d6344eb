#include "fs/change.h"

void change_begin(Change *change, Fs *fs, Call *call)
{
    *change = (Change){.fs = fs, .call = call};
}

void change_add(Change *change, Record record)
{
    g_assert(change->record_count < MAX_CHANGE_RECORDS);
    change->records[change->record_count++] = record;
}

void change_touch(Change *change, Inode *inode)
{
    inode->attributes.ctime = change->fs->config.clock->wall;
    for (size_t i = 0; i < change->inode_count; i++)
        if (change->inodes[i] == inode)
            return;
    g_assert(change->inode_count < MAX_CHANGED_INODES && !inode->is_outdated &&
             has_exclusive(change->fs, inode->attributes.id));
    change->inodes[change->inode_count++] = inode;
}

void change_modify(Change *change, Inode *inode)
{
    change_touch(change, inode);
    inode->attributes.mtime = inode->attributes.ctime;
}

Inode *change_make(Change *change, Attributes attributes)
{
    g_assert(change->record_count == 0);
    attributes.atime = change->fs->config.clock->wall;
    Inode *inode = cache_add(&change->fs->cache, &attributes);
    change_modify(change, inode);
    change_add(change, (Record){.type = RECORD_ATTRIBUTES}); // filled in by change_submit
    change->born = inode;
    if (S_ISDIR(attributes.mode))
        directory_learn(directory_of(&change->fs->cache, inode), 0, UINT64_MAX);
    if (S_ISREG(attributes.mode)) {
        inode->has_only_grown = true;
        change->file = inode;
        change->hole = (Range){0, MAX_FILE_BYTES};
    }
    return inode;
}

void change_name(Change *change, Inode *directory, const char *text, Inode *child, Cookie cookie)
{
    Cache *cache = &change->fs->cache;
    const Name *before = cache_find_name(cache, directory, text);
    if (before && before->child) {
        directory->attributes.size--;
        if (S_ISDIR(cache_find(cache, before->child)->attributes.mode))
            directory->attributes.links--;
    }
    if (child) {
        directory->attributes.size++;
        if (S_ISDIR(child->attributes.mode)) {
            directory->attributes.links++;
            child->attributes.parent = directory->attributes.id;
        }
        change_touch(change, child);
    }
    change_modify(change, directory);
    g_assert(change->name_count < G_N_ELEMENTS(change->names));
    change->names[change->name_count++] =
        cache_set_name(cache, directory, text, child ? child->attributes.id : 0, cookie);
}

void change_drop_link(Change *change, Inode *inode)
{
    Attributes *attributes = &inode->attributes;
    attributes->links = S_ISDIR(attributes->mode) ? 0 : attributes->links - 1;
    change_touch(change, inode);
    doom_if_unused(change->fs, inode);
}

static void on_data_placed(void *context, Range range, const Block *block, size_t at)
{
    Change *change = context;
    overlay_put_data(&change->fs->cache.overlays,
                     &details_of(&change->fs->cache, change->file)->overlay, range, block, at);
}

static void add_attribute_records(Change *change)
{
    for (size_t i = 0; i < change->inode_count; i++) {
        const Inode *inode = change->inodes[i];
        Record record = {
            .type = RECORD_ATTRIBUTES, .id = inode->attributes.id, .attributes = inode->attributes};
        if (inode == change->born)
            change->records[0] = record;
        else
            change_add(change, record);
    }
}

static void pin_all(Change *change, BlockNumber block)
{
    Cache *cache = &change->fs->cache;
    for (size_t i = 0; i < change->name_count; i++)
        cache_pin(cache, &change->names[i]->item, block);
    for (size_t i = 0; i < change->inode_count; i++)
        cache_pin(cache, &change->inodes[i]->item, block);
    if (change->file) {
        prefetch_forget_file(change->fs, change->file->attributes.id);
        cache_pin(cache, &change->file->item, block);
        overlay_put_hole(&cache->overlays, &details_of(&change->fs->cache, change->file)->overlay,
                         change->hole, block);
    }
}

static bool must_be_stable(const Change *change)
{
    const FsConfig *config = &change->fs->config;
    return config->stable_changes || (config->stable_names && change->name_count > 0) ||
           (change->call->type == CALL_WRITE && (change->call->flags & WRITE_SYNCS));
}

void change_submit(Change *change)
{
    Call *call = change->call;
    add_attribute_records(change);
    Submission submission = {
        .call = {change->records, change->record_count, on_data_placed, change},
        .disk_bytes = change->disk_bytes,
        .inodes = change->born != NULL,
        .stable = call && must_be_stable(change),
        .waiter = call ? &call->progress.waiter : NULL,
    };
    pin_all(change, wb_submit(change->fs->wb, &submission));
    if (call)
        call->changed = true;
}
