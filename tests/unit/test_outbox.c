#include "check_main.h"
#include "net/outbox.h"

#define BULK_BYTES (64 * KIB)

static void add_message(Outbox *outbox, MessageType type, GBytes *payload)
{
    outbox_add(outbox,
               &(Frame){.kind = FRAME_MESSAGE, .message = {.type = type, .payload = payload}});
}

static unsigned place_of_first_whole_bulk(const Outbox *outbox)
{
    struct iovec pieces[16];
    size_t count = outbox_peek(outbox, pieces, G_N_ELEMENTS(pieces));
    unsigned place = 0;
    while (place < count && pieces[place].iov_len != BULK_BYTES)
        place++;
    return place;
}

static const struct {
    MessageType type;
    bool overtakes;
} kinds[] = {
    {MESSAGE_RENEW, true}, {MESSAGE_RENEWED, true}, {MESSAGE_NOTE, true}, {MESSAGE_COMMIT, false}};

START_TEST(what_keeps_a_lease_overtakes_bulk_that_has_not_begun_to_leave)
{
    g_autoptr(GBytes) bulk = g_bytes_new_take(g_malloc0(BULK_BYTES), BULK_BYTES);
    Outbox outbox = {0};
    add_message(&outbox, MESSAGE_ANSWER, bulk);
    add_message(&outbox, MESSAGE_ANSWER, bulk);
    outbox_consume(&outbox, BULK_BYTES / 2);
    add_message(&outbox, kinds[_i].type, NULL);
    // After the rest of the first, and the second's head.
    ck_assert_uint_eq(place_of_first_whole_bulk(&outbox), 2 + kinds[_i].overtakes);
    outbox_clear(&outbox);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, what_keeps_a_lease_overtakes_bulk_that_has_not_begun_to_leave, 0,
                        G_N_ELEMENTS(kinds));
}
