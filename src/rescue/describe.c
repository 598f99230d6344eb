// The file is the newer of the two, so the former index gives only what a file does not show. That
// includes the checksums of a file that has not changed, so that rot does not become the truth.
#include "rescue/describe.h"

#include "rescue/gluster.h"
#include "rescue/xattr_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

// A name counts as so many bytes of data.
#define WORK_PER_NAME (16 * KIB)
// An interrupted import repeats no more than this, and the file that it was reading.
#define WORK_PER_COMMIT (64 * MIB)

static bool note_work(Describer *describer, uint64_t work, GError **error)
{
    const Import *import = describer->import;
    if (!import)
        return true;
    describer->work += work;
    import->progress(import->context, describer->work,
                     import->census.bytes + import->census.names * WORK_PER_NAME);
    if (describer->work - describer->saved_work < WORK_PER_COMMIT)
        return true;
    describer->saved_work = describer->work;
    return database_commit(describer->chunks.index, error);
}

static Timestamp timestamp_of(struct timespec time)
{
    return (Timestamp){time.tv_sec, (uint32_t)time.tv_nsec};
}

static Attributes attributes_of(const Describer *describer, ObjectId id, const Found *found)
{
    const struct stat *status = &found->status;
    const Attributes *former = &found->former;
    Attributes attributes = {
        .id = id,
        .atime = timestamp_of(status->st_atim),
        .mtime = timestamp_of(status->st_mtim),
        .ctime = timestamp_of(status->st_ctim),
        .mode = id == ROOT_ID && !describer->import ? S_IFDIR | 0755 : status->st_mode,
        .uid = status->st_uid,
        .gid = status->st_gid,
        .device = (uint32_t)status->st_rdev,
    };
    if (!former->id || describer->import)
        return attributes;
    if (id == ROOT_ID ||
        look_of(former, describer->privileged).mode == (status->st_mode & ALLPERMS))
        attributes.mode = former->mode;
    if (id == ROOT_ID || !describer->privileged) {
        attributes.uid = former->uid;
        attributes.gid = former->gid;
    }
    // Set-id bits were given to one owner.
    if (attributes.uid != former->uid || attributes.gid != former->gid)
        attributes.mode &= ~(uint32_t)(S_ISUID | S_ISGID);
    return attributes;
}

static bool put_xattr(Describer *describer, Attributes *attributes, const char *name, Bytes value,
                      GError **error)
{
    attributes->has_xattrs = true;
    return database_run(describer->chunks.index, "INSERT OR REPLACE INTO xattrs VALUES (?, ?, ?)",
                        VALUES(number_value(attributes->id), name_value(name), bytes_value(value)),
                        error);
}

typedef struct XattrTaker {
    Describer *describer;
    Attributes *attributes;
} XattrTaker;

static bool take_xattr(void *context, const char *name, Bytes value, GError **error)
{
    const XattrTaker *taker = context;
    if (!taker->describer->import->census.is_gluster || !gluster_owns_xattr(name))
        return put_xattr(taker->describer, taker->attributes, name, value, error);
    gluster_take_times(name, value, taker->attributes);
    return true;
}

static bool copy_xattrs(Describer *describer, ObjectId from, Attributes *attributes, GError **error)
{
    if (!from)
        return true;
    g_auto(Rows) rows =
        database_select(describer->former, "SELECT name, value FROM xattrs WHERE id = ?",
                        VALUES(number_value(from)));
    for (EntryName name; rows_next(&rows) && rows_name(&rows, 0, &name);) {
        if (!put_xattr(describer, attributes, name.text, rows_bytes(&rows, 1), error))
            return false;
    }
    return true;
}

static bool put_chunk(Describer *describer, Chunk chunk, Attributes *file, GError **error)
{
    chunk.id = file->id;
    chunk.changed = describer->position;
    chunk.wanted_in_row = 0;
    file->allocated += page_set_bytes(chunk.pages);
    file->sparse |= (chunk.pages & ~chunk_pages(chunk.number, (Range){0, file->size})) != 0;
    if (chunk.wanted && describer->import)
        return fail(error, EIO, "cannot be read; check the disk");
    return chunks_put(&describer->chunks, &chunk, error) &&
           note_work(describer, page_set_bytes(chunk.pages), error);
}

static bool is_unchanged(const Attributes *file, const Attributes *former)
{
    return former->id && former->size == file->size &&
           former->mtime.seconds == file->mtime.seconds &&
           former->mtime.nanoseconds == file->mtime.nanoseconds;
}

