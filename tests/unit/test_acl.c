// Keeping POSIX ACLs and modes in step.
#include "check_main.h"
#include "fs/acl.h"

#include <linux/posix_acl.h>

#define HEADER 2, 0, 0, 0
#define NAMED(tag, bits, id) tag, 0, bits, 0, id, 0, 0, 0
#define ENTRY(tag, bits) tag, 0, bits, 0, 0xff, 0xff, 0xff, 0xff
#define PLAIN(user, group, other)                                                                  \
    ENTRY(ACL_USER_OBJ, user), ENTRY(ACL_GROUP_OBJ, group), ENTRY(ACL_OTHER, other)
// User 7 may do anything and the group may read, as far as the mask allows.
#define MASKED(user, mask, other)                                                                  \
    ENTRY(ACL_USER_OBJ, user), NAMED(ACL_USER, 7, 7), ENTRY(ACL_GROUP_OBJ, 4),                     \
        ENTRY(ACL_MASK, mask), ENTRY(ACL_OTHER, other)
#define BYTES(...) ((Bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})})

static void assert_becomes(Bytes acl, uint32_t mode, Bytes expected)
{
    g_autoptr(GBytes) changed = acl_with_permissions(acl, mode);
    ck_assert_uint_eq(bytes_of(changed).size, expected.size);
    ck_assert_mem_eq(bytes_of(changed).data, expected.data, expected.size);
}

START_TEST(three_entries_say_no_more_than_a_mode)
{
    Bytes acl = BYTES(HEADER, PLAIN(7, 5, 1));
    ck_assert(acl_is_valid(acl) && !acl_is_extended(acl));
    ck_assert_uint_eq(acl_permissions(acl), 0751);
}
END_TEST

START_TEST(the_mask_stands_for_the_group)
{
    Bytes acl = BYTES(HEADER, MASKED(6, 3, 0));
    ck_assert(acl_is_valid(acl) && acl_is_extended(acl));
    ck_assert_uint_eq(acl_permissions(acl), 0630);
}
END_TEST

START_TEST(a_mask_alone_makes_it_extended)
{
    ck_assert(acl_is_extended(BYTES(HEADER, ENTRY(ACL_USER_OBJ, 7), ENTRY(ACL_GROUP_OBJ, 7),
                                    ENTRY(ACL_MASK, 5), ENTRY(ACL_OTHER, 0))));
}
END_TEST

START_TEST(a_mode_sets_the_group_only_where_there_is_no_mask)
{
    assert_becomes(BYTES(HEADER, PLAIN(7, 5, 1)), 0106420, BYTES(HEADER, PLAIN(4, 2, 0)));
    assert_becomes(BYTES(HEADER, MASKED(6, 3, 0)), 0715, BYTES(HEADER, MASKED(7, 1, 5)));
}
END_TEST

START_TEST(an_acl_needs_its_version_and_its_three_entries)
{
    ck_assert(!acl_is_valid(BYTES(1, 0, 0, 0, PLAIN(7, 5, 1))));
    ck_assert(!acl_is_valid(BYTES(HEADER, ENTRY(ACL_GROUP_OBJ, 7), ENTRY(ACL_OTHER, 7))));
    ck_assert(!acl_is_valid(BYTES(HEADER, ENTRY(ACL_USER_OBJ, 7), ENTRY(ACL_OTHER, 7))));
    ck_assert(!acl_is_valid(BYTES(HEADER, ENTRY(ACL_USER_OBJ, 7), ENTRY(ACL_GROUP_OBJ, 7))));
}
END_TEST

START_TEST(an_acl_of_the_wrong_length_is_refused)
{
    Bytes acl = BYTES(HEADER, MASKED(6, 3, 0));
    for (size_t size = 0; size < acl.size; size++) {
        g_autofree uint8_t *part = g_memdup2(acl.data, size);
        ck_assert(!acl_is_valid((Bytes){part, size}));
    }
    ck_assert(!acl_is_valid(BYTES(HEADER, PLAIN(7, 5, 1), 0)));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, three_entries_say_no_more_than_a_mode);
    tcase_add_test(tests, the_mask_stands_for_the_group);
    tcase_add_test(tests, a_mask_alone_makes_it_extended);
    tcase_add_test(tests, a_mode_sets_the_group_only_where_there_is_no_mask);
    tcase_add_test(tests, an_acl_needs_its_version_and_its_three_entries);
    tcase_add_test(tests, an_acl_of_the_wrong_length_is_refused);
}
