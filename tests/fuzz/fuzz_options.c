// The text of one -o. Options that are accepted must be the same once printed and read again.
#include "options/option_table.h"
#include "options/quantity.h"
#include "target.h"

static void add_seed(GPtrArray *seeds, const char *text)
{
    g_ptr_array_add(seeds, g_bytes_new(text, strlen(text)));
}

static char *describe(const Options *options)
{
    json_auto_t *object = options_to_json(options);
    g_auto(GStrv) settings = options_describe(object);
    return g_strjoinv(",", settings);
}

void make_seeds(GPtrArray *seeds)
{
    Options options = options_default();
    MUST(options_resolve(&options, 3, &error));
    g_autofree char *defaults = describe(&options);
    g_auto(GStrv) settings = g_strsplit(defaults, ",", 0);
    add_seed(seeds, defaults);
    for (char **setting = settings; *setting; setting++)
        add_seed(seeds, *setting);
    for (const GenericOption *generic = generic_options; generic->pattern; generic++)
        add_seed(seeds, generic->pattern);
    add_seed(seeds, "key='a,b', window = \"1.5 MiB\",insecure=no,create");
}

static void check_quantities(const char *text)
{
    uint64_t value;
    uint64_t again;
    if (parse_size(text, &value))
        g_assert(parse_size(format_size(value).text, &again) && again == value);
    if (parse_time(text, &value))
        g_assert(parse_time(format_time(value).text, &again) && again == value);
}

// Times are printed by way of a double, which above this has no room for each nanosecond.
#define LONGEST_EXACT_TIME (UINT64_C(1) << 50)

static void check_round_trip(Options *options, unsigned bricks)
{
    g_free(describe(options));
    // A path is printed for people, with escapes that the parser does not take.
    options_clear(options);
    g_autofree char *text = describe(options);
    Options again = options_default();
    MUST(options_parse(&again, text, &error) && options_resolve(&again, bricks, &error));
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        if (option->kind == VALUE_PATH ||
            (option->kind == VALUE_TIME && option_get(option, options) > LONGEST_EXACT_TIME))
            continue;
        g_assert_cmpuint(option_get(option, &again), ==, option_get(option, options));
    }
}

void try_input(Bytes input)
{
    g_autofree char *text = g_strndup((const char *)input.data, input.size);
    check_quantities(text);
    Options options = options_default();
    g_autoptr(GError) error = NULL;
    unsigned bricks = input.size % MAX_BRICKS + 1;
    if (options_parse(&options, text, &error) && options_resolve(&options, bricks, &error)) {
        g_assert_cmpuint(options_bricks_needed(&options), <=, bricks);
        g_free(options_for_fuse(&options));
        check_round_trip(&options, bricks);
    } else {
        g_assert(error && g_utf8_validate(error->message, -1, NULL));
    }
    options_clear(&options);
}
