// Compares a store, and its plain tree, with what its bench expects.
#include "unit/disk/bench.h"

#include "brick/disk/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

// Takes `expected`.
static void expect_answer(Bench *bench, Query query, GByteArray *expected)
{
    g_autoptr(GBytes) wanted = g_byte_array_free_to_bytes(expected);
    g_autoptr(GBytes) answer = bench_query(bench, query);
    EXPECT(g_bytes_equal(answer, wanted),
           "wrong answer to query %d of %" PRIx64 " at block %" PRIu64, query.type, query.id,
           bench->position.block);
}

static GByteArray *data_of(const Object *object, size_t from, size_t limit)
{
    GByteArray *part = g_byte_array_new();
    if (from < object->data->len)
        g_byte_array_append(part, object->data->data + from,
                            (guint)MIN(limit, object->data->len - from));
    return part;
}

static void check_entries(Bench *bench, const Object *directory)
{
    ObjectId id = directory->attributes.id;
    GByteArray *all = g_byte_array_new();
    Cookie previous = 0;
    for (unsigned i = 0; i < directory->names->len; i++) {
        const Name *name = directory->names->pdata[i];
        Entry entry = {name->text, name->cookie, name->child->attributes, false};
        g_autoptr(GByteArray) one = g_byte_array_new();
        answer_add_entry(all, entry);
        answer_add_entry(one, entry);
        Query lookup = {.type = QUERY_LOOKUP, .id = id};
        g_strlcpy(lookup.name, name->text, sizeof lookup.name);
        expect_answer(bench, lookup, g_byte_array_append(g_byte_array_new(), one->data, one->len));
        expect_answer(bench, (Query){QUERY_LIST, id, previous, .limit = 1}, g_steal_pointer(&one));
        previous = name->cookie;
    }
    expect_answer(bench, (Query){QUERY_LIST, id, .limit = UINT32_MAX}, all);
    expect_answer(bench, (Query){QUERY_LOOKUP, id, .name = "absent"}, g_byte_array_new());
}

static GByteArray *ranges_of(const Object *file, unsigned page, unsigned limit)
{
    GByteArray *ranges = g_byte_array_new();
    for (; page < MAX_TEST_PAGES && limit > 0; page++) {
        Range run = {page * PAGE_BYTES, 0};
        for (; page < MAX_TEST_PAGES && file->pages[page]; page++)
            run.length += PAGE_BYTES;
        if (run.length > 0) {
            answer_add_range(ranges, run);
            limit--;
        }
    }
    return ranges;
}

static void check_contents(Bench *bench, const Object *file)
{
    ObjectId id = file->attributes.id;
    uint32_t part = (uint32_t)(file->attributes.size / 3);
    unsigned page = part / PAGE_BYTES;
    expect_answer(bench, (Query){QUERY_READ, id, .limit = MIB}, data_of(file, 0, MIB));
    expect_answer(bench, (Query){QUERY_READ, id, part, .limit = part}, data_of(file, part, part));
    expect_answer(bench, (Query){QUERY_RANGES, id, .limit = 100}, ranges_of(file, 0, 100));
    expect_answer(bench, (Query){QUERY_RANGES, id, page * PAGE_BYTES, .limit = 1},
                  ranges_of(file, page, 1));
}

static void check_xattrs(Bench *bench, const Object *object)
{
    g_autoptr(GBytes) answer =
        bench_query(bench, (Query){QUERY_XATTRS, .id = object->attributes.id});
    Codec reader = codec_reader(bytes_of(answer));
    unsigned count = 0;
    for (Xattr xattr; answer_next_xattr(&reader, &xattr); count++) {
        g_autofree char *value = g_strndup((const char *)xattr.value.data, xattr.value.size);
        EXPECT(g_strcmp0(value, g_hash_table_lookup(object->xattrs, xattr.name)) == 0,
               "wrong xattr %s", xattr.name);
    }
    EXPECT(!reader.failed && count == g_hash_table_size(object->xattrs), "xattrs are missing");
}

static void check_answers(Bench *bench)
{
    GByteArray *orphans = g_byte_array_new();
    for (unsigned i = 0; i < bench->objects->len; i++) {
        const Object *object = bench->objects->pdata[i];
        const Attributes *attributes = &object->attributes;
        GByteArray *expected = g_byte_array_new();
        answer_add_attributes(expected, *attributes);
        expect_answer(bench, (Query){QUERY_ATTRIBUTES, .id = attributes->id}, expected);
        check_xattrs(bench, object);
        if (attributes->links == 0)
            answer_add_attributes(orphans, *attributes);
        if (S_ISDIR(attributes->mode))
            check_entries(bench, object);
        if (S_ISREG(attributes->mode))
            check_contents(bench, object);
        if (S_ISLNK(attributes->mode))
            expect_answer(bench, (Query){QUERY_TARGET, .id = attributes->id},
                          data_of(object, 0, SIZE_MAX));
    }
    expect_answer(bench, (Query){QUERY_ORPHANS, .limit = UINT32_MAX}, orphans);
}

