#include "unit/disk/calls.h"

#define MAX_WRITE_BYTES (140 * KIB)

static GRand *dice;

void seed_dice(unsigned seed)
{
    if (!dice)
        dice = g_rand_new();
    g_rand_set_seed(dice, seed);
}

unsigned below(uint64_t limit)
{
    return (unsigned)g_rand_int_range(dice, 0, (gint32)limit);
}

// So few that they collide.
static const char *any_name(void)
{
    static const char *const names[] = {"a", "b", "c", "lost+found", "\xff\n"};
    return names[below(G_N_ELEMENTS(names))];
}

// Often at or beside the edge of a page or a chunk.
static uint64_t any_offset(uint64_t limit)
{
    static const uint64_t units[] = {1, PAGE_BYTES, 64 * KIB};
    uint64_t offset = round_down(below(limit), units[below(G_N_ELEMENTS(units))]);
    return below(4) == 0 && offset > 0 ? offset - 1 : offset;
}

static Range any_range(void)
{
    uint64_t length = any_offset(below(2) ? MAX_WRITE_BYTES : 2 * PAGE_BYTES);
    return (Range){any_offset(MAX_TEST_FILE_BYTES - MAX_WRITE_BYTES), MAX(length, 1)};
}

static Object *any_object(Bench *bench)
{
    return bench->objects->pdata[below(bench->objects->len)];
}

static Object *any_directory(Bench *bench)
{
    for (;;) {
        Object *object = any_object(bench);
        if (S_ISDIR(object->attributes.mode) && object->attributes.links > 0)
            return object;
    }
}

static bool is_directory(const Name *name)
{
    return S_ISDIR(name->child->attributes.mode);
}

static bool contains(const Object *top, const Object *object)
{
    for (unsigned i = 0; i < top->names->len; i++) {
        if (contains(((const Name *)top->names->pdata[i])->child, object))
            return true;
    }
    return top == object;
}

static void make_something(Bench *bench)
{
    static const uint32_t types[] = {S_IFREG, S_IFREG, S_IFREG, S_IFREG, S_IFDIR, S_IFDIR,
                                     S_IFDIR, S_IFLNK, S_IFIFO, S_IFCHR, S_IFSOCK};
    Object *directory = any_directory(bench);
    const char *name = any_name();
    uint32_t type = types[below(G_N_ELEMENTS(types))];
    if (find_name(directory, name))
        return;
    if (type == S_IFLNK)
        do_symlink(bench, directory, name, below(2) ? "." : any_name());
    else
        do_make(bench, directory, name, type | (below(2) ? 0666 : below(010000)));
}

static void link_something(Bench *bench)
{
    Object *directory = any_directory(bench);
    Object *child = any_object(bench);
    const char *name = any_name();
    if (!S_ISDIR(child->attributes.mode) && !find_name(directory, name))
        do_link(bench, directory, name, child);
}

static void unlink_something(Bench *bench)
{
    Object *directory = any_directory(bench);
    const char *text = any_name();
    const Name *name = find_name(directory, text);
    if (name && name->child->names->len == 0)
        do_unlink(bench, directory, text);
}

static void rename_something(Bench *bench)
{
    Object *from = any_directory(bench);
    Object *to = below(3) ? any_directory(bench) : from;
    const char *name = any_name();
    const char *new_name = any_name();
    const Name *source = find_name(from, name);
    const Name *target = find_name(to, new_name);
    if (!source || source == target || contains(source->child, to))
        return;
    bool exchange = target && below(2);
    if (exchange ? contains(target->child, from)
                 : target && (is_directory(source) != is_directory(target) ||
                              target->child->names->len > 0))
        return;
    do_rename(bench, from, name, to, new_name, exchange);
}

static void change_attributes(Bench *bench)
{
    Object *object = any_object(bench);
    Attributes *attributes = &object->attributes;
    if (attributes->links == 0 && below(2)) {
        do_destroy(bench, object);
        return;
    }
    if (below(3) == 0 && !S_ISLNK(attributes->mode))
        attributes->mode = (attributes->mode & S_IFMT) | (below(3) ? below(010000) : 0);
    if (below(3) == 0)
        *(below(2) ? &attributes->uid : &attributes->gid) = below(3);
    if (below(3) == 0)
        *(below(2) ? &attributes->atime : &attributes->mtime) =
            (Timestamp){below(2000000000), below(SECOND)};
    if (below(3) == 0)
        do_xattr(bench, object, any_name(), below(3) ? any_name() + 1 : NULL);
    else
        do_setattr(bench, object);
}

static void write_something(Bench *bench, Object *file, Range range)
{
    if (below(2) && file->attributes.size + range.length <= MAX_TEST_FILE_BYTES)
        range.offset = file->attributes.size;
    g_autofree uint8_t *bytes = g_malloc0(range.length);
    size_t nonzero = below(4) ? range.length : below(range.length);
    unsigned start = below(256);
    for (size_t i = 0; i < nonzero; i++)
        bytes[i] = (uint8_t)(start + i % 251);
    do_write(bench, file, range.offset, (Bytes){bytes, range.length});
}

void do_any_write(Bench *bench)
{
    Object *file = any_object(bench);
    for (unsigned count = below(5); count > 0 && S_ISREG(file->attributes.mode); count--) {
        unsigned roll = below(8);
        if (roll == 0)
            do_resize(bench, file, any_offset(MAX_TEST_FILE_BYTES));
        else if (roll == 1)
            do_punch(bench, file, any_range());
        else if (roll == 2)
            do_allocate(bench, file, any_range());
        else
            write_something(bench, file, any_range());
    }
}

void do_any_call(Bench *bench)
{
    static void (*const calls[])(Bench *) = {
        make_something,   link_something,   unlink_something,  unlink_something, rename_something,
        rename_something, rename_something, change_attributes, do_any_write,     make_something};
    calls[below(G_N_ELEMENTS(calls))](bench);
}
