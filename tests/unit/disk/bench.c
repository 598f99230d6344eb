#include "unit/disk/bench.h"

#include <inttypes.h>
#include <string.h>

#define STREAM 1
#define CALLS_PER_REPLAYED_BATCH 7

static void name_free(void *item)
{
    Name *name = item;
    g_free(name->text);
    g_free(name);
}

static void object_free(void *item)
{
    Object *object = item;
    g_byte_array_unref(object->data);
    g_ptr_array_unref(object->names);
    g_hash_table_unref(object->xattrs);
    g_free(object);
}

static Timestamp tick(Bench *bench)
{
    bench->counter++;
    return (Timestamp){1000000000 + (int64_t)bench->counter, bench->counter * 7919 % SECOND};
}

// One block for each record. The blocks before a call's last are marked by `ends_call`.
static void emit(Bench *bench, Record record, bool ends_call)
{
    bench->position.block++;
    Block *block = block_begin(bench->position, (Position){0}, record_size(&record));
    block_add(block, &record);
    block_finish(block, ends_call);
    g_ptr_array_add(bench->history, block);
    g_ptr_array_add(bench->journal, block);
}

void bench_emit(Bench *bench, Record record)
{
    emit(bench, record, false);
}

static void emit_attributes(Bench *bench, const Object *object, bool ends_call)
{
    emit(bench, (Record){.type = RECORD_ATTRIBUTES, .attributes = object->attributes}, ends_call);
}

void do_setattr(Bench *bench, Object *object)
{
    object->attributes.ctime = tick(bench);
    emit_attributes(bench, object, true);
}

static Object *new_object(Bench *bench, ObjectId id, ObjectId parent, uint32_t mode)
{
    Timestamp now = tick(bench);
    Object *object = g_new0(Object, 1);
    object->attributes = (Attributes){.id = id,
                                      .parent = S_ISDIR(mode) ? parent : 0,
                                      .mode = mode,
                                      .links = 1,
                                      .atime = now,
                                      .mtime = now,
                                      .ctime = now};
    object->data = g_byte_array_new();
    object->names = g_ptr_array_new_with_free_func(name_free);
    object->xattrs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_ptr_array_add(bench->objects, object);
    emit_attributes(bench, object, id == ROOT_ID);
    return object;
}

Bench *bench_open(void)
{
    Bench *bench = g_new0(Bench, 1);
    bench->objects = g_ptr_array_new_with_free_func(object_free);
    bench->path = BRICK;
    bench->journal = g_ptr_array_new();
    bench->history = g_ptr_array_new_with_free_func((GDestroyNotify)block_unref);
    bench->log = capture_log();
    bench_recover(bench);
    bench->position.stream = STREAM;
    bench->root = new_object(bench, ROOT_ID, ROOT_ID, S_IFDIR | 0755);
    return bench;
}

void bench_close(Bench *bench)
{
    store_close(bench->store);
    g_ptr_array_unref(bench->objects);
    g_ptr_array_unref(bench->journal);
    g_ptr_array_unref(bench->history);
    g_free(bench);
}

static bool apply_calls(Bench *bench, unsigned calls, GError **error)
{
    g_autoptr(GPtrArray) blocks = g_ptr_array_new();
    while (calls > 0 && bench->applied < bench->journal->len) {
        Block *block = bench->journal->pdata[bench->applied++];
        g_ptr_array_add(blocks, block);
        calls -= block->ends_call;
    }
    return store_apply(bench->store, blocks, error);
}

bool bench_try_apply(Bench *bench, GError **error)
{
    return apply_calls(bench, UINT_MAX, error);
}

void bench_apply(Bench *bench)
{
    MUST(bench_try_apply(bench, &error));
}

void bench_checkpoint(Bench *bench)
{
    bench_apply(bench);
    MUST(store_checkpoint(bench->store, bench->position, bench->position, &error));
    bench->checkpoint = bench->position;
    bench->applied = 0;
    g_ptr_array_set_size(bench->journal, 0);
}

void bench_crash(Bench *bench)
{
    store_close(g_steal_pointer(&bench->store));
}

void bench_replay(Bench *bench)
{
    DiskImage image = {0};
    MUST((bench->store = store_open(BRICK, NULL, &image, &error)));
    ck_assert_uint_eq(image.checkpoint.stream, bench->checkpoint.stream);
    ck_assert_uint_eq(image.checkpoint.block, bench->checkpoint.block);
    for (bench->applied = 0; bench->applied < bench->journal->len;)
        MUST(apply_calls(bench, CALLS_PER_REPLAYED_BATCH, &error));
}

