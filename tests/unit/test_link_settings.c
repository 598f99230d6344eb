// What a person gives for a link: its address and its key file.
#include "link/rig.h"

#include "base/log.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *text;
    Address address;
} good_addresses[] = {
    {"s1:7411", {false, "s1", "7411"}},
    {"my_host-1.example.:65535", {false, "my_host-1.example.", "65535"}},
    {"127.0.0.1:1", {false, "127.0.0.1", "1"}},
    {"[::1]:7411", {false, "::1", "7411"}},
    {"[fe80::1%eth0]:7411", {false, "fe80::1%eth0", "7411"}},
    {"unix:/run/a b:1", {true, "/run/a b:1", ""}},
};

START_TEST(an_address_is_read_and_written_alike)
{
    Address address;
    ck_assert(address_parse(good_addresses[_i].text, &address, NULL));
    ck_assert_mem_eq(&address, &good_addresses[_i].address, sizeof address);
    g_autofree char *text = address_to_text(&address);
    ck_assert_str_eq(text, good_addresses[_i].text);
}
END_TEST

static const char *const bad_addresses[][2] = {
    {"", "no port"},
    {"s1", "no port"},
    {"[::1]", "no port"},
    {":7411", "no host"},
    {"s1:", "from 1 to 65535"},
    {"s1:0", "from 1 to 65535"},
    {"s1:65536", "from 1 to 65535"},
    {"s1:+80", "from 1 to 65535"},
    {"s1:/data/brick", "from 1 to 65535"},
    {"::1:7411", "needs brackets"},
    {"fe80::1", "needs brackets"},
    {"[s1]:7411", "only an IPv6 address"},
    {"[]:7411", "only an IPv6 address"},
    {"[:7411", "only letters"},
    {"s 1:7411", "only letters"},
    {"tcp://s1:7411", "only letters"},
    {"unix:", "absolute"},
    {"unix:socket", "absolute"},
};

START_TEST(a_bad_address_is_refused_with_the_rule_and_the_forms)
{
    Address address;
    g_autoptr(GError) error = NULL;
    ck_assert(!address_parse(bad_addresses[_i][0], &address, &error));
    g_autofree char *pattern = g_strdup_printf("'%s' *%s*host:port, [v6]:port or unix:/path",
                                               bad_addresses[_i][0], bad_addresses[_i][1]);
    ck_assert_msg(g_pattern_match_simple(pattern, error->message), "%s", error->message);
}
END_TEST

START_TEST(an_address_is_never_cut_short)
{
    for (size_t extra = 0; extra < 2; extra++) {
        g_autofree char *name = g_strnfill(255 + extra, 'n');
        g_autofree char *host = g_strdup_printf("%s:65535", name);
        g_autofree char *path = g_strdup_printf("unix:/%.*s", (int)(106 + extra), name);
        Address address;
        ck_assert(address_parse(host, &address, NULL) == !extra);
        ck_assert(address_parse(path, &address, NULL) == !extra);
    }
}
END_TEST

#define HALF "000102030405060708090a0b0c0d0e0f"
#define DIGITS HALF "101112131415161718191A1B1C1D1E1F"

static Key *load_text(const char *text, gssize size, int mode, GError **error)
{
    ck_assert(g_file_set_contents_full("key", text, size, G_FILE_SET_CONTENTS_NONE, mode, NULL));
    ck_assert_int_eq(chmod("key", mode), 0);
    return key_load("key", error);
}

static const char *const edited_keys[][2] = {
    {DIGITS, "UTF-8"},
    {DIGITS "\r\n", "UTF-8"},
    {"\n \r\n\t " DIGITS " \n\n", "UTF-8"},
    {"\xef\xbb\xbf" DIGITS "\r\n", "UTF-8"},
    {"\xef\xbb\xbf" DIGITS "\r\n", "UTF-16LE"},
    {"\xef\xbb\xbf\r\n" DIGITS, "UTF-16BE"},
};

