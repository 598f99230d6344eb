// Holds the option table, the help and the manuals together.
#include "check_main.h"

#include "ctl/json.h"
#include "ctl/plan_report.h"
#include "ctl/report.h"
#include "options/option_table.h"

#include <stdlib.h>
#include <string.h>

static char *read_manual(const char *name)
{
    g_autofree char *path = g_build_filename(MANUAL_DIRECTORY, name, NULL);
    char *text = NULL;
    ck_assert(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

// The text after `start`, up to the next `end`.
static char *part_of(const char *text, const char *start, const char *end)
{
    const char *from = strstr(text, start);
    ck_assert_msg(from, "the manual lacks%s", start);
    from += strlen(start);
    const char *to = strstr(from, end);
    return to ? g_strndup(from, (size_t)(to - from)) : g_strdup(from);
}

static void assert_has_word(const char *text, const char *word)
{
    g_autofree char *escaped = g_regex_escape_string(word, -1);
    g_autofree char *pattern = g_strdup_printf("(?<![\\w-])%s(?![\\w-])", escaped);
    ck_assert_msg(g_regex_match_simple(pattern, text, 0, 0), "'%s' is missing", word);
}

START_TEST(each_option_has_an_item_with_its_alias_and_default)
{
    const Option *option = &option_table[_i];
    g_autofree char *manual = read_manual("mwfs.8");
    g_autofree char *start =
        g_strdup_printf("\n.It Cm %s%s", option->name, option->argument ? " Ns = " : "\n");
    g_autofree char *item = part_of(manual, start, "\n.It ");
    if (option->alias)
        assert_has_word(item, option->alias);
    if (!option->argument || option->derived_default || option->kind == VALUE_PATH)
        return;

    g_autofree char *stated = part_of(item, "The default is\n.Cm ", " ");
    g_autofree char *setting = g_strdup_printf("%s=%s", option->name, stated);
    Options options = options_default();
    ck_assert_msg(options_parse(&options, setting, NULL), "%s is refused", setting);
    ck_assert_uint_eq(option_get(option, &options), option->initial);
}
END_TEST

START_TEST(the_manual_names_the_options_and_no_others)
{
    g_autofree char *manual = read_manual("mwfs.8");
    g_autofree char *section = part_of(manual, "\n.Sh MOUNT OPTIONS\n", "\n.Sh ");
    for (const GenericOption *option = generic_options; option->pattern; option++)
        assert_has_word(section, option->pattern);

    g_auto(GStrv) items = g_strsplit(section, "\n.It Cm ", -1);
    ck_assert_uint_gt(g_strv_length(items), OPTION_COUNT);
    for (char **item = items + 1; *item; item++) {
        (*item)[strcspn(*item, "\n")] = '\0';
        g_auto(GStrv) names = g_strsplit(*item, " , ", -1);
        for (char **name = names; *name; name++) {
            (*name)[strcspn(*name, " ")] = '\0';
            ck_assert_msg(option_find(*name) || generic_option_find(*name), "%s is unknown", *name);
        }
    }
}
END_TEST

START_TEST(the_help_names_each_option)
{
    g_autofree char *help = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&help, &size);
    options_print_help(out);
    fclose(out);
    for (const Option *option = option_table; option < option_table + OPTION_COUNT; option++) {
        assert_has_word(help, option->name);
        if (option->alias)
            assert_has_word(help, option->alias);
    }
}
END_TEST

static void assert_has_keys(const char *text, json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        assert_has_keys(text, json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        assert_has_word(text, json_object_iter_key(at));
        if (!g_str_equal(json_object_iter_key(at), "options"))
            assert_has_keys(text, json_object_iter_value(at));
    }
}

START_TEST(the_manual_names_each_json_field)
{
    g_autofree char *manual = read_manual("mwfsctl.8");
    g_autofree char *section = part_of(manual, "\n.Sh JSON OUTPUT\n", "\n.Sh ");
    Options options = options_default();
    ck_assert(options_resolve(&options, 3, NULL));
    Report report = {
        .options = &options,
        .change.number = 1,
        .sharing.peer_count = 1,
        .status.replica = {.numbers = 1,
                           .members = {{.state = MEMBER_HEALING, .link.remote = true}}}};
    g_autoptr(json_t) status = report_to_json(&report);
    g_autoptr(json_t) plan = plan_to_json(&options);
    assert_has_keys(section, status);
    assert_has_keys(section, plan);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_option_has_an_item_with_its_alias_and_default, 0, OPTION_COUNT);
    tcase_add_test(tests, the_manual_names_the_options_and_no_others);
    tcase_add_test(tests, the_help_names_each_option);
    tcase_add_test(tests, the_manual_names_each_json_field);
}