void bench_recover(Bench *bench)
{
    bench_replay(bench);
    bench_checkpoint(bench);
}

GBytes *bench_query(Bench *bench, Query query)
{
    GBytes *answer;
    MUST((answer = store_query(bench->store, &query, &error)));
    return answer;
}

char *object_path(ObjectId id)
{
    return object_path_in(BRICK, id);
}

char *object_path_in(const char *brick_path, ObjectId id)
{
    return g_strdup_printf("%s/.mwfs/objects/%02x/%016" PRIx64, brick_path,
                           (unsigned)((id / 256 + (id >> 40)) % 256), id);
}

Name *find_name(const Object *directory, const char *text)
{
    for (unsigned i = 0; i < directory->names->len; i++) {
        Name *name = directory->names->pdata[i];
        if (g_str_equal(name->text, text))
            return name;
    }
    return NULL;
}

static Cookie add_name(Bench *bench, Object *directory, const char *text, Object *child)
{
    Name name = {g_strdup(text), ++bench->counter, child};
    g_ptr_array_add(directory->names, g_memdup2(&name, sizeof name));
    return name.cookie;
}

static void touch_directory(Bench *bench, Object *directory, bool ends_call)
{
    directory->attributes.size = directory->names->len;
    directory->attributes.mtime = directory->attributes.ctime = tick(bench);
    emit_attributes(bench, directory, ends_call);
}

static void emit_link(Bench *bench, Object *directory, const char *name, Object *child)
{
    LinkRecord link = {name, child->attributes.id, add_name(bench, directory, name, child)};
    bench_emit(bench, (Record){.type = RECORD_LINK, .id = directory->attributes.id, .link = link});
}

static Object *make(Bench *bench, Object *directory, const char *name, uint32_t mode,
                    const char *target)
{
    ObjectId id = (ObjectId)STREAM << 40 | ++bench->counter;
    Object *child = new_object(bench, id, directory->attributes.id, mode);
    if (target) {
        g_byte_array_append(child->data, (const uint8_t *)target, (guint)strlen(target));
        bench_emit(bench, (Record){.type = RECORD_TARGET,
                                   .id = id,
                                   .data = {child->data->data, child->data->len}});
    }
    emit_link(bench, directory, name, child);
    touch_directory(bench, directory, true);
    return child;
}

Object *do_make(Bench *bench, Object *directory, const char *name, uint32_t mode)
{
    return make(bench, directory, name, mode, NULL);
}

Object *do_symlink(Bench *bench, Object *directory, const char *name, const char *target)
{
    return make(bench, directory, name, S_IFLNK | 0777, target);
}

void do_link(Bench *bench, Object *directory, const char *name, Object *child)
{
    emit_link(bench, directory, name, child);
    child->attributes.links++;
    emit_attributes(bench, child, false);
    touch_directory(bench, directory, true);
}

static void drop_link(Bench *bench, Object *child)
{
    child->attributes.links--;
    emit_attributes(bench, child, false);
}

static void drop_name(Bench *bench, Object *directory, Name *name)
{
    drop_link(bench, name->child);
    g_ptr_array_remove(directory->names, name);
}

void do_unlink(Bench *bench, Object *directory, const char *name)
{
    bench_emit(bench,
               (Record){.type = RECORD_UNLINK, .id = directory->attributes.id, .link.name = name});
    drop_name(bench, directory, find_name(directory, name));
    touch_directory(bench, directory, true);
}

static void arrive(Bench *bench, Object *object, const Object *directory)
{
    if (S_ISDIR(object->attributes.mode))
        object->attributes.parent = directory->attributes.id;
    object->attributes.ctime = tick(bench);
    emit_attributes(bench, object, false);
}

