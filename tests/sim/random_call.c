#include "random_call.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define ANY_TYPE 0
#define MOST_WRITE_BYTES (400 * KIB)

typedef struct Maker {
    World *world;
    const Kernel *kernel;
    const Habits *habits;
    RandomCall *made;
    Call *call;
} Maker;

Habits random_habits(World *world, const WbConfig *config)
{
    static const unsigned usual[CALL_TYPES] = {
        [CALL_LOOKUP] = 12,   [CALL_MAKE] = 16,       [CALL_LINK] = 3,     [CALL_UNLINK] = 4,
        [CALL_RMDIR] = 3,     [CALL_RENAME] = 8,      [CALL_LIST] = 4,     [CALL_READLINK] = 2,
        [CALL_GETATTR] = 2,   [CALL_SETATTR] = 6,     [CALL_READ] = 10,    [CALL_WRITE] = 16,
        [CALL_FALLOCATE] = 4, [CALL_SEEK] = 3,        [CALL_GETXATTR] = 2, [CALL_LISTXATTR] = 1,
        [CALL_SETXATTR] = 3,  [CALL_REMOVEXATTR] = 1, [CALL_FLUSH] = 1,    [CALL_FSYNC] = 1,
        [CALL_SYNC] = 1,
    };
    static const unsigned factors[] = {0, 1, 1, 1, 4};
    Habits habits = {0};
    habits.names = (unsigned)random_scale(world, 3, 200);
    habits.favour = (unsigned)random_between(world, 0, 80);
    uint64_t large = random_chance(world, 50) ? config->block_bytes : config->commit_buffer_bytes;
    habits.largest_write = MIN(3 * large, MOST_WRITE_BYTES);
    for (CallType type = 0; type < CALL_TYPES; type++)
        habits.weights[type] = usual[type] * RANDOM_ITEM(world, factors);
    habits.weights[CALL_MAKE] += 4;
    habits.weights[CALL_LOOKUP] += 4;
    return habits;
}

// Mounts meet only on the objects that they have each looked up.
Habits random_shared_habits(World *world, const WbConfig *config)
{
    static const unsigned opens[] = {0, 6, 30};
    Habits habits = random_habits(world, config);
    habits.largest_write = MIN(habits.largest_write, MOST_WRITE_BYTES / 4);
    habits.names = (unsigned)random_scale(world, 2, 40);
    habits.weights[CALL_LOOKUP] += 15;
    habits.weights[CALL_OPEN] = RANDOM_ITEM(world, opens);
    return habits;
}

static CallType pick_type(Maker *maker)
{
    const unsigned *weights = maker->habits->weights;
    uint64_t total = 0;
    for (CallType type = 0; type < CALL_TYPES; type++)
        total += weights[type];
    CallType type = 0;
    for (uint64_t left = random_between(maker->world, 0, total - 1); left >= weights[type]; type++)
        left -= weights[type];
    return type;
}

static const Node *find_node(const Maker *maker, ObjectId id)
{
    return volume_find(maker->kernel->history->volume, id);
}

// Now and then it is of the wrong type.
static const Node *pick_held(Maker *maker, uint32_t type)
{
    if (random_chance(maker->world, 3))
        type = ANY_TYPE;
    g_autoptr(GPtrArray) fitting = g_ptr_array_new();
    FOR_EACH_ITEM (item, maker->kernel->references) {
        const Node *node = find_node(maker, item_number(item));
        if (node && (type == ANY_TYPE || (node->attributes.mode & S_IFMT) == type))
            g_ptr_array_add(fitting, (void *)node);
    }
    if (type == ANY_TYPE || type == S_IFDIR || fitting->len == 0)
        g_ptr_array_insert(fitting, 0, (void *)find_node(maker, ROOT_ID));
    bool first = random_chance(maker->world, maker->habits->favour);
    return fitting->pdata[first ? 0 : random_between(maker->world, 0, fitting->len - 1)];
}

// NULL if the tree is empty.
static const char *pick_key(World *world, GTree *tree)
{
    GTreeNode *item = g_tree_node_first(tree);
    if (!item)
        return NULL;
    for (uint64_t skip = random_between(world, 1, (uint64_t)g_tree_nnodes(tree)); skip > 1; skip--)
        item = g_tree_node_next(item);
    return g_tree_node_key(item);
}

static const char *pick_name(Maker *maker, const Node *directory, unsigned percent_existing,
                             char name[static NAME_MAX + 2])
{
    World *world = maker->world;
    const char *existing = pick_key(world, directory->names);
    if (existing && random_chance(world, percent_existing))
        g_strlcpy(name, existing, NAME_MAX + 1);
    else if (random_chance(world, 2))
        memset(name, 'x', random_between(world, NAME_MAX, NAME_MAX + 1));
    else if (random_chance(world, 1))
        g_strlcpy(name, RESERVED_NAME, NAME_MAX + 1);
    else
        g_snprintf(name, NAME_MAX, "n%u", (unsigned)random_between(world, 1, maker->habits->names));
    return name;
}

