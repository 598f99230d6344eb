#include "check_main.h"

#include "server/bookkeeping.h"
#include "server/guests.h"

#define VOLUME "6f1d1f6e-58a3-4c0b-9d56-0d6f3c1e7a10"
#define FIRST "0b7c9a52-1e34-4f7d-8a21-5c9e0f3b6d41"
#define NEWCOMER "5a0d33c8-7b19-42e6-9f04-8c2e6b71d5a3"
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

START_TEST(a_join_needs_a_token)
{
    g_autofree Join *join = g_new(Join, 1);
    *join = (Join){.volume = {VOLUME}, .token = (uint64_t)_i, .description = "process 7"};
    g_autoptr(GBytes) payload = join_encode(join);
    ck_assert_int_eq(join_decode(payload, join), _i != 0);
}
END_TEST

START_TEST(a_guest_keeps_its_number_and_no_other_gets_it)
{
    static const AddressBook book;
    Guests guests = {0};
    for (unsigned i = 0; i < MAX_GUESTS; i++) {
        Guest *guest = guests_add(&guests, 100 + i);
        ck_assert_uint_eq(guest->peer, FIRST_MOUNT_PEER + i);
        guest_arrive(guest, &guests, &book);
    }
    ck_assert_ptr_null(guests_add(&guests, 1));

    guest_leave(guests_find(&guests, 105), SECOND);
    guest_leave(guests_find(&guests, 102), 2 * SECOND);
    ck_assert_uint_eq(guests_add(&guests, 1)->peer, FIRST_MOUNT_PEER + MAX_GUESTS);
    ck_assert_ptr_null(guests_find_peer(&guests, FIRST_MOUNT_PEER + 5));
    ck_assert_uint_eq(guests_find(&guests, 102)->peer, FIRST_MOUNT_PEER + 2);
    guests_clear(&guests);
}
END_TEST

static AddressBook kept, one, other;
static Members members = {.ids = {{FIRST}, {SECOND_MEMBER}}};

// `reached` is where brick 1 has answered. `second` may be NULL.
static bool revise(AddressBook *first, AddressBook *second, const char *reached)
{
    g_autoptr(GPtrArray) offers = g_ptr_array_new();
    g_ptr_array_add(offers, first);
    if (second)
        g_ptr_array_add(offers, second);
    return book_revise(&kept, &(BookNews){&members, offers, {reached}});
}

START_TEST(an_address_gives_way_only_to_one_that_has_worked)
{
    one.entries[0] = (AddressEntry){{FIRST}, .source = "localhost:7411"};
    other.entries[0] = (AddressEntry){{FIRST}, .source = "s1:7411"};
    ck_assert(revise(&one, NULL, NULL));
    ck_assert(!revise(&other, &one, NULL));
    ck_assert(revise(&one, &other, "s1:7411"));
    ck_assert(!revise(&one, NULL, "s1:7411"));
    ck_assert(!revise(&one, NULL, NULL));
    ck_assert_str_eq(kept.entries[0].source, "s1:7411");
}
END_TEST

START_TEST(a_name_stays_while_any_mount_uses_it)
{
    one.entries[0] = (AddressEntry){{FIRST}, "unix:/run/b", "s1:7411", false};
    other.entries[0] = (AddressEntry){{FIRST}, "public:7411", "s1:7411", false};
    ck_assert(revise(&one, &other, "s1:7411"));
    ck_assert(!revise(&other, &one, "s1:7411"));
    ck_assert(revise(&other, NULL, "s1:7411"));
    ck_assert_str_eq(kept.entries[0].source, "public:7411");
}
END_TEST

START_TEST(a_recruit_is_remembered_until_it_is_a_member)
{
    one.entries[RECRUIT - 1] = (AddressEntry){{NEWCOMER}, .source = "s4:7411", .was_added = true};
    other.entries[1] = (AddressEntry){{SECOND_MEMBER}, .source = "s2:7411"};
    ck_assert(revise(&other, &one, NULL));
    ck_assert(!revise(&other, NULL, NULL));
    members.ids[1] = (Uuid){NEWCOMER};
    ck_assert(revise(&other, NULL, NULL));
    ck_assert_str_eq(kept.entries[1].source, "s4:7411");
    ck_assert(kept.entries[1].was_added && !*kept.entries[RECRUIT - 1].id.text);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_presence_comes_back_whole_and_no_part_of_it_does);
    tcase_add_loop_test(tests, a_senseless_identity_is_refused, 0, 3);
    tcase_add_loop_test(tests, a_join_needs_a_token, 0, 2);
    tcase_add_test(tests, a_guest_keeps_its_number_and_no_other_gets_it);
    tcase_add_test(tests, an_address_gives_way_only_to_one_that_has_worked);
    tcase_add_test(tests, a_name_stays_while_any_mount_uses_it);
    tcase_add_test(tests, a_recruit_is_remembered_until_it_is_a_member);
}
