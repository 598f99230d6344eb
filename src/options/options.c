#include "options/option_table.h"

#include "base/log.h"
#include "options/quantity.h"
#include "replica/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mount.h>

#define SPACES " \t\r\n"
#define MAP_DIGIT_BITS 4
#define HELP_NAME_COLUMNS 22

static Quantity format_count(uint64_t count)
{
    Quantity quantity;
    g_snprintf(quantity.text, sizeof quantity.text, "%" PRIu64, count);
    return quantity;
}

static Quantity format_hex(uint64_t value)
{
    Quantity quantity;
    g_snprintf(quantity.text, sizeof quantity.text, "%" PRIx64, value);
    return quantity;
}

static Quantity format_switch(uint64_t on)
{
    return on ? (Quantity){"on"} : (Quantity){"off"};
}

static const struct {
    bool (*parse)(const char *text, uint64_t *value);
    Quantity (*format)(uint64_t value);
    const char *wanted; // follows "give "
} kinds[] = {
    [VALUE_SIZE] = {parse_size, format_size, "a size such as 131072, 128K or 1.5M"},
    [VALUE_TIME] = {parse_time, format_time, "a time such as 500ms, 3s or 2min"},
    [VALUE_NUMBER] = {parse_count, format_count, "a whole number such as 2"},
    [VALUE_SWITCH] = {parse_switch, format_switch, "on or off"},
    [VALUE_MAP] = {parse_hex, format_hex, "one hex digit for each brick, 16 at most, such as 201"},
    [VALUE_PATH] = {NULL, NULL, "the path of a file"},
};

bool options_were_given(const Options *options, const char *name)
{
    return options->given & (UINT64_C(1) << (option_find(name) - option_table));
}

static bool was_given(const Options *options, OptionId id)
{
    return options->given & (UINT64_C(1) << id);
}

Options options_default(void)
{
    Options options = {.mount_flags = MS_NOSUID | MS_NODEV};
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        if (option->kind != VALUE_PATH)
            option_set(option, &options, option->initial);
    }
    return options;
}

void options_clear(Options *options)
{
    g_clear_pointer(&options->key_path, g_free);
}

// One item of an option list.
typedef struct Setting {
    char *name;
    char *value; // NULL if there is no =
    char *shown; // the whole item, fit for a message
} Setting;

static void setting_clear(void *item)
{
    Setting *setting = item;
    g_free(setting->name);
    g_free(setting->value);
    g_free(setting->shown);
}

static char *copy_trimmed(const char *start, const char *end)
{
    return g_strstrip(g_strndup(start, (size_t)(end - start)));
}

// Returns the end of the value, or NULL if it opens a quote that does not close at its end.
static const char *read_value(const char *text, char **value)
{
    text += strspn(text, SPACES);
    if (*text != '"' && *text != '\'') {
        const char *end = text + strcspn(text, ",");
        *value = copy_trimmed(text, end);
        return end;
    }
    const char *close = strchr(text + 1, *text);
    if (!close)
        return NULL;
    *value = g_strndup(text + 1, (size_t)(close - text - 1));
    const char *end = close + 1 + strspn(close + 1, SPACES);
    return *end == ',' || !*end ? end : NULL;
}

static bool split_settings(const char *text, GArray *settings, GError **error)
{
    while (*(text += strspn(text, "," SPACES))) {
        const char *end = text + strcspn(text, "=,");
        Setting setting = {.name = copy_trimmed(text, end)};
        if (*end == '=')
            end = read_value(end + 1, &setting.value);
        g_autofree char *typed = copy_trimmed(text, end ? end : text + strlen(text));
        setting.shown = printable_text(typed);
        g_array_append_val(settings, setting);
        if (!end)
            return fail(error, EINVAL, "%s: unbalanced quotes; put one pair round the whole value",
                        setting.shown);
        text = end;
    }
    return true;
}

