#include "check_main.h"

#include "options/option_table.h"
#include "replica/plan.h"

#include <string.h>
#define FUSE_USE_VERSION 35
#include <fuse_lowlevel.h>

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static Options parsed(const char *text)
{
    Options options = options_default();
    g_autoptr(GError) error = NULL;
    if (!options_parse(&options, text, &error))
        ck_abort_msg("%s: %s", text, error->message);
    return options;
}

static Options resolved(const char *text, unsigned bricks)
{
    Options options = parsed(text);
    g_autoptr(GError) error = NULL;
    if (!options_resolve(&options, bricks, &error))
        ck_abort_msg("%s: %s", text, error->message);
    return options;
}

static char *described(const Options *options)
{
    json_t *json = options_to_json(options);
    g_auto(GStrv) settings = options_describe(json);
    json_decref(json);
    return g_strjoinv(",", settings);
}

START_TEST(the_defaults_are_the_documented_ones)
{
    g_auto(Options) options = resolved("", 3);
    g_autofree char *text = described(&options);
    ck_assert_str_eq(text, "window=1M,flush-behind=on,close-wait=off,multi-write=3,confirms=1,"
                           "min-confirms=1,redundancy=1,block-size=128K,chain=on,map=0,"
                           "commit-buffer=64M,commit-interval=1s,brick-timeout=3s,"
                           "lease-timeout=10s,timeout=1min,heal-rate=0");
}
END_TEST

static const char *const every_option[] = {
    "window=2M,flush-behind=off,close-wait=no,multi-write=6,confirms=5,min-confirms=4,redundancy=3,"
    "block-size=8K,chain=off,map=58001,commit-buffer=9M,commit-interval=100ms,brick-timeout=11,"
    "lease-timeout=12s,timeout=0,key=/k,create",
    "window-size=2M,flush-behind=0,close-wait=0,multi-write=6,multi-write-confirms=5,create=yes,"
    "min-confirms=4,multi-write-redundancy=3,multi-write-size=8K,multi-write-chain=off,key=/k,"
    "multi-write-map=58001,commit-buffer=9M,commit-interval=0.1,brick-timeout=11s,timeout=0s,"
    "lease-timeout=12",
};

START_TEST(each_spelling_reaches_its_own_field)
{
    g_auto(Options) options = resolved(every_option[_i], 7);
    const WbConfig *wb = &options.wb;
    const ReplicaConfig *replica = &options.replica;
    ck_assert(wb->window_bytes == 2 * MIB && wb->block_bytes == 8 * KIB);
    ck_assert(wb->commit_buffer_bytes == 9 * MIB && wb->commit_interval == 100 * MILLISECOND);
    ck_assert(!wb->flush_behind && !options.close_wait && !replica->chain);
    ck_assert(replica->bricks == 7 && replica->sequences == 6 && replica->redundancy == 3);
    ck_assert(replica->confirms == 5 && replica->min_confirms == 4 && replica->map == 0x58001);
    ck_assert(replica->brick_timeout == 11 * SECOND && replica->timeout == 0);
    ck_assert(options.replica.lease_timeout == 12 * SECOND && options.create && !options.insecure);
    ck_assert_str_eq(options.key_path, "/k");
}
END_TEST

START_TEST(json_has_bytes_and_seconds)
{
    g_auto(Options) options = resolved(every_option[0], 7);
    json_t *json = options_to_json(&options);
    ck_assert_uint_eq(json_object_size(json), OPTION_COUNT);
    ck_assert_int_eq(json_integer_value(json_object_get(json, "window")), 2 * MIB);
    ck_assert_double_eq_tol(json_real_value(json_object_get(json, "commit-interval")), 0.1, 1e-12);
    ck_assert_str_eq(json_string_value(json_object_get(json, "map")), "58001");
    ck_assert(json_is_false(json_object_get(json, "chain")));
    json_decref(json);
}
END_TEST

static const struct {
    const char *text;
    const char *in_force; // with four bricks
} accepted[] = {
    {" ,, window = 2M ,\tconfirms=2\r\n,", "window=2M,"},
    {"window=\"2M\" ,confirms='2'", "confirms=2,"},
    {"key=\"/a,b c\",create", "key=\"/a,b c\",create"},
    {"key=/o'neil/k=1", "key=/o'neil/k=1"},
    {"key=/old,key=/a\xff\x1b", "key=/a\\xff\\x1b"},
    {"window=4M,window-size=8M", "window=8M,"},
    {"window=0", "window=0,"},
    {"chain=off,chain", "chain=on"},
    {"insecure", "insecure"},
    {"x-a=\"1,window=9\",comment=x", "window=1M,"},
    // Defaults follow what was given.
    {"flush-behind=off", "close-wait=on"},
    {"close-wait", "flush-behind=on,close-wait=on"},
    {"confirms=3", "confirms=3,min-confirms=3"},
    {"min-confirms=2", ",confirms=2,min-confirms=2"},
    {"commit-buffer=16K", "block-size=16K"},
    {"block-size=4M", "commit-buffer=64M"},
    {"window=1G", "commit-buffer=1G"},
    {"window=1G,commit-buffer=1M", "commit-buffer=1M"},
    {"map=101", "multi-write=2"},
    {"map=111,redundancy=2", "multi-write=2"},
    {"map=00001111", "multi-write=1"},
    {"multi-write=0", "multi-write=0"},
};

