// How a brick spaces out large answers, with links that only keep a list.
#include "brick/state.h"
#include "check_main.h"

#define READER (FIRST_MOUNT_PEER + 1)
#define OTHER_READER (FIRST_MOUNT_PEER + 2)
#define ANSWER_BYTES 100000
#define CROWDED_RATE 100000000
#define GAP (4 * MILLISECOND)

static Clock fake_clock;
static Brick brick;
static GArray *receivers; // of PeerId
static uint64_t reader_rate;

static void note_receiver(G_GNUC_UNUSED void *context, PeerId to,
                          G_GNUC_UNUSED const Message *message)
{
    g_array_append_val(receivers, to);
}

static LinkHealth health(G_GNUC_UNUSED void *context, G_GNUC_UNUSED PeerId peer)
{
    return (LinkHealth){.remote = true, .bytes_per_second = reader_rate};
}

static void begin_crowded(void)
{
    receivers = g_array_new(false, false, sizeof(PeerId));
    reader_rate = CROWDED_RATE;
    fake_clock.steady = SECOND;
    brick = (Brick){.config = {.clock = &fake_clock, .links = {note_receiver, NULL, health}},
                    .mount = FIRST_MOUNT_PEER};
    note_crowded_uplink(&brick, CROWDED_RATE);
}

static void end(void)
{
    g_queue_clear_full(&brick.yielding.answers, postponed_free);
    g_array_unref(receivers);
}

static void answer(PeerId to, unsigned count, size_t size)
{
    g_autoptr(GBytes) data = g_bytes_new_take(g_malloc0(size), size);
    for (unsigned i = 0; i < count; i++)
        send_yielding(&brick, to, (Message){.type = MESSAGE_ANSWER, .payload = data});
    send_yielded(&brick);
}

static void let_pass(Nanos time)
{
    fake_clock.steady += time;
    send_yielded(&brick);
}

START_TEST(large_answers_get_a_quarter_of_a_crowded_uplink_and_all_of_a_free_one)
{
    answer(READER, 10, ANSWER_BYTES);
    let_pass(GAP - 1);
    ck_assert_uint_eq(receivers->len, 1);
    let_pass(1);
    ck_assert_uint_eq(receivers->len, 2);
    let_pass(SECOND);
    ck_assert_uint_eq(receivers->len, 10);
}
END_TEST

START_TEST(small_answers_and_those_to_the_writer_do_not_wait)
{
    answer(READER, 5, LARGE_BULK_BYTES - 1);
    answer(brick.mount, 5, ANSWER_BYTES);
    ck_assert_uint_eq(receivers->len, 10);
}
END_TEST

START_TEST(one_read_does_not_wait_for_all_of_another_mounts_stream)
{
    answer(READER, 10, ANSWER_BYTES);
    answer(OTHER_READER, 1, ANSWER_BYTES);
    let_pass(GAP);
    ck_assert_uint_eq(receivers->len, 2);
    ck_assert_uint_eq(g_array_index(receivers, PeerId, 1), OTHER_READER);
}
END_TEST

START_TEST(a_slow_fellow_does_not_hold_up_a_fast_reader)
{
    note_crowded_uplink(&brick, reader_rate / 10);
    answer(READER, 10, ANSWER_BYTES);
    ck_assert_uint_eq(receivers->len, 10);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, begin_crowded, end);
    tcase_add_test(tests, large_answers_get_a_quarter_of_a_crowded_uplink_and_all_of_a_free_one);
    tcase_add_test(tests, small_answers_and_those_to_the_writer_do_not_wait);
    tcase_add_test(tests, one_read_does_not_wait_for_all_of_another_mounts_stream);
    tcase_add_test(tests, a_slow_fellow_does_not_hold_up_a_fast_reader);
}
