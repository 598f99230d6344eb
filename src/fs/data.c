// A file's bytes, and which of its pages are allocated.
//
// Most files are dense: their pages are those below their size, and nothing more need be known.
// Only a sparse file has its list of pages loaded.
#include "fs/change.h"
#include "fs/pages.h"

#include <linux/falloc.h>
#include <linux/fs.h>
#include <string.h>

#define SMALL_FILE_BYTES (256 * KIB)

static int need_file(Fs *fs, Call *call, Inode **file)
{
    TRY(need_held(fs, call, call->id, file));
    uint32_t mode = (*file)->attributes.mode;
    if (S_ISREG(mode))
        return 0;
    return S_ISDIR(mode) ? EISDIR : EINVAL;
}

bool is_small_file(const Inode *inode)
{
    const Attributes *attributes = &inode->attributes;
    return S_ISREG(attributes->mode) && attributes->size > 0 &&
           attributes->size <= SMALL_FILE_BYTES;
}

int check_file_range(Fs *fs, Range range)
{
    uint64_t limit = replica_terms(fs->replica).max_file_bytes;
    return range.offset <= limit && range.length <= limit - range.offset ? 0 : EFBIG;
}

static Range dense_pages(const Inode *file)
{
    return (Range){0, round_up(file->attributes.size, PAGE_BYTES)};
}

static uint64_t allocated_within(const Inode *file, Range pages)
{
    return file->attributes.sparse ? pages_count(file->details->pages, pages)
                                   : range_overlap(dense_pages(file), pages).length;
}

static uint64_t unallocated_within(const Inode *file, Range pages)
{
    return pages.length - allocated_within(file, pages);
}

// Sets the size, allocates `added` and frees `freed`; both are whole pages.
static void reshape(Fs *fs, Inode *file, uint64_t size, Range added, Range freed)
{
    Attributes *attributes = &file->attributes;
    uint64_t allocated =
        attributes->allocated + unallocated_within(file, added) - allocated_within(file, freed);
    uint64_t dense_end = round_up(size, PAGE_BYTES);
    bool stays_dense = !attributes->sparse && allocated == dense_end &&
                       range_end(added) <= dense_end && freed.length == 0;
    if (!stays_dense) {
        if (!attributes->sparse) {
            details_of(&fs->cache, file)->pages = pages_new();
            details_of(&fs->cache, file)->pages_loaded = UINT64_MAX;
            pages_add(file->details->pages, dense_pages(file));
        }
        pages_remove(file->details->pages, freed);
        pages_add(file->details->pages, added);
        attributes->sparse = !pages_are_dense(file->details->pages, size);
        if (!attributes->sparse)
            g_clear_pointer(&details_of(&fs->cache, file)->pages, g_array_unref);
    }
    attributes->size = size;
    attributes->allocated = allocated;
}

void change_size(Change *change, Inode *file, uint64_t size)
{
    Range cut = {0};
    if (size <= file->attributes.size) {
        file->has_only_grown = false;
        cut = range_between(size, MAX_FILE_BYTES);
        change_add(
            change,
            (Record){.type = RECORD_TRUNCATE, .id = file->attributes.id, .range = {size, 0}});
    }
    reshape(change->fs, file, size, (Range){0}, pages_within(cut));
    change->file = file;
    change->hole = cut;
    change_modify(change, file);
}

// Past the end of what the brick gave there are only zeros, and what the overlay has.
static void assemble(Call *call, const Inode *file, Range range)
{
    Bytes stored = bytes_of(call->progress.fetched);
    if (!file->details->overlay && stored.size >= range.length) {
        call->output = (Bytes){stored.data, range.length};
        return;
    }
    uint8_t *bytes = g_malloc(range.length);
    size_t copied = MIN(stored.size, range.length);
    if (copied > 0)
        memcpy(bytes, stored.data, copied);
    memset(bytes + copied, 0, range.length - copied);
    overlay_apply(file->details->overlay, range, bytes);
    call->progress.owned_output = g_bytes_new_take(bytes, range.length);
    call->output = (Bytes){bytes, range.length};
}

static int need_stored(Fs *fs, Call *call, const Inode *file, Range range)
{
    scout_read(fs, file);
    TRY(prefetch_await(fs, call, call->id));
    call->progress.fetched = prefetch_take(fs, file, range);
    if (call->progress.fetched)
        return 0;
    // The query is for all that was asked, since the file may grow before the answer comes.
    return fetch(fs, call,
                 &(Query){.type = QUERY_READ,
                          .id = call->id,
                          .from = range.offset,
                          .limit = (uint32_t)call->range.length});
}