static bool apply_value(Options *options, const Option *option, const Setting *setting,
                        GError **error)
{
    const char *text = !setting->value && option->kind == VALUE_SWITCH ? "on" : setting->value;
    const char *wanted = kinds[option->kind].wanted;
    if (!text || !*text)
        return fail(error, EINVAL, "%s needs a value; give %s", setting->name, wanted);
    if (option->kind == VALUE_PATH) {
        option_set_path(option, options, text);
        return true;
    }

    uint64_t value = 0;
    if (!kinds[option->kind].parse(text, &value))
        return fail(error, EINVAL, "%s is not valid; give %s", setting->shown, wanted);
    if (option->most > 0 && (value < option->least || value > option->most))
        return fail(error, EINVAL, "%s is out of range; give a value from %s to %s", setting->shown,
                    kinds[option->kind].format(option->least).text,
                    kinds[option->kind].format(option->most).text);
    option_set(option, options, value);
    return true;
}

static bool apply_setting(Options *options, const Setting *setting, GError **error)
{
    const Option *option = option_find(setting->name);
    if (option) {
        if (!apply_value(options, option, setting, error))
            return false;
        options->given |= UINT64_C(1) << (option - option_table);
        return true;
    }

    if (!*setting->name)
        return fail(error, EINVAL, "%s has no name; write NAME=VALUE", setting->shown);
    const GenericOption *generic = generic_option_find(setting->name);
    if (!generic && options->sloppy)
        return true;
    if (!generic) {
        g_autofree char *name = printable_text(setting->name);
        return fail(error, EINVAL, "unknown option '%s'; did you mean '%s'? See mwfs --help", name,
                    option_nearest(setting->name));
    }
    if (setting->value && !generic->takes_value)
        return fail(error, EINVAL, "%s: this option takes no value; write just %s", setting->shown,
                    setting->name);
    options->mount_flags = (options->mount_flags & ~generic->clears) | generic->sets;
    options->allow_other |= generic->allows_other;
    return true;
}

bool options_parse(Options *options, const char *text, GError **error)
{
    g_autoptr(GArray) settings = g_array_new(FALSE, FALSE, sizeof(Setting));
    g_array_set_clear_func(settings, setting_clear);
    if (!split_settings(text, settings, error))
        return false;
    for (unsigned i = 0; i < settings->len; i++) {
        if (!apply_setting(options, &g_array_index(settings, Setting, i), error))
            return false;
    }
    return true;
}

// The highest brick that has a priority, or 0.
static unsigned bricks_in_map(uint64_t map)
{
    return map ? (unsigned)strlen(format_hex(map).text) : 0;
}

static unsigned sequences_needed(unsigned redundancy)
{
    unsigned sequences = 0;
    while (max_redundancy(sequences) < redundancy)
        sequences++;
    return sequences;
}

unsigned options_bricks_needed(const Options *options)
{
    const ReplicaConfig *replica = &options->replica;
    unsigned for_routes = was_given(options, OPTION_MULTI_WRITE)
                              ? replica->sequences
                              : sequences_needed(replica->redundancy);
    unsigned for_confirms = MAX(replica->confirms, replica->min_confirms);
    return MAX(MAX(for_routes, for_confirms), bricks_in_map(replica->map));
}

// The digits of these bricks alone, as if they were numbered from 1.
static uint64_t close_gaps(uint64_t map, BrickSet numbers)
{
    uint64_t dense = 0;
    unsigned digits = 0;
    FOR_EACH_BRICK (brick, numbers)
        dense |= (map >> (MAP_DIGIT_BITS * (brick - 1)) & 0xf) << (MAP_DIGIT_BITS * digits++);
    return dense;
}