START_TEST(what_is_accepted)
{
    g_auto(Options) options = resolved(accepted[_i].text, 4);
    g_autofree char *text = described(&options);
    ck_assert_msg(strstr(text, accepted[_i].in_force), "%s gives %s", accepted[_i].text, text);
}
END_TEST

static const struct {
    const char *text;
    const char *message; // with three bricks
} refused[] = {
    {"windw=1M", "unknown option 'windw'; did you mean 'window'?*"},
    {"Window=1M", "*mean 'window'*"},
    {"block_size=4K", "*mean 'block-size'*"},
    {"block=4K", "*mean 'block-size'*"},
    {"confrims=2", "*mean 'confirms'*"},
    {"multiwrite=2", "*mean 'multi-write'*"},
    {"allow-other", "*mean 'allow_other'*"},
    {"nochain", "*mean 'chain'*"},
    {"a\nb\xff", "unknown option 'a\\x0ab\\xff'*"},
    {"=1", "=1 has no name; *"},
    {"window", "window needs a value; give a size*"},
    {"window=", "window needs a value; *"},
    {"key=\"\"", "key needs a value; *"},
    {"chain=", "chain needs a value; give on or off"},
    {"window=-1", "window=-1 is not valid; give a size*"},
    {"window=1\n2", "window=1\\x0a2 is not valid*"},
    {"timeout=NaN", "timeout=NaN is not valid; give a time*"},
    {"confirms=1.5", "*give a whole number*"},
    {"chain=maybe", "*give on or off"},
    {"map=11111111111111111", "*16 at most*"},
    {"window=\"1M", "*unbalanced quotes*"},
    {"window='1'M", "*unbalanced quotes*"},
    {"window=17179869184G", "*out of range; give a value from 0 to 64G"},
    {"timeout=9223372037", "*out of range; give a value from 0 to 365d"},
    {"confirms=4294967297", "*out of range; give a value from 1 to 16"},
    {"confirms=0", "*from 1 to 16"},
    {"redundancy=0", "*from 1 to 9"},
    {"commit-interval=0", "*from 1ms to*"},
    {"lease-timeout=999ms", "*from 1s to 1d"},
    {"block-size=4095", "*from 4K to 4M"},
    {"multi-write-size=4097K", "multi-write-size=4097K*from 4K to 4M"},
    {"ro=0", "ro=0: this option takes no value; write just ro"},
    {"confirms=4", "confirms=4 is more than the number of bricks, 3; *"},
    {"min-confirms=4", "min-confirms=4 is more than the number of bricks, 3; *"},
    {"multi-write=4", "multi-write=4 is more than the number of bricks, 3; *"},
    {"confirms=2,min-confirms=3", "min-confirms=3 is more than confirms=2; *"},
    {"multi-write=0,redundancy=2", "redundancy=2 is more than multi-write=0 allows*"},
    {"redundancy=3", "*lower it to 2, or use at least 4 *"},
    {"map=2000", "map=2000 has more digits than the number of bricks, 3; *"},
    {"block-size=1M,commit-buffer=512K", "commit-buffer=512K * block-size=1M; *"},
    {"key=/k,insecure", "key and insecure *"},
};

START_TEST(what_is_refused)
{
    g_auto(Options) options = options_default();
    g_autoptr(GError) error = NULL;
    ck_assert(!options_parse(&options, refused[_i].text, &error) ||
              !options_resolve(&options, 3, &error));
    ck_assert_msg(g_pattern_match_simple(refused[_i].message, error->message), "%s",
                  error->message);
    ck_assert_ptr_null(strchr(error->message, '\n'));
}
END_TEST

static const struct {
    const char *text;
    unsigned bricks;
} needs[] = {
    {"", 1},           {"multi-write=0", 1},  {"multi-write=5", 5},
    {"confirms=4", 4}, {"min-confirms=2", 2}, {"redundancy=3", 4},
    {"map=58001", 5},  {"redundancy=9", 16},  {"map=1111,redundancy=3", 4},
};