void do_rename(Bench *bench, Object *from, const char *name, Object *to, const char *new_name,
               bool exchange)
{
    Name *source = find_name(from, name);
    Name *target = find_name(to, new_name);
    g_assert(target || !exchange);
    Object *moved = source->child;
    // A mount keeps the cookie of a name that it replaces, but a record need not.
    bool keeps_cookie = target && bench->counter % 4 > 0;
    Cookie cookie = exchange       ? 0
                    : keeps_cookie ? target->cookie
                                   : add_name(bench, to, new_name, moved);
    bench_emit(bench, (Record){.type = RECORD_MOVE,
                               .id = from->attributes.id,
                               .move = {name, to->attributes.id, new_name, cookie, exchange}});
    if (exchange) {
        source->child = target->child;
        target->child = moved;
        arrive(bench, source->child, from);
    } else {
        if (keeps_cookie) {
            drop_link(bench, target->child);
            target->child = moved;
        } else if (target) {
            drop_name(bench, to, target);
        }
        g_ptr_array_remove(from->names, source);
    }
    arrive(bench, moved, to);
    touch_directory(bench, from, false);
    touch_directory(bench, to, true);
}

void do_destroy(Bench *bench, Object *object)
{
    emit(bench, (Record){.type = RECORD_DESTROY, .id = object->attributes.id}, true);
    g_ptr_array_remove(bench->objects, object);
}

void do_xattr(Bench *bench, Object *object, const char *name, const char *value)
{
    Record record = {.type = RECORD_REMOVE_XATTR, .id = object->attributes.id, .xattr_name = name};
    g_hash_table_remove(object->xattrs, name);
    if (value) {
        record.type = RECORD_SET_XATTR;
        record.data = (Bytes){(const uint8_t *)value, strlen(value)};
        g_hash_table_insert(object->xattrs, g_strdup(name), g_strdup(value));
    }
    bench_emit(bench, record);
    object->attributes.has_xattrs = g_hash_table_size(object->xattrs) > 0;
    do_setattr(bench, object);
}

static void set_size(Object *file, uint64_t size)
{
    size_t old_size = file->data->len;
    g_byte_array_set_size(file->data, (guint)size);
    if (size > old_size)
        memset(file->data->data + old_size, 0, size - old_size);
    file->attributes.size = size;
}

// Allocates each page that the range touches, or frees each that is wholly within it.
static void mark_pages(Object *file, Range range, bool allocated)
{
    uint64_t end = range.offset + range.length;
    file->attributes.allocated = 0;
    for (uint64_t page = 0; page < MAX_TEST_PAGES; page++) {
        uint64_t start = page * PAGE_BYTES;
        bool touched = start < end && start + PAGE_BYTES > range.offset;
        bool within = start >= range.offset && start + PAGE_BYTES <= end;
        if (allocated ? touched : within)
            file->pages[page] = allocated;
        file->attributes.allocated += file->pages[page] * PAGE_BYTES;
    }
}

void do_write(Bench *bench, Object *file, uint64_t offset, Bytes data)
{
    Attributes *attributes = &file->attributes;
    set_size(file, MAX(attributes->size, offset + data.size));
    memcpy(file->data->data + offset, data.data, data.size);
    mark_pages(file, (Range){offset, data.size}, true);
    attributes->mtime = attributes->ctime = tick(bench);
    WriteRecord write = {offset, attributes->size, attributes->allocated, attributes->mtime, false,
                         false};
    emit(bench, (Record){.type = RECORD_WRITE, .id = attributes->id, .data = data, .write = write},
         true);
}

void do_write_text(Bench *bench, Object *file, uint64_t offset, const char *text)
{
    do_write(bench, file, offset, (Bytes){(const uint8_t *)text, strlen(text)});
}

static void emit_range(Bench *bench, RecordType type, const Object *file, Range range)
{
    bench_emit(bench, (Record){.type = type, .id = file->attributes.id, .range = range});
}

void do_resize(Bench *bench, Object *file, uint64_t size)
{
    if (size <= file->attributes.size) {
        emit_range(bench, RECORD_TRUNCATE, file, (Range){size, 0});
        mark_pages(file, (Range){size, MAX_TEST_FILE_BYTES}, false);
    }
    set_size(file, size);
    do_setattr(bench, file);
}

void do_punch(Bench *bench, Object *file, Range range)
{
    emit_range(bench, RECORD_PUNCH, file, range);
    file->was_punched_past_end |= range_end(range) > file->attributes.size;
    for (uint64_t at = range.offset; at < MIN(range.offset + range.length, file->data->len); at++)
        file->data->data[at] = 0;
    mark_pages(file, range, false);
    do_setattr(bench, file);
}

void do_allocate(Bench *bench, Object *file, Range range)
{
    emit_range(bench, RECORD_ALLOCATE, file, range);
    mark_pages(file, range, true);
    do_setattr(bench, file);
}