// A default gives way to whatever was asked for.
static void derive_defaults(Options *options, BrickSet numbers)
{
    WbConfig *wb = &options->wb;
    ReplicaConfig *replica = &options->replica;
    if (!was_given(options, OPTION_CLOSE_WAIT))
        options->close_wait = !wb->flush_behind;
    if (!was_given(options, OPTION_COMMIT_BUFFER))
        wb->commit_buffer_bytes = MAX(wb->commit_buffer_bytes, wb->window_bytes);
    if (!was_given(options, OPTION_BLOCK_SIZE))
        wb->block_bytes = MIN(wb->block_bytes, wb->commit_buffer_bytes);
    if (!was_given(options, OPTION_CONFIRMS))
        replica->confirms = MAX(replica->confirms, replica->min_confirms);
    if (!was_given(options, OPTION_MIN_CONFIRMS))
        replica->min_confirms = replica->confirms;
    if (!was_given(options, OPTION_MULTI_WRITE))
        replica->sequences =
            MAX(default_sequences(replica->bricks, close_gaps(replica->map, numbers)),
                MIN(sequences_needed(replica->redundancy), replica->bricks));
}

static bool check_within_bricks(const Options *options, OptionId id, GError **error)
{
    uint64_t value = option_get(&option_table[id], options);
    unsigned bricks = options->replica.bricks;
    if (was_given(options, id) && value > bricks)
        return fail(error, EINVAL,
                    "%s=%" PRIu64 " is more than the number of bricks, %u; lower it, or use more "
                    "bricks",
                    option_table[id].name, value, bricks);
    return true;
}

static bool check_replica_rules(const Options *options, BrickSet numbers, GError **error)
{
    const ReplicaConfig *replica = &options->replica;
    if (!check_within_bricks(options, OPTION_MULTI_WRITE, error) ||
        !check_within_bricks(options, OPTION_CONFIRMS, error) ||
        !check_within_bricks(options, OPTION_MIN_CONFIRMS, error))
        return false;
    if (replica->min_confirms > replica->confirms)
        return fail(error, EINVAL,
                    "min-confirms=%u is more than confirms=%u; lower it, or raise confirms",
                    replica->min_confirms, replica->confirms);
    if (replica->redundancy > max_redundancy(replica->sequences))
        return fail(error, EINVAL,
                    "redundancy=%u is more than multi-write=%u allows, (S+1)/2 rounded up; lower "
                    "it to %u, or use at least %u sequences and bricks",
                    replica->redundancy, replica->sequences, max_redundancy(replica->sequences),
                    sequences_needed(replica->redundancy));
    if (bricks_in_map(replica->map) > g_bit_storage(numbers))
        return fail(error, EINVAL,
                    "map=%s has more digits than the number of bricks, %u; give one digit for each "
                    "brick, the rightmost for brick 1",
                    format_hex(replica->map).text, g_bit_storage(numbers));
    return true;
}

bool options_resolve(Options *options, unsigned bricks, GError **error)
{
    if (bricks < 1 || bricks > MAX_BRICKS)
        return fail(error, EINVAL, "a volume cannot have %u bricks; give from 1 to %u", bricks,
                    MAX_BRICKS);
    return options_resolve_for(options, brick_set_all(bricks), error);
}

bool options_resolve_for(Options *options, BrickSet numbers, GError **error)
{
    options->replica.bricks = brick_set_size(numbers);
    derive_defaults(options, numbers);

    if (options->wb.commit_buffer_bytes < options->wb.block_bytes)
        return fail(error, EINVAL,
                    "commit-buffer=%s cannot hold one block of block-size=%s; raise it, or lower "
                    "block-size",
                    format_size(options->wb.commit_buffer_bytes).text,
                    format_size(options->wb.block_bytes).text);
    if (options->key_path && options->insecure)
        return fail(error, EINVAL, "key and insecure exclude each other; give only one");
    return check_replica_rules(options, numbers, error);
}