START_TEST(a_key_survives_an_editor)
{
    gsize size = 0;
    g_autofree char *text =
        g_convert(edited_keys[_i][0], -1, edited_keys[_i][1], "UTF-8", NULL, &size, NULL);
    g_autoptr(Key) key = load_text(text, (gssize)size, 0600, NULL);
    ck_assert_ptr_nonnull(key);
    for (size_t i = 0; i < KEY_BYTES; i++)
        ck_assert_uint_eq(key_bytes(key)[i], i);
}
END_TEST

static const char *const bad_keys[][2] = {
    {"", "empty"},
    {"\xff\xfe", "empty"},
    {" \r\n", "empty"},
    {HALF, "too short"},
    {DIGITS "0", "too long"},
    {HALF "\n" HALF, "more than one line"},
    {HALF " " HALF, "other characters"},
    {HALF "g00102030405060708090a0b0c0d0e0f", "other characters"},
};

START_TEST(a_bad_key_is_refused_without_being_shown)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(load_text(bad_keys[_i][0], -1, 0600, &error));
    const char *line = error->message;
    ck_assert_msg(strstr(line, bad_keys[_i][1]) && strstr(line, "mwfsctl keygen"), "%s", line);
    ck_assert(!strstr(line, "0102") && !strchr(line, '\n'));
}
END_TEST

START_TEST(what_is_no_key_file_is_named)
{
    const char *cases[][2] = {
        {"missing", "No such file"}, {"/dev/zero", "far too long"}, {"/tmp", "Is a directory"}};
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(key_load(cases[_i][0], &error));
    ck_assert(strstr(error->message, cases[_i][0]) && strstr(error->message, cases[_i][1]));
}
END_TEST

static unsigned warnings;

static void count_warning(LogLevel level, const char *line)
{
    warnings += level == LEVEL_WARNING && strstr(line, "chmod 600 key");
}

START_TEST(a_key_that_others_can_read_draws_a_warning)
{
    const int modes[] = {0600, 0640, 0604};
    warnings = 0;
    log_set_sink(count_warning);
    g_autoptr(Key) key = load_text(DIGITS, -1, modes[_i], NULL);
    ck_assert(key && warnings == (_i > 0));
}
END_TEST

START_TEST(a_new_key_is_private_and_replaces_nothing)
{
    ck_assert_mem_ne(key_bytes(rig.key), key_bytes(rig.other_key), KEY_BYTES);
    umask(0);
    struct stat status;
    ck_assert(key_generate("key", NULL) && stat("key", &status) == 0);
    ck_assert(status.st_mode == (S_IFREG | 0600) && status.st_size == 65);

    g_autoptr(Key) before = key_load("key", NULL);
    g_autoptr(GError) error = NULL;
    ck_assert(!key_generate("key", &error) && strstr(error->message, "exists already"));
    g_autoptr(Key) after = key_load("key", NULL);
    ck_assert_mem_eq(key_bytes(before), key_bytes(after), KEY_BYTES);
    ck_assert(symlink("elsewhere", "link") == 0 && !key_generate("link", NULL));
    ck_assert(!key_generate("missing/key", NULL));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, rig_set_up, rig_tear_down);
    tcase_add_loop_test(tests, an_address_is_read_and_written_alike, 0,
                        G_N_ELEMENTS(good_addresses));
    tcase_add_loop_test(tests, a_bad_address_is_refused_with_the_rule_and_the_forms, 0,
                        G_N_ELEMENTS(bad_addresses));
    tcase_add_test(tests, an_address_is_never_cut_short);
    tcase_add_loop_test(tests, a_key_survives_an_editor, 0, G_N_ELEMENTS(edited_keys));
    tcase_add_loop_test(tests, a_bad_key_is_refused_without_being_shown, 0, G_N_ELEMENTS(bad_keys));
    tcase_add_loop_test(tests, what_is_no_key_file_is_named, 0, 3);
    tcase_add_loop_test(tests, a_key_that_others_can_read_draws_a_warning, 0, 3);
    tcase_add_test(tests, a_new_key_is_private_and_replaces_nothing);
}
