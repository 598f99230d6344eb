#include "options/option_table.h"

#include "wire/block.h"

#include <string.h>
#include <sys/mount.h>

// Far beyond any use, and small enough that no sum of them overflows.
#define MAX_MEMORY_BYTES (64 * GIB)
#define DAY (SECOND * 3600 * 24)
#define MAX_TIME (365 * DAY)

#define FIELD(value_kind, member) .kind = (value_kind), .offset = offsetof(Options, member)
#define RANGE(from, to) .least = (from), .most = (to)

// clang-format off
const Option option_table[OPTION_COUNT] = {
    [OPTION_WINDOW] = {
        .name = "window", .alias = "window-size", .argument = "SIZE",
        FIELD(VALUE_SIZE, wb.window_bytes), RANGE(0, MAX_MEMORY_BYTES), .initial = MIB,
        .meaning = "bytes answered but not confirmed"},
    [OPTION_FLUSH_BEHIND] = {
        .name = "flush-behind", .argument = "on|off",
        FIELD(VALUE_SWITCH, wb.flush_behind), .initial = true,
        .meaning = "gather requests into blocks"},
    [OPTION_CLOSE_WAIT] = {
        .name = "close-wait", .argument = "on|off",
        FIELD(VALUE_SWITCH, close_wait), .derived_default = "not flush-behind",
        .meaning = "close waits for confirmation"},
    [OPTION_MULTI_WRITE] = {
        .name = "multi-write", .argument = "S",
        FIELD(VALUE_NUMBER, replica.sequences), RANGE(0, MAX_BRICKS), .derived_default = "N",
        .meaning = "sequences; 0 sends to every brick"},
    [OPTION_CONFIRMS] = {
        .name = "confirms", .alias = "multi-write-confirms", .argument = "W",
        FIELD(VALUE_NUMBER, replica.confirms), RANGE(1, MAX_BRICKS), .initial = 1,
        .meaning = "bricks that must hold a block"},
    [OPTION_MIN_CONFIRMS] = {
        .name = "min-confirms", .argument = "K",
        FIELD(VALUE_NUMBER, replica.min_confirms), RANGE(1, MAX_BRICKS), .initial = 1,
        .derived_default = "W",
        .meaning = "how far W may fall while bricks are out"},
    [OPTION_REDUNDANCY] = {
        .name = "redundancy", .alias = "multi-write-redundancy", .argument = "R",
        FIELD(VALUE_NUMBER, replica.redundancy), RANGE(1, MAX_BRICKS / 2 + 1), .initial = 1,
        .meaning = "entry bricks for each block"},
    [OPTION_BLOCK_SIZE] = {
        .name = "block-size", .alias = "multi-write-size", .argument = "SIZE",
        FIELD(VALUE_SIZE, wb.block_bytes), RANGE(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES),
        .initial = 128 * KIB,
        .meaning = "the largest block, 4K to 4M"},
    [OPTION_CHAIN] = {
        .name = "chain", .alias = "multi-write-chain", .argument = "on|off",
        FIELD(VALUE_SWITCH, replica.chain), .initial = true,
        .meaning = "pass blocks on in a chain, not a star"},
    [OPTION_MAP] = {
        .name = "map", .alias = "multi-write-map", .argument = "HEX",
        FIELD(VALUE_MAP, replica.map),
        .meaning = "priorities, the last digit for brick 1"},
    [OPTION_COMMIT_BUFFER] = {
        .name = "commit-buffer", .argument = "SIZE",
        FIELD(VALUE_SIZE, wb.commit_buffer_bytes), RANGE(MIN_BLOCK_BYTES, MAX_MEMORY_BYTES),
        .initial = 64 * MIB,
        .meaning = "bytes kept until applied"},
    [OPTION_COMMIT_INTERVAL] = {
        .name = "commit-interval", .argument = "TIME",
        FIELD(VALUE_TIME, wb.commit_interval), RANGE(MILLISECOND, MAX_TIME), .initial = SECOND,
        .meaning = "the longest a change waits for a commit"},
    [OPTION_BRICK_TIMEOUT] = {
        .name = "brick-timeout", .argument = "TIME",
        FIELD(VALUE_TIME, replica.brick_timeout), RANGE(MILLISECOND, MAX_TIME),
        .initial = 3 * SECOND,
        .meaning = "a brick that stalls this long is out"},
    [OPTION_LEASE_TIMEOUT] = {
        .name = "lease-timeout", .argument = "TIME",
        FIELD(VALUE_TIME, replica.lease_timeout), RANGE(SECOND, DAY),
        .initial = 10 * SECOND,
        .meaning = "other mounts drop one silent this long"},
    [OPTION_TIMEOUT] = {
        .name = "timeout", .argument = "TIME",
        FIELD(VALUE_TIME, replica.timeout), RANGE(0, MAX_TIME), .initial = 60 * SECOND,
        .meaning = "the wait for enough bricks; 0 is for ever"},
    [OPTION_HEAL_RATE] = {
        .name = "heal-rate", .argument = "SIZE",
        FIELD(VALUE_SIZE, replica.heal_rate), RANGE(0, MAX_HEAL_RATE),
        .meaning = "bytes a second for a heal; 0 sets no limit"},
    [OPTION_KEY] = {
        .name = "key", .argument = "FILE",
        FIELD(VALUE_PATH, key_path),
        .meaning = "the key for links over TCP"},
    [OPTION_INSECURE] = {
        .name = "insecure",
        FIELD(VALUE_SWITCH, insecure),
        .meaning = "allow TCP without a key"},
    [OPTION_CREATE] = {
        .name = "create",
        FIELD(VALUE_SWITCH, create),
        .meaning = "allow a new volume where one was before"},
};
// clang-format on

