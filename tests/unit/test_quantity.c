#include "check_main.h"

#include "options/quantity.h"

#include <glib.h>

typedef bool Parser(const char *text, uint64_t *value);

static void assert_reads(Parser *parse, const char *spellings, uint64_t expected)
{
    g_auto(GStrv) texts = g_strsplit(spellings, "|", -1);
    for (char **text = texts; *text; text++) {
        uint64_t value = ~expected;
        ck_assert_msg(parse(*text, &value) && value == expected, "'%s' is misread", *text);
    }
}

static void assert_refuses(Parser *parse, const char *spellings)
{
    g_auto(GStrv) texts = g_strsplit(spellings, "|", -1);
    for (char **text = texts; *text; text++)
        ck_assert_msg(!parse(*text, &(uint64_t){0}), "'%s' is accepted", *text);
}

#define NO_NUMBERS "|.|-1|-0|+1|nan|inf|1e3|0x10|1,5|1.2.3|1 2|\xff"

START_TEST(sizes_read_as_people_type_them)
{
    assert_reads(parse_size, "1M|1m|1MB|1mb|1MiB|1 MiB|1024K|1048576|1048576B|1.0M|1.M|01M", MIB);
    assert_reads(parse_size, "128KB|128k|131072|0.125M|.125M", 128 * KIB);
    assert_reads(parse_size, "1.5M|1.50000000000000000000000000M", 3 * MIB / 2);
    assert_reads(parse_size, "2T|2048G", 2048 * GIB);
    assert_reads(parse_size, "0|0K|0.0", 0);
    assert_reads(parse_size, "0.1K", 103);
    assert_reads(parse_size,
                 "18446744073709551616|16777216T|99999999999999999999G|16777215.9999999999999T",
                 UINT64_MAX);
    assert_refuses(parse_size, NO_NUMBERS "|M|1.5|1X|1MM|1Mi B|1s");
}
END_TEST

START_TEST(times_read_as_people_type_them)
{
    assert_reads(parse_time, "3|3s|3S|3 sec|3 seconds|3000ms|0.05min|3000000us", 3 * SECOND);
    assert_reads(parse_time, "0.1|0.1s|100ms", 100 * MILLISECOND);
    assert_reads(parse_time, "1.5h|90m|90min", 5400 * SECOND);
    // Not 0, which can mean for ever.
    assert_reads(parse_time, "0.0000000000001s", 1);
    assert_reads(parse_time, "18446744074|999999d", UINT64_MAX);
    assert_refuses(parse_time, NO_NUMBERS "|s|soon|1K|1m30s");
}
END_TEST

START_TEST(counts_hex_and_switches_are_strict)
{
    assert_reads(parse_count, "10|010", 10);
    assert_reads(parse_count, "18446744073709551617", UINT64_MAX);
    assert_refuses(parse_count, NO_NUMBERS "|1.5|2K");
    assert_reads(parse_hex, "5800f|5800F|0x5800f|0X005800F", 0x5800f);
    assert_reads(parse_hex, "ffffffffffffffff", UINT64_MAX);
    assert_refuses(parse_hex, "|0x|0x0x1|-1|+1|xyz|1 2|1ffffffffffffffff");
    assert_reads(parse_switch, "on|ON|yes|True|1|enable", 1);
    assert_reads(parse_switch, "off|Off|no|false|0|disable", 0);
    assert_refuses(parse_switch, "|maybe|2|o");
}
END_TEST

START_TEST(exact_text_reads_back)
{
    ck_assert_str_eq(format_size(3 * MIB / 2).text, "1536K");
    ck_assert_str_eq(format_time(60 * SECOND).text, "1min");
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned i = 0; i < 500; i++) {
        uint64_t bytes = (uint64_t)g_rand_int(random) << (i % 33);
        uint64_t time = (uint64_t)i * (i % 2 ? 10 * SECOND : 100 * MICROSECOND) + (i % 7 == 1);
        assert_reads(parse_size, format_size(bytes).text, bytes);
        assert_reads(parse_time, format_time(time).text, time);
    }
}
END_TEST

START_TEST(rough_text_is_short)
{
    ck_assert_str_eq(format_rough_size(0).text, "0");
    ck_assert_str_eq(format_rough_size(1023).text, "1023");
    ck_assert_str_eq(format_rough_size(64 * MIB).text, "64M");
    ck_assert_str_eq(format_rough_size(3 * MIB / 2 + 1).text, "1.5M");
    ck_assert_str_eq(format_rough_time(2345678).text, "2.3ms");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, sizes_read_as_people_type_them);
    tcase_add_test(tests, times_read_as_people_type_them);
    tcase_add_test(tests, counts_hex_and_switches_are_strict);
    tcase_add_test(tests, exact_text_reads_back);
    tcase_add_test(tests, rough_text_is_short);
}