static bool is_time(struct timespec found, Timestamp expected)
{
    return found.tv_sec == expected.seconds && found.tv_nsec == expected.nanoseconds;
}

static void check_look(const struct stat *found, const Attributes *attributes, const char *name)
{
    uint32_t mode = attributes->mode & ~(S_ISUID | S_ISGID);
    if (geteuid() != 0)
        mode |= S_ISDIR(mode) ? 0700 : 0600;
    if (attributes->id == ROOT_ID)
        mode = S_IFDIR | 0700;
    else if (geteuid() == 0)
        EXPECT(found->st_uid == attributes->uid && found->st_gid == attributes->gid,
               "%s has the wrong owner", name);
    EXPECT(found->st_mode == mode, "%s has mode %o, not %o", name, found->st_mode, mode);
    EXPECT(is_time(found->st_mtim, attributes->mtime), "%s has the wrong mtime", name);
    EXPECT(is_time(found->st_atim, attributes->atime), "%s has the wrong atime", name);
}

static void check_holes(Descriptor file, const char *name, const struct stat *found,
                        const Object *object)
{
    if (fake_disk.lacks_fallocate || found->st_blksize != PAGE_BYTES ||
        object->was_punched_past_end)
        return;
    for (off_t data = 0; (data = lseek(file, data, SEEK_DATA)) >= 0; data += PAGE_BYTES)
        EXPECT(object->pages[data / PAGE_BYTES], "%s has no hole at %jd", name, (intmax_t)data);
}

static void check_shown_data(Descriptor parent, const char *name, const struct stat *found,
                             const Object *object)
{
    static char bytes[MAX_TEST_FILE_BYTES];
    ssize_t size = 0;
    if (S_ISLNK(found->st_mode)) {
        size = readlinkat(parent, name, bytes, MAX_TEST_FILE_BYTES);
        // Reading a link counts as an access.
        utimensat(parent, name, (struct timespec[]){found->st_atim, found->st_mtim},
                  AT_SYMLINK_NOFOLLOW);
    } else if (S_ISREG(found->st_mode)) {
        g_auto(Descriptor) file = open_file(parent, name, O_RDONLY, 0);
        size = read_at(file, bytes, MAX_TEST_FILE_BYTES, 0);
        check_holes(file, name, found, object);
    }
    EXPECT(size == object->data->len && (size == 0 || memcmp(bytes, object->data->data, size) == 0),
           "%s has the wrong contents", name);
    EXPECT(found->st_nlink == object->attributes.links + 1, "%s is not its object", name);
}

static bool is_device(const Object *object)
{
    return S_ISCHR(object->attributes.mode) || S_ISBLK(object->attributes.mode);
}

static void check_no_strays(Descriptor descriptor, const Object *directory)
{
    g_autoptr(Listing) listing = listing_open(descriptor);
    for (const char *text; (text = listing_next(listing));) {
        const Name *name = find_name(directory, text);
        bool reserved = directory->attributes.id == ROOT_ID && g_str_equal(text, RESERVED_NAME);
        EXPECT(reserved || (name && !is_device(name->child)), "%s should not be shown", text);
    }
}

static void check_shown(Descriptor parent, const char *name, const Object *object)
{
    struct stat found;
    EXPECT(fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW) == 0, "%s is not shown", name);
    check_look(&found, &object->attributes, name);
    if (!S_ISDIR(found.st_mode)) {
        check_shown_data(parent, name, &found, object);
        return;
    }
    g_auto(Descriptor) directory = open_directory(parent, name);
    check_no_strays(directory, object);
    for (unsigned i = 0; i < object->names->len; i++) {
        const Name *entry = object->names->pdata[i];
        if (!is_device(entry->child))
            check_shown(directory, entry->text, entry->child);
    }
}

static void check_no_leaked_files(const Bench *bench)
{
    unsigned expected = 0;
    for (unsigned i = 0; i < bench->objects->len; i++) {
        const Object *object = bench->objects->pdata[i];
        expected += !S_ISDIR(object->attributes.mode) && !is_device(object);
    }
    unsigned found = 0;
    g_autofree char *objects = g_build_filename(bench->path, ".mwfs/objects", NULL);
    g_autoptr(GDir) shelves = g_dir_open(objects, 0, NULL);
    for (const char *shelf; (shelf = g_dir_read_name(shelves));) {
        g_autofree char *path = g_build_filename(objects, shelf, NULL);
        found += count_names(path);
    }
    EXPECT(found == expected, "%u object files, not %u", found, expected);
}

void bench_compare(const Bench *bench, const char *path, Store *store)
{
    Bench view = *bench;
    view.path = path;
    view.store = store;
    check_answers(&view);
    check_shown(AT_FDCWD, path, view.root);
    if (view.journal->len == 0)
        check_no_leaked_files(&view);
}

void bench_check(Bench *bench)
{
    bench_apply(bench);
    EXPECT(bench->log->len == 0, "%s", bench->log->str);
    bench_compare(bench, bench->path, bench->store);
}