int work_read(Fs *fs, Call *call)
{
    Inode *file;
    TRY(need_file(fs, call, &file));
    if (call->range.length > UINT32_MAX || call->range.offset > INT64_MAX)
        return EINVAL;
    Range range = range_overlap(call->range, (Range){0, file->attributes.size});
    if (range.length == 0)
        return 0;
    if (!call->progress.fetched && !overlay_covers(file->details->overlay, range))
        TRY(need_stored(fs, call, file, range));
    assemble(call, file, range);
    return 0;
}

// Gathers what any change to the bytes needs, and begins it.
static int begin_data_change(Fs *fs, Call *call, Inode *file, Range added, Change *change)
{
    TRY(need_xattrs(fs, call, file));
    TRY(need_pages(fs, call, file));
    uint64_t disk_bytes = unallocated_within(file, added);
    TRY(need_space(fs, call, disk_bytes, 0));

    change_begin(change, fs, call);
    change->file = file;
    change->disk_bytes = disk_bytes;
    change_drop_privileges(change, file);
    return 0;
}

int work_write(Fs *fs, Call *call)
{
    Inode *file;
    Change change;
    TRY(need_file(fs, call, &file));
    Range range = {call->at_end ? file->attributes.size : call->range.offset, call->data.size};
    if (range.length == 0)
        return 0;
    TRY(check_file_range(fs, range));
    TRY(begin_data_change(fs, call, file, pages_touched(range), &change));

    // The record carries the attributes that change, so that neighbouring writes can merge.
    Attributes *attributes = &file->attributes;
    file->has_only_grown &= range.offset >= attributes->size;
    reshape(fs, file, MAX(attributes->size, range_end(range)), pages_touched(range), (Range){0});
    attributes->mtime = attributes->ctime = fs->config.clock->wall;
    WriteRecord write = {range.offset,      attributes->size,   attributes->allocated,
                         attributes->mtime, attributes->sparse, file->has_only_grown};
    change_add(&change,
               (Record){.type = RECORD_WRITE, .id = call->id, .data = call->data, .write = write});
    change_submit(&change);
    return 0;
}

int work_fallocate(Fs *fs, Call *call)
{
    unsigned kind = call->flags & ~(unsigned)FALLOC_FL_KEEP_SIZE;
    bool keeps_size = call->flags & FALLOC_FL_KEEP_SIZE;
    bool allocates = kind == 0 || kind == FALLOC_FL_ZERO_RANGE;
    if (!allocates && (kind != FALLOC_FL_PUNCH_HOLE || !keeps_size))
        return EOPNOTSUPP;

    Inode *file;
    Change change;
    Range range = call->range;
    TRY(need_file(fs, call, &file));
    if (range.length == 0)
        return EINVAL;
    TRY(check_file_range(fs, range));
    Range added = allocates ? pages_touched(range) : (Range){0};
    TRY(begin_data_change(fs, call, file, added, &change));

    if (kind != 0) {
        change_add(&change, (Record){.type = RECORD_PUNCH, .id = call->id, .range = range});
        change.hole = range;
        file->has_only_grown = false;
    }
    if (allocates)
        change_add(&change, (Record){.type = RECORD_ALLOCATE, .id = call->id, .range = range});
    uint64_t size = MAX(file->attributes.size, keeps_size ? 0 : range_end(range));
    reshape(fs, file, size, added, allocates ? (Range){0} : pages_within(range));
    change_modify(&change, file);
    change_submit(&change);
    return 0;
}

int work_seek(Fs *fs, Call *call)
{
    Inode *file;
    TRY(need_file(fs, call, &file));
    if (call->flags != SEEK_DATA && call->flags != SEEK_HOLE)
        return EINVAL;
    uint64_t offset = call->range.offset;
    uint64_t size = file->attributes.size;
    if (offset >= size)
        return ENXIO;
    TRY(need_pages(fs, call, file));

    Range dense = dense_pages(file);
    const Range *run = file->attributes.sparse ? pages_next(file->details->pages, offset) : &dense;
    if (call->flags == SEEK_HOLE) {
        call->found_offset = run && run->offset <= offset ? MIN(range_end(*run), size) : offset;
        return 0;
    }
    if (!run || run->offset >= size)
        return ENXIO;
    call->found_offset = MAX(run->offset, offset);
    return 0;
}
