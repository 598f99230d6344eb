// A link's estimate of its speed and its queue of frames, on a made-up clock and with no socket.
#include "link/samples.h"
#include "net/link_speed.h"
#include "net/outbox.h"

#define FRAME_BYTES 100000
#define FAST 100000000 // bytes per second
#define SLOW 10000000

static LinkSpeed speed;
static Nanos now;

static void set_up(void)
{
    now = 100 * SECOND;
}

static void tear_down(void)
{
    link_speed_clear(&speed);
}

static uint64_t estimate(void)
{
    return link_speed_bytes_per_second(&speed, now);
}

// Sends the frames at once, and takes their receipts one by one.
static void carry(unsigned frames, Nanos bytes_per_second)
{
    for (unsigned i = 0; i < frames; i++)
        link_speed_note_sent(&speed, FRAME_BYTES, now);
    for (unsigned i = 0; i < frames; i++) {
        now += FRAME_BYTES * SECOND / bytes_per_second;
        ck_assert(link_speed_note_receipt(&speed, 1, now));
    }
}

START_TEST(neither_idleness_nor_queueing_counts)
{
    carry(50, FAST);
    ck_assert_double_eq_tol(estimate(), FAST, 10);
    for (int i = 0; i < 5; i++) {
        now += SECOND;
        carry(1, FAST);
        ck_assert_double_eq_tol(estimate(), FAST, 10);
    }
}
END_TEST

START_TEST(a_tenfold_change_is_followed_within_a_few_frames)
{
    carry(50, FAST);
    carry(2, SLOW);
    ck_assert_uint_lt(estimate(), 2 * SLOW);
    carry(50, SLOW);
    carry(5, FAST);
    ck_assert_uint_gt(estimate(), FAST / 2);
}
END_TEST

START_TEST(receipts_that_come_together_do_not_inflate_it)
{
    for (int i = 0; i < 10; i++)
        link_speed_note_sent(&speed, FRAME_BYTES, now);
    now += SECOND * 10 * FRAME_BYTES / FAST;
    ck_assert(link_speed_note_receipt(&speed, 3, now));
    for (int i = 0; i < 7; i++)
        ck_assert(link_speed_note_receipt(&speed, 1, now));
    ck_assert_double_eq_tol(estimate(), FAST, 10);
}
END_TEST

START_TEST(it_sinks_while_the_peer_is_frozen_and_never_reads_as_unmeasured)
{
    carry(50, FAST);
    link_speed_note_sent(&speed, FRAME_BYTES, now);
    ck_assert_double_eq_tol(estimate(), FAST, 10);
    now += 100 * MILLISECOND;
    ck_assert_uint_lt(estimate(), SLOW);
    now += 1000000 * SECOND;
    ck_assert_uint_eq(estimate(), 1);
    ck_assert_uint_eq(speed.backlog_bytes, FRAME_BYTES);
}
END_TEST

START_TEST(it_is_zero_with_little_or_old_evidence)
{
    carry(2, SLOW);
    ck_assert_uint_eq(estimate(), 0);
    carry(1, SLOW);
    now += 5 * SECOND - 1;
    ck_assert_double_eq_tol(estimate(), SLOW, 10);
    now++;
    ck_assert_uint_eq(estimate(), 0);
    carry(1, FAST);
    ck_assert_uint_eq(estimate(), 0);
    carry(2, FAST);
    ck_assert_double_eq_tol(estimate(), FAST, 10);
}
END_TEST

START_TEST(receipts_must_match_frames_and_frames_without_one_are_bounded)
{
    uint32_t frames = 0;
    for (; frames < 100000 && !link_speed_is_full(&speed); frames++)
        link_speed_note_sent(&speed, FRAME_BYTES, now);
    ck_assert(link_speed_is_full(&speed));
    ck_assert(!link_speed_note_receipt(&speed, 0, now));
    ck_assert(!link_speed_note_receipt(&speed, frames + 1, now));
    ck_assert(link_speed_note_receipt(&speed, frames, now) && speed.backlog_bytes == 0);
}
END_TEST

static void write_out(Outbox *outbox, GByteArray *written, size_t most)
{
    struct iovec piece;
    while (written->len < most && outbox_peek(outbox, &piece, 1) == 1) {
        size_t size = MIN(piece.iov_len, most - written->len);
        g_byte_array_append(written, piece.iov_base, (guint)size);
        outbox_consume(outbox, size);
    }
}

START_TEST(a_receipt_overtakes_all_but_a_frame_that_has_begun)
{
    g_autoptr(Block) block = sample_block(1, 100);
    const Frame data = {.message = {MESSAGE_COPY, .block = block}};
    const Frame receipt = {FRAME_RECEIPT, .receipts = 1};
    g_autoptr(GByteArray) expected = g_byte_array_new();
    append_frame(expected, _i ? &data : &receipt);
    append_frame(expected, _i ? &receipt : &data);
    append_frame(expected, &data);

    Outbox outbox = {0};
    g_autoptr(GByteArray) written = g_byte_array_new();
    outbox_add(&outbox, &data);
    outbox_add(&outbox, &data);
    write_out(&outbox, written, 30 * _i);
    outbox_add(&outbox, &receipt);
    write_out(&outbox, written, SIZE_MAX);
    ck_assert_uint_eq(written->len, expected->len);
    ck_assert_mem_eq(written->data, expected->data, expected->len);
    ck_assert(outbox.bytes == 0 && outbox.bare_bytes == 0 && !outbox.has_receipt);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, neither_idleness_nor_queueing_counts);
    tcase_add_test(tests, a_tenfold_change_is_followed_within_a_few_frames);
    tcase_add_test(tests, receipts_that_come_together_do_not_inflate_it);
    tcase_add_test(tests, it_sinks_while_the_peer_is_frozen_and_never_reads_as_unmeasured);
    tcase_add_test(tests, it_is_zero_with_little_or_old_evidence);
    tcase_add_test(tests, receipts_must_match_frames_and_frames_without_one_are_bounded);
    tcase_add_loop_test(tests, a_receipt_overtakes_all_but_a_frame_that_has_begun, 0, 3);
}
