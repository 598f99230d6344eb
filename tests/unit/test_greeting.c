#include "check_main.h"

#include "server/tenancy.h"

#define VOLUME "6f1d1f6e-58a3-4c0b-9d56-0d6f3c1e7a10"
#define FIRST "0b7c9a52-1e34-4f7d-8a21-5c9e0f3b6d41"
#define SECOND_MEMBER "c4e8d217-93ab-4605-b7f2-e1a05d8c9f32"

static Presence brick_two(void)
{
    Identity identity = {.volume = {VOLUME},
                         .id = {SECOND_MEMBER},
                         .number = 2,
                         .members.ids = {{FIRST}, {SECOND_MEMBER}}};
    return (Presence){.probe = {FOUND_BRICK, identity, 7, 8}, .advertised = "s2:7411"};
}

START_TEST(a_presence_comes_back_whole_and_no_part_of_it_does)
{
    g_autoptr(GBytes) payload = presence_encode(brick_two());
    Presence found;
    ck_assert(presence_decode(payload, &found));
    ck_assert_uint_eq(found.probe.identity.number, 2);
    ck_assert_uint_eq(found.probe.inode, 8);
    ck_assert_str_eq(found.probe.identity.members.ids[1].text, SECOND_MEMBER);
    ck_assert_str_eq(found.advertised, "s2:7411");
    for (size_t size = 0; size < g_bytes_get_size(payload); size++) {
        g_autoptr(GBytes) part = g_bytes_new_from_bytes(payload, 0, size);
        ck_assert(!presence_decode(part, &found));
    }
    ck_assert(!presence_decode(NULL, &found));
}
END_TEST

START_TEST(a_senseless_identity_is_refused)
{
    Presence presence = brick_two();
    Identity *identity = &presence.probe.identity;
    if (_i == 2)
        identity->members.ids[0] = (Uuid){"../../etc"};
    else
        identity->number = _i == 0 ? 0 : 3;
    g_autoptr(GBytes) payload = presence_encode(presence);
    ck_assert(!presence_decode(payload, &presence));
}
END_TEST

static bool claims(Tenancy *tenancy, uint64_t token, Nanos now)
{
    g_autofree Join *join = g_new0(Join, 1);
    join->tenant.token = token;
    join->lease_nanos = 10 * SECOND;
    return tenancy_claim(tenancy, join, now, &(Tenant){0});
}

START_TEST(a_hold_ends_according_to_how_its_link_did)
{
    const Nanos lasts[] = {
        [PARTING_DONE] = 0, [PARTING_HUNG_UP] = 1500 * MILLISECOND, [PARTING_SILENT] = 10 * SECOND};
    Tenancy tenancy = tenancy_begin(0, 0);
    ck_assert(claims(&tenancy, 1, SECOND));
    tenancy_lose_link(&tenancy, (Parting)_i, SECOND);
    ck_assert(!claims(&tenancy, 2, SECOND + lasts[_i] - 1));
    ck_assert(claims(&tenancy, 2, SECOND + lasts[_i]));
}
END_TEST

START_TEST(after_a_restart_only_the_streams_own_mount_is_let_in_at_once)
{
    Tenancy tenancy = tenancy_begin(0, 1);
    ck_assert(!claims(&tenancy, 2, SECOND));
    ck_assert(claims(&tenancy, 1, SECOND));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_presence_comes_back_whole_and_no_part_of_it_does);
    tcase_add_loop_test(tests, a_senseless_identity_is_refused, 0, 3);
    tcase_add_loop_test(tests, a_hold_ends_according_to_how_its_link_did, 0, 3);
    tcase_add_test(tests, after_a_restart_only_the_streams_own_mount_is_let_in_at_once);
}