static void pick_place(Maker *maker, unsigned percent_existing)
{
    const Node *directory = pick_held(maker, S_IFDIR);
    maker->call->id = directory->attributes.id;
    maker->call->name = pick_name(maker, directory, percent_existing, maker->made->name);
}

// No byte is zero, so that data is never taken for a hole, and may be a link's target.
static void pick_data(Maker *maker, size_t size)
{
    uint8_t *data = maker->made->data = g_malloc(size);
    uint32_t state = g_rand_int(maker->world->random);
    for (size_t i = 0; i < size; i++, state += 0x9e3779b9)
        data[i] = (uint8_t)(state >> 24) | 1;
    maker->call->data = (Bytes){data, size};
}

static uint32_t pick_permissions(World *world)
{
    return (uint32_t)random_between(world, 0, random_chance(world, 30) ? ALLPERMS : ACCESSPERMS);
}

static uint64_t pick_offset(Maker *maker, const Node *file)
{
    World *world = maker->world;
    uint64_t size = file->attributes.size;
    if (random_chance(world, 2))
        return maker->kernel->mount->cluster->config.disk.max_file_bytes -
               random_scale(world, 0, MIB);
    if (random_chance(world, 25))
        return size;
    if (random_chance(world, 10))
        return size - random_scale(world, 0, size);
    uint64_t offset = random_between(world, 0, MIN(size, 512 * KIB) + 3 * PAGE_BYTES);
    return random_chance(world, 30) ? round_down(offset, PAGE_BYTES) : offset;
}

static void pick_range(Maker *maker, uint64_t longest)
{
    const Node *file = pick_held(maker, S_IFREG);
    maker->call->id = file->attributes.id;
    maker->call->range.offset = pick_offset(maker, file);
    uint64_t length = random_scale(maker->world, 0, longest);
    maker->call->range.length =
        random_chance(maker->world, 30) ? round_up(length, PAGE_BYTES) : length;
}

static void pick_make(Maker *maker)
{
    static const uint32_t types[] = {S_IFREG, S_IFREG, S_IFREG, S_IFREG, S_IFREG, S_IFREG,
                                     S_IFDIR, S_IFDIR, S_IFDIR, S_IFDIR, S_IFLNK, S_IFLNK,
                                     S_IFIFO, S_IFCHR, S_IFBLK, S_IFSOCK};
    World *world = maker->world;
    MakeArguments *make = &maker->call->make;
    pick_place(maker, 0);
    make->mode = RANDOM_ITEM(world, types);
    make->mode |= pick_permissions(world);
    make->device = g_rand_int(world->random);
    if (S_ISLNK(make->mode))
        pick_data(maker, random_chance(world, 15)
                             ? random_between(world, MAX_TARGET_BYTES, MAX_TARGET_BYTES + 1)
                             : random_scale(world, 0, 200));
}

static void pick_rename(Maker *maker)
{
    static const unsigned flags[] = {
        0, 0, 0, 0, 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE, RENAME_EXCHANGE, RENAME_WHITEOUT};
    pick_place(maker, 90);
    const Node *destination = random_chance(maker->world, 30) ? find_node(maker, maker->call->id)
                                                              : pick_held(maker, S_IFDIR);
    maker->call->other = destination->attributes.id;
    maker->call->other_name = pick_name(maker, destination, 40, maker->made->other_name);
    maker->call->flags = RANDOM_ITEM(maker->world, flags);
}

static Timestamp pick_time(World *world)
{
    int64_t seconds = (int64_t)random_between(world, 0, 4 * GIB) - (int64_t)GIB;
    return (Timestamp){seconds, (uint32_t)random_between(world, 0, SECOND - 1)};
}

static void pick_setattr(Maker *maker)
{
    World *world = maker->world;
    AttributeChange *change = &maker->call->change;
    for (unsigned field = CHANGE_MODE; field <= CHANGE_MTIME; field <<= 1)
        change->fields |= random_chance(world, field == CHANGE_SIZE ? 50 : 25) ? field : 0;
    const Node *node = pick_held(maker, change->fields & CHANGE_SIZE ? S_IFREG : ANY_TYPE);
    maker->call->id = node->attributes.id;
    change->mode = pick_permissions(world);
    change->uid = (uint32_t)random_between(world, 0, 3);
    change->gid = (uint32_t)random_between(world, 0, 3);
    change->size = random_chance(world, 15) ? 0 : pick_offset(maker, node);
    change->atime = pick_time(world);
    change->mtime = pick_time(world);
}