const GenericOption generic_options[] = {
    {"ro", .sets = MS_RDONLY},
    {"rw", .clears = MS_RDONLY},
    {"nosuid", .sets = MS_NOSUID},
    {"suid", .clears = MS_NOSUID},
    {"nodev", .sets = MS_NODEV},
    {"dev", .clears = MS_NODEV},
    {"noexec", .sets = MS_NOEXEC},
    {"exec", .clears = MS_NOEXEC},
    {"sync", .sets = MS_SYNCHRONOUS},
    {"async", .clears = MS_SYNCHRONOUS},
    {"dirsync", .sets = MS_DIRSYNC},
    {"noatime", .sets = MS_NOATIME},
    {"atime", .clears = MS_NOATIME},
    {"relatime", .clears = MS_NOATIME},
    {"strictatime", .clears = MS_NOATIME},
    {"user", .sets = MS_NOSUID | MS_NODEV | MS_NOEXEC, .takes_value = true},
    {"users", .sets = MS_NOSUID | MS_NODEV | MS_NOEXEC},
    {"owner", .sets = MS_NOSUID | MS_NODEV},
    {"group", .sets = MS_NOSUID | MS_NODEV},
    {"remount", .sets = MS_REMOUNT},
    {"allow_other", .allows_other = true},
    {.pattern = "default_permissions"},
    {.pattern = "defaults"},
    {.pattern = "norelatime"},
    {.pattern = "nostrictatime"},
    {.pattern = "diratime"},
    {.pattern = "nodiratime"},
    {.pattern = "lazytime"},
    {.pattern = "nolazytime"},
    {.pattern = "iversion"},
    {.pattern = "noiversion"},
    {.pattern = "nomand"},
    {.pattern = "acl"},
    {.pattern = "user_xattr"},
    {.pattern = "silent"},
    {.pattern = "loud"},
    {.pattern = "auto"},
    {.pattern = "noauto"},
    {.pattern = "nouser"},
    {.pattern = "nofail"},
    {.pattern = "_netdev"},
    {"user_id", .takes_value = true},
    {"group_id", .takes_value = true},
    {"comment", .takes_value = true},
    {"helper", .takes_value = true},
    {"uhelper", .takes_value = true},
    {"x-*", .takes_value = true},
    {"X-*", .takes_value = true},
    {0},
};

const Option *option_find(const char *name)
{
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        if (g_str_equal(name, option->name) || g_strcmp0(name, option->alias) == 0)
            return option;
    }
    return NULL;
}

const GenericOption *generic_option_find(const char *name)
{
    for (const GenericOption *option = generic_options; option->pattern; option++) {
        if (g_pattern_match_simple(option->pattern, name))
            return option;
    }
    return NULL;
}

// The fewest letters to add, drop or change, whatever their case.
static size_t edit_distance(const char *typed, const char *known)
{
    size_t length = strlen(known);
    g_autofree size_t *row = g_new0(size_t, length + 1);
    for (size_t k = 0; k <= length; k++)
        row[k] = k;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t k = 1; k <= length; k++) {
            size_t changed = diagonal + (g_ascii_tolower(*typed) != known[k - 1]);
            diagonal = row[k];
            row[k] = MIN(changed, MIN(row[k], row[k - 1]) + 1);
        }
    }
    return row[length];
}

typedef struct Guess {
    const char *name;
    double distance;
} Guess;

// Distance is for each letter, or a short name would be near to everything. A part of a name
// ("block", "interval") is nearer than its missing letters make it.
static void consider(Guess *best, const char *typed, const char *known)
{
    if (!known || strchr(known, '*'))
        return;
    size_t letters = MAX(strlen(typed), strlen(known));
    double distance = (double)edit_distance(typed, known) / (double)letters;
    if (strstr(known, typed))
        distance /= 2;
    if (!best->name || distance < best->distance)
        *best = (Guess){known, distance};
}

const char *option_nearest(const char *name)
{
    Guess best = {0};
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        consider(&best, name, option->name);
        consider(&best, name, option->alias);
    }
    for (const GenericOption *option = generic_options; option->pattern; option++)
        consider(&best, name, option->pattern);
    return best.name;
}

uint64_t option_get(const Option *option, const Options *options)
{
    g_assert(option->kind != VALUE_PATH);
    const void *field = (const char *)options + option->offset;
    if (option->kind == VALUE_SWITCH)
        return *(const bool *)field;
    if (option->kind == VALUE_NUMBER)
        return *(const unsigned *)field;
    return *(const uint64_t *)field;
}

void option_set(const Option *option, Options *options, uint64_t value)
{
    g_assert(option->kind != VALUE_PATH);
    void *field = (char *)options + option->offset;
    if (option->kind == VALUE_SWITCH)
        *(bool *)field = value;
    else if (option->kind == VALUE_NUMBER)
        *(unsigned *)field = (unsigned)value;
    else
        *(uint64_t *)field = value;
}

const char *option_get_path(const Option *option, const Options *options)
{
    g_assert(option->kind == VALUE_PATH);
    return G_STRUCT_MEMBER(char *, options, option->offset);
}

void option_set_path(const Option *option, Options *options, const char *path)
{
    g_assert(option->kind == VALUE_PATH);
    char **field = G_STRUCT_MEMBER_P(options, option->offset);
    g_free(*field);
    *field = g_strdup(path);
}