START_TEST(the_bricks_needed_are_enough_and_no_more)
{
    for (unsigned bricks = 0; bricks <= MAX_BRICKS + 1; bricks++) {
        g_auto(Options) options = parsed(needs[_i].text);
        ck_assert_uint_eq(options_bricks_needed(&options), needs[_i].bricks);
        ck_assert_int_eq(options_resolve(&options, bricks, NULL),
                         bricks >= needs[_i].bricks && bricks <= MAX_BRICKS);
    }
}
END_TEST

static const struct {
    const char *text;
    const char *for_fuse;
} generic[] = {
    {"defaults,_netdev,nofail,noauto,auto,x-systemd.after=a.mount,X-mount.mkdir,comment=c,lazytime,"
     "nodiratime,default_permissions,window=1M",
     "default_permissions,rw,nosuid,nodev"},
    {"ro,allow_other,suid,dev,noexec,noatime,sync,dirsync",
     "default_permissions,allow_other,ro,suid,dev,noexec,noatime,sync,dirsync"},
    {"ro,rw,noatime,relatime,sync,async,noexec,exec,suid,nosuid,dev,nodev",
     "default_permissions,rw,nosuid,nodev"},
    {"suid,dev,user=me", "default_permissions,rw,nosuid,nodev,noexec"},
    {"users,exec,noatime,strictatime", "default_permissions,rw,nosuid,nodev"},
};

START_TEST(libfuse_gets_only_what_it_knows)
{
    g_auto(Options) options = parsed(generic[_i].text);
    g_autofree char *text = options_for_fuse(&options);
    ck_assert_str_eq(text, generic[_i].for_fuse);

    char *words[] = {"mwfs", "-o", text, NULL};
    struct fuse_args arguments = FUSE_ARGS_INIT(3, words);
    const struct fuse_lowlevel_ops operations = {0};
    struct fuse_session *session = fuse_session_new(&arguments, &operations, sizeof operations, 0);
    ck_assert_ptr_nonnull(session);
    fuse_session_destroy(session);
    fuse_opt_free_args(&arguments);
}
END_TEST

static char *random_settings(GRand *random)
{
    static const char *const values[] = {"",    "=0",  "=1",   "=2",   "=3",  "=16",    "=4K",
                                         "=2M", "=1G", "=1.5", "=off", "=\"", "=\xff\n"};
    GString *text = g_string_new(NULL);
    for (unsigned count = g_rand_int(random) % 5; count > 0; count--) {
        g_string_append(text, option_table[g_rand_int(random) % OPTION_COUNT].name);
        g_string_append_printf(text, "%s,", values[g_rand_int(random) % G_N_ELEMENTS(values)]);
    }
    return g_string_free(text, FALSE);
}

START_TEST(whatever_is_accepted_keeps_the_rules_and_reads_back)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    unsigned accepted_count = 0;
    for (unsigned round = 0; round < 5000; round++) {
        g_autofree char *text = random_settings(random);
        unsigned bricks = 1 + round % MAX_BRICKS;
        g_auto(Options) options = options_default();
        if (!options_parse(&options, text, NULL) || !options_resolve(&options, bricks, NULL))
            continue;
        accepted_count++;
        const ReplicaConfig *replica = &options.replica;
        ck_assert(replica->sequences <= bricks && replica->confirms <= bricks);
        ck_assert(replica->min_confirms >= 1 && replica->min_confirms <= replica->confirms);
        ck_assert(replica->redundancy <= max_redundancy(replica->sequences));
        ck_assert(options.wb.block_bytes <= options.wb.commit_buffer_bytes);

        g_autofree char *first = described(&options);
        g_auto(Options) again = resolved(first, bricks);
        g_autofree char *second = described(&again);
        ck_assert_str_eq(first, second);
    }
    ck_assert_uint_gt(accepted_count, 1000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_defaults_are_the_documented_ones);
    tcase_add_loop_test(tests, each_spelling_reaches_its_own_field, 0, G_N_ELEMENTS(every_option));
    tcase_add_test(tests, json_has_bytes_and_seconds);
    tcase_add_loop_test(tests, what_is_accepted, 0, G_N_ELEMENTS(accepted));
    tcase_add_loop_test(tests, what_is_refused, 0, G_N_ELEMENTS(refused));
    tcase_add_loop_test(tests, the_bricks_needed_are_enough_and_no_more, 0, G_N_ELEMENTS(needs));
    tcase_add_loop_test(tests, libfuse_gets_only_what_it_knows, 0, G_N_ELEMENTS(generic));
    tcase_add_test(tests, whatever_is_accepted_keeps_the_rules_and_reads_back);
}