// Sets *offset to where the former index gives out.
static bool copy_chunks(Describer *describer, ObjectId from, Attributes *file, uint64_t *offset,
                        GError **error)
{
    g_auto(Rows) rows = database_select(
        describer->former, SELECT_CHUNK "WHERE id = ? ORDER BY number", VALUES(number_value(from)));
    for (Chunk chunk; rows_next_chunk(&rows, &chunk);
         *offset = range_end(chunk_range(chunk.number))) {
        if (!put_chunk(describer, chunk, file, error))
            return false;
    }
    if (rows_check(&rows, NULL))
        *offset = file->size;
    return true;
}

static uint64_t seek(Descriptor descriptor, uint64_t offset, int whence, uint64_t size)
{
    off_t found = lseek(descriptor, (off_t)offset, whence);
    return found >= 0                              ? MIN((uint64_t)found, size)
           : errno == ENXIO || whence == SEEK_HOLE ? size
                                                   : offset;
}

// A page that cannot be read is wanted, so that it is never taken for zeros.
static void sum_page(Descriptor descriptor, Chunk *chunk, unsigned page)
{
    uint8_t bytes[PAGE_BYTES];
    ssize_t size = read_at(descriptor, bytes, PAGE_BYTES, page_range(chunk->number, page).offset);
    chunk->pages |= page_bit(page);
    chunk->wanted |= size < 0 ? page_bit(page) : 0;
    chunk->sums[page] = size < 0 ? SUM_UNKNOWN : page_sum((Bytes){bytes, (size_t)size});
}

static bool sum_chunks(Describer *describer, Descriptor descriptor, uint64_t offset,
                       Attributes *file, GError **error)
{
    Chunk chunk = {0};
    while (offset < file->size &&
           (offset = seek(descriptor, offset, SEEK_DATA, file->size)) < file->size) {
        uint64_t hole = seek(descriptor, offset, SEEK_HOLE, file->size);
        for (offset = round_down(offset, PAGE_BYTES); offset < hole; offset += PAGE_BYTES) {
            if (chunk.number != offset / CHUNK_BYTES) {
                if (chunk.pages && !put_chunk(describer, chunk, file, error))
                    return false;
                chunk = (Chunk){.number = offset / CHUNK_BYTES};
            }
            sum_page(descriptor, &chunk, offset / PAGE_BYTES % PAGES_PER_CHUNK);
        }
    }
    return !chunk.pages || put_chunk(describer, chunk, file, error);
}

static bool describe_file(Describer *describer, const Found *found, Attributes *file,
                          GError **error)
{
    file->size = (uint64_t)found->status.st_size;
    uint64_t offset = 0;
    g_auto(Descriptor) descriptor = open_file(found->parent, found->name, O_RDONLY, 0);
    if (descriptor < 0)
        return fail_errno(error, "cannot be read");
    if ((is_unchanged(file, &found->former) &&
         !copy_chunks(describer, found->former.id, file, &offset, error)) ||
        !sum_chunks(describer, descriptor, offset, file, error))
        return false;
    file->sparse |= file->allocated != round_up(file->size, PAGE_BYTES);
    return true;
}

static bool describe_symlink(Describer *describer, const Found *found, Attributes *link,
                             GError **error)
{
    char target[MAX_TARGET_BYTES];
    ssize_t size = readlinkat(found->parent, found->name, target, sizeof target);
    if (size <= 0)
        return fail_errno(error, "cannot be read");
    link->size = (uint64_t)size;
    return database_run(
        describer->chunks.index, "INSERT INTO targets VALUES (?, ?)",
        VALUES(number_value(link->id), bytes_value((Bytes){(uint8_t *)target, link->size})), error);
}

bool describe_object(Describer *describer, ObjectId id, const Found *found, Attributes *attributes,
                     GError **error)
{
    *attributes = attributes_of(describer, id, found);
    return (describer->import ? for_each_xattr(found->parent, found->name, take_xattr,
                                               &(XattrTaker){describer, attributes}, error)
                              : copy_xattrs(describer, found->former.id, attributes, error)) &&
           note_work(describer, WORK_PER_NAME, error) &&
           (!S_ISREG(attributes->mode) || describe_file(describer, found, attributes, error)) &&
           (!S_ISLNK(attributes->mode) || describe_symlink(describer, found, attributes, error));
}

bool describe_former_object(Describer *describer, ObjectId id, const Attributes *former,
                            Attributes *attributes, GError **error)
{
    *attributes = *former;
    attributes->id = id;
    attributes->links = 0;
    attributes->has_xattrs = false;
    return copy_xattrs(describer, former->id, attributes, error);
}