static void pick_write(Maker *maker)
{
    World *world = maker->world;
    Call *call = maker->call;
    pick_range(maker, 2 * PAGE_BYTES);
    uint64_t largest = maker->habits->largest_write;
    pick_data(maker,
              random_chance(world, 8) ? random_between(world, 1, largest) : call->range.length);
    call->range.length = 0;
    call->flags = random_chance(world, 4) ? WRITE_SYNCS : 0;
    if (call->range.offset == find_node(maker, call->id)->attributes.size)
        call->flags |= WRITE_APPENDS;
    call->at_end = (call->flags & WRITE_APPENDS) && random_chance(world, 50);
}

static void pick_fallocate(Maker *maker)
{
    static const unsigned actions[] = {0,
                                       0,
                                       FALLOC_FL_PUNCH_HOLE,
                                       FALLOC_FL_PUNCH_HOLE,
                                       FALLOC_FL_PUNCH_HOLE,
                                       FALLOC_FL_ZERO_RANGE,
                                       FALLOC_FL_ZERO_RANGE,
                                       FALLOC_FL_COLLAPSE_RANGE};
    pick_range(maker, 64 * KIB);
    unsigned action = RANDOM_ITEM(maker->world, actions);
    bool keeps_size = random_chance(maker->world, action == FALLOC_FL_PUNCH_HOLE ? 95 : 50);
    maker->call->flags = action | (keeps_size ? FALLOC_FL_KEEP_SIZE : 0);
}

static void pick_xattr(Maker *maker)
{
    static const char *const names[] = {"user.a",
                                        "user.a",
                                        "user.b",
                                        "user.c",
                                        "trusted.a",
                                        "security.capability",
                                        "security.capability",
                                        "other.a"};
    static const unsigned flags[] = {0, 0, 0, XATTR_CREATE, XATTR_REPLACE};
    World *world = maker->world;
    Call *call = maker->call;
    const Node *node = pick_held(maker, random_chance(world, 50) ? S_IFREG : ANY_TYPE);
    const char *existing = pick_key(world, node->xattrs);
    call->id = node->attributes.id;
    call->name = existing && random_chance(world, 50) ? existing : RANDOM_ITEM(world, names);
    if (call->type != CALL_SETXATTR)
        return;
    call->flags = RANDOM_ITEM(world, flags);
    pick_data(maker, random_chance(world, 5) ? MAX_XATTR_VALUE_BYTES + random_between(world, 0, 1)
                                             : random_scale(world, 0, 2 * PAGE_BYTES));
}

static Caller pick_caller(World *world)
{
    static const uint32_t umasks[] = {0, 022, 077};
    Caller caller = {0};
    caller.uid = (uint32_t)random_between(world, 0, 2);
    caller.gid = (uint32_t)random_between(world, 0, 2);
    caller.umask = RANDOM_ITEM(world, umasks);
    caller.drops_set_id = caller.uid != 0 && random_chance(world, 50);
    return caller;
}

static void pick_arguments(Maker *maker)
{
    Call *call = maker->call;
    switch (call->type) {
    case CALL_LOOKUP:
    case CALL_UNLINK:
    case CALL_RMDIR:
        pick_place(maker, 80);
        break;
    case CALL_MAKE:
        pick_make(maker);
        break;
    case CALL_LINK:
        pick_place(maker, 0);
        call->other =
            pick_held(maker, random_chance(maker->world, 70) ? S_IFREG : ANY_TYPE)->attributes.id;
        break;
    case CALL_RENAME:
        pick_rename(maker);
        break;
    case CALL_LIST:
    case CALL_READLINK:
        call->id = pick_held(maker, call->type == CALL_LIST ? S_IFDIR : S_IFLNK)->attributes.id;
        break;
    case CALL_OPEN:
        call->id = pick_held(maker, S_IFREG)->attributes.id;
        break;
    case CALL_SETATTR:
        pick_setattr(maker);
        break;
    case CALL_READ:
        pick_range(maker, MIB);
        break;
    case CALL_WRITE:
        pick_write(maker);
        break;
    case CALL_FALLOCATE:
        pick_fallocate(maker);
        break;
    case CALL_SEEK:
        pick_range(maker, 0);
        call->flags = random_chance(maker->world, 50) ? SEEK_DATA : SEEK_HOLE;
        break;
    case CALL_GETXATTR:
    case CALL_SETXATTR:
    case CALL_REMOVEXATTR:
        pick_xattr(maker);
        break;
    case CALL_GETATTR:
    case CALL_LISTXATTR:
    case CALL_FLUSH:
    case CALL_FSYNC:
    case CALL_SYNC:
    case CALL_SCRUB:
    case CALL_LOCK:
    case CALL_TEST_LOCK:
        call->id = pick_held(maker, ANY_TYPE)->attributes.id;
        break;
    }
}

void random_call(RandomCall *made, const Kernel *kernel, const Habits *habits)
{
    *made = (RandomCall){0};
    Maker maker = {kernel->mount->cluster->world, kernel, habits, made, &made->call};
    made->call.type = pick_type(&maker);
    made->call.caller = pick_caller(maker.world);
    pick_arguments(&maker);
}