char *options_for_fuse(const Options *options)
{
    // libfuse starts from nosuid and nodev, so those two are named either way.
    static const struct {
        unsigned long flag;
        const char *when_set;
        const char *when_clear;
    } words[] = {
        {MS_RDONLY, "ro", "rw"},       {MS_NOSUID, "nosuid", "suid"},
        {MS_NODEV, "nodev", "dev"},    {MS_NOEXEC, "noexec", NULL},
        {MS_NOATIME, "noatime", NULL}, {MS_SYNCHRONOUS, "sync", NULL},
        {MS_DIRSYNC, "dirsync", NULL},
    };
    GString *text = g_string_new("default_permissions");
    if (options->allow_other)
        g_string_append(text, ",allow_other");
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        bool set = options->mount_flags & words[i].flag;
        const char *word = set ? words[i].when_set : words[i].when_clear;
        if (word)
            g_string_append_printf(text, ",%s", word);
    }
    return g_string_free(text, FALSE);
}

static json_t *value_to_json(const Option *option, const Options *options)
{
    if (option->kind == VALUE_PATH) {
        const char *path = option_get_path(option, options);
        g_autofree char *text = path ? printable_text(path) : NULL;
        return text ? json_string(text) : json_null();
    }
    uint64_t value = option_get(option, options);
    switch (option->kind) {
    case VALUE_TIME:
        return json_real((double)value / SECOND);
    case VALUE_SWITCH:
        return json_boolean(value);
    case VALUE_MAP:
        return json_string(format_hex(value).text);
    default:
        return json_integer((json_int_t)value);
    }
}

json_t *options_to_json(const Options *options)
{
    json_t *object = json_object();
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++)
        json_object_set_new(object, option->name, value_to_json(option, options));
    return object;
}

// NULL for an option that is best left unsaid.
static char *describe_value(const Option *option, const json_t *value)
{
    if (!option->argument)
        return json_is_true(value) ? g_strdup(option->name) : NULL;
    if (json_is_string(value)) {
        g_autofree char *text = printable_text(json_string_value(value));
        const char *quote = strchr(text, ',') ? "\"" : "";
        return g_strconcat(option->name, "=", quote, text, quote, NULL);
    }
    if (!kinds[option->kind].format || !(json_is_number(value) || json_is_boolean(value)))
        return NULL;
    double number = json_is_true(value) ? 1 : json_number_value(value);
    if (option->kind == VALUE_TIME)
        number = number * SECOND + 0.5;
    uint64_t whole = (uint64_t)CLAMP(number, 0, (double)INT64_MAX);
    return g_strdup_printf("%s=%s", option->name, kinds[option->kind].format(whole).text);
}

char **options_describe(const json_t *object)
{
    GPtrArray *settings = g_ptr_array_new();
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        char *setting = describe_value(option, json_object_get(object, option->name));
        if (setting)
            g_ptr_array_add(settings, setting);
    }
    g_ptr_array_add(settings, NULL);
    return (char **)g_ptr_array_free(settings, FALSE);
}

static void print_option_help(FILE *out, const Option *option)
{
    g_autofree char *usage = g_strjoin("=", option->name, option->argument, NULL);
    fprintf(out, "  %-*s %s", HELP_NAME_COLUMNS, usage, option->meaning);
    if (option->derived_default)
        fprintf(out, " [%s]", option->derived_default);
    else if (option->argument && option->kind != VALUE_PATH)
        fprintf(out, " [%s]", kinds[option->kind].format(option->initial).text);
    fputc('\n', out);
    if (option->alias)
        fprintf(out, "  %-*s also spelt %s\n", HELP_NAME_COLUMNS, "", option->alias);
}

void options_print_help(FILE *out)
{
    fputs("Mount options, with their defaults for N bricks:\n", out);
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++)
        print_option_help(out, option);
    fputs("\nSizes are binary: 131072, 128K, 1.5M. Times: 500ms, 3s, 2min.\n"
          "Generic options (ro, allow_other, noatime, nosuid, _netdev, nofail, x-* and the\n"
          "rest) work as on any filesystem; mwfs(8) lists them.\n",
          out);
}
