// Frames and preambles as bytes, with no socket.
#include "link/samples.h"
#include "wire/message_codec.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

// Where docs/protocol.md puts them.
enum {
    FIELD_BYTES_AT = 8,
    BULK_BYTES_AT = 12,
    KIND_AT = 16,
    BULK_KIND_AT = 17,
    TYPE_AT = 18,
};

// No field is zero, and no two numbers are alike.
// clang-format off
#define HOLDERS {0x8005, {[0] = 31, [2] = 32, [15] = UINT64_MAX}}
#define MARKS {41, 42, {43, 44}}
#define STANDING {BRICK_ID, 3, 4, 5, 6, 7, 8, {9, 10}, true, true, true, true, true, HEALTH, SPACE, \
                  11, 12, ROLL, {13, 14}}
#define TENANTS {71, 72, MAX_MOUNTS, {FOUR_TENANTS(100), FOUR_TENANTS(200), FOUR_TENANTS(300), \
                                      FOUR_TENANTS(400)}}
#define FOUR_TENANTS(n) {(n), (n) + 1, (n) + 2}, {(n) + 3, (n) + 4, (n) + 5}, \
                        {(n) + 6, (n) + 7, (n) + 8}, {(n) + 9, (n) + 10, (n) + 11}
#define ROLL {TENANTS, 73, 74, true}
#define HEALTH {true, true, true, 61, 62, 63}
#define SPACE {55, 56, 57, 58, 59}
#define PROGRESS {51, 52, 53, 54, SPACE, 0xffff, 64, 65, HEALTH}
#define BRICK_ID {"c4e8d217-93ab-4605-b7f2-e1a05d8c9f32"}
#define CHANGES {3, {{4, 5}, 6, 7, 8, 9, 10}, {11, 12}, 13, true, true}
// clang-format on

typedef struct Sample {
    BulkKind bulk;
    Message message;
} Sample;

static const Sample samples[] = {
    [MESSAGE_HELLO] = {BULK_PAYLOAD, {.relay = RECRUIT, .number = 3}},
    [MESSAGE_WELCOME] = {BULK_PAYLOAD, {.standing = STANDING}},
    [MESSAGE_OPEN] = {.message.tenants = TENANTS},
    [MESSAGE_OPENED] = {.message.progress = PROGRESS},
    [MESSAGE_BLOCK] = {BULK_BLOCK,
                       {.delivery = {0x7ffa, 15, 16, true, true, true, HOLDERS, MARKS}}},
    [MESSAGE_CONFIRM] = {.message.confirm = {3, HOLDERS}},
    [MESSAGE_COMMIT] = {.message.commit = {3, MARKS, true, true, 4, 5, 6, true}},
    [MESSAGE_PROGRESS] = {BULK_PAYLOAD, {.progress = PROGRESS}},
    [MESSAGE_QUERY] = {.message.question = {3, 4, {QUERY_LOOKUP, 5, 6, 7, "a name"}}},
    [MESSAGE_ANSWER] = {BULK_PAYLOAD, {.answer = {3, EAGAIN}}},
    [MESSAGE_FENCE] = {0},
    [MESSAGE_FENCED] = {BULK_PAYLOAD,
                        {.fenced = {{3, 4, 5, 6, 7, 8, {16, BRICK_ID}, true, 10}, 9, 11, true}}},
    [MESSAGE_FETCH] = {.message.number = 3},
    [MESSAGE_FETCHED] = {BULK_BLOCK, {.number = 3}},
    [MESSAGE_COPY] = {.bulk = BULK_BLOCK},
    [MESSAGE_COPIED] = {.message.number = 3},
    [MESSAGE_ACCEPT] = {.message.proposal = {3, {16, BRICK_ID}}},
    [MESSAGE_ACCEPTED] = {.message.doubted = true},
    [MESSAGE_END] = {BULK_PAYLOAD, {.number = 3}},
    [MESSAGE_FINISHED] = {0},
    [MESSAGE_REFUSED] = {.message.fence = 3},
    [MESSAGE_FAILED] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_CATCH_UP] = {BULK_PAYLOAD, {.catch_up = {TENANTS, true, MARKS, 4, 5}}},
    [MESSAGE_DISTRUST] = {.message.distrust = {3, true}},
    [MESSAGE_VOUCH] = {.message.vouch = {3, 4}},
    [MESSAGE_PULL] = {.message.pull = {3, true}},
    [MESSAGE_PULLED] = {BULK_BLOCK, {.pulled = {3, 4, 5, true, true}}},
    [MESSAGE_LIST_CHANGES] = {.message.changes = CHANGES},
    [MESSAGE_CHANGES] = {BULK_PAYLOAD, {.changes = CHANGES}},
    [MESSAGE_WANT] = {BULK_PAYLOAD, {.supply = {3, {4, 5}, {6, 7}}}},
    [MESSAGE_SUPPLY] = {BULK_PAYLOAD, {.supply = {3, {4, 5}, {6, 7}}}},
    [MESSAGE_INTRODUCE] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_PRESENT] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_FORMAT] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_JOIN] = {.bulk = BULK_PAYLOAD},
    [MESSAGE_JOINED] = {0},
    [MESSAGE_RENEW] = {.message.renew = {3, 4, 5, true, 6}},
    [MESSAGE_RENEWED] = {.message.renewed = {3, true, true, true, ROLL}},
    [MESSAGE_NOTE] = {BULK_PAYLOAD,
                      {.note = {NOTE_GRANT, 3, 4, 5, 6, true, 7, 8, .is_open = true}}},
};

static Frame frame_with_bulk(MessageType type, BulkKind bulk)
{
    Frame frame = {.message = samples[type].message};
    frame.message.type = type;
    frame.message.stream = 1;
    frame.message.ballot = 2;
    frame.message.sender = 99;
    frame.message.block = bulk == BULK_BLOCK ? sample_block(3, 20) : NULL;
    frame.message.payload = bulk == BULK_PAYLOAD ? sample_bytes(20, 3) : NULL;
    return frame;
}

static Frame sample_frame(MessageType type)
{
    return frame_with_bulk(type, samples[type].bulk);
}

// Takes the frame's references.
static GByteArray *encode(Frame frame)
{
    GByteArray *stream = g_byte_array_new();
    append_frame(stream, &frame);
    frame_clear(&frame);
    return stream;
}

// Reads the first frame, at most `step` bytes at a time.
static FrameStatus decode(const GByteArray *stream, size_t step, Frame *frame)
{
    FrameReader reader = {0};
    FrameStatus status = FRAME_INCOMPLETE;
    *frame = (Frame){0};
    for (size_t at = 0, size; at < stream->len && status == FRAME_INCOMPLETE; at += size) {
        uint8_t *room = frame_reader_room(&reader, &size);
        size = MIN(MIN(size, step), stream->len - at);
        memcpy(room, stream->data + at, size);
        status = frame_reader_advance(&reader, size, frame);
    }
    frame_reader_clear(&reader);
    return status;
}

static FrameStatus status_of_bytes(const GByteArray *stream)
{
    Frame frame;
    FrameStatus status = decode(stream, SIZE_MAX, &frame);
    frame_clear(&frame);
    return status;
}

static FrameStatus status_of(Message message)
{
    g_autoptr(GByteArray) stream = encode((Frame){.message = message});
    return status_of_bytes(stream);
}

static Frame round_trip(Frame frame, size_t step)
{
    g_autoptr(GByteArray) stream = encode(frame);
    ck_assert_int_eq(decode(stream, step, &frame), FRAME_COMPLETE);
    return frame;
}

static void put_u32(GByteArray *stream, size_t at, uint32_t value)
{
    Codec writer = codec_writer(stream->data + at, sizeof value);
    codec_u32(&writer, &value);
}

// Makes the checksum suit a head that was altered.
static void reseal(GByteArray *stream)
{
    uint32_t field_bytes = 0;
    Codec reader = codec_reader((Bytes){stream->data + FIELD_BYTES_AT, sizeof field_bytes});
    codec_u32(&reader, &field_bytes);
    size_t size = MIN(FRAME_HEADER_BYTES + (size_t)field_bytes, stream->len);
    Codec writer = codec_writer(stream->data, FIELD_BYTES_AT);
    codec_u64(&writer, &(uint64_t){XXH3_64bits(stream->data + writer.size, size - writer.size)});
}

static bool same_bytes(Bytes a, Bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

START_TEST(every_type_of_message_comes_back_as_it_was)
{
    ck_assert_uint_eq(G_N_ELEMENTS(samples), message_type_count());
    Frame sent = sample_frame(_i);
    for (size_t step = 1; step < 1000; step *= 7) {
        Frame got = round_trip(sample_frame(_i), step);
        const Message *message = &got.message;
        ck_assert(got.kind == FRAME_MESSAGE && message->type == (MessageType)_i);
        ck_assert(message->stream == 1 && message->ballot == 2 && message->sender == 99);
        ck_assert_uint_eq(message->relay, sent.message.relay);
        const size_t at = offsetof(Message, number);
        ck_assert_mem_eq((const char *)message + at, (const char *)&samples[_i].message + at,
                         sizeof *message - at);
        ck_assert_int_eq(message_bulk_kind(message), samples[_i].bulk);
        ck_assert(same_bytes(frame_bulk(&got), frame_bulk(&sent)));
        frame_clear(&got);
    }
    frame_clear(&sent);
}
END_TEST

START_TEST(a_note_that_passes_the_turn_has_fields_of_its_own)
{
    static const Note note = {NOTE_TURN, 3, .turn = {4, 5, {6, 7}, {8, [MAX_MOUNTS - 1] = 9}}};
    Frame got = round_trip((Frame){.message = {MESSAGE_NOTE, .note = note}}, 1);
    ck_assert(got.message.note.kind == NOTE_TURN && got.message.note.to == 3);
    ck_assert_mem_eq(&got.message.note.turn, &note.turn, sizeof note.turn);
}
END_TEST

START_TEST(a_frame_is_laid_out_as_documented)
{
    static const uint8_t expected[] = {
        46, 0, 0, 0, 0, 0, 0, 0, 0, 0, // sizes, kind, bulk
        5,                             // CONFIRM
        1,  0, 0, 0, 0, 0, 0, 0,       // stream
        2,  0, 0, 0, 0, 0, 0, 0,       // ballot
        6,  0, 0, 0, 0, 0, 0, 0,       // sender
        0,                             // relay
        3,  1, 0, 0, 0, 0, 0, 0,       // number
        4,  0, 0, 0,                   // brick 3
        9,  0, 0, 0, 0, 0, 0, 0,       // and its verifier alone
    };
    Message message = {MESSAGE_CONFIRM, .stream = 1, .ballot = 2, .sender = 6,
                       .confirm = {259, {4, {7, 8, 9, 10}}}};
    g_autoptr(GByteArray) stream = encode((Frame){.message = message});
    ck_assert_uint_eq(stream->len, FIELD_BYTES_AT + sizeof expected);
    ck_assert_mem_eq(stream->data + FIELD_BYTES_AT, expected, sizeof expected);
    reseal(stream);
    ck_assert_int_eq(status_of_bytes(stream), FRAME_COMPLETE);
}
END_TEST

START_TEST(the_links_own_frames_come_back_as_they_were)
{
    Frame versions = round_trip((Frame){FRAME_VERSIONS, .versions = {2, 5}}, 1);
    ck_assert(versions.versions.lowest == 2 && versions.versions.highest == 5);
    ck_assert_int_eq(round_trip((Frame){.kind = FRAME_PING}, 1).kind, FRAME_PING);
    ck_assert_uint_eq(round_trip((Frame){FRAME_RECEIPT, .receipts = 70000}, 1).receipts, 70000);
}
END_TEST

START_TEST(an_empty_payload_is_not_a_missing_one)
{
    Frame empty =
        round_trip((Frame){.message = {MESSAGE_ANSWER, .payload = g_bytes_new("", 0)}}, 1);
    ck_assert(empty.message.payload && g_bytes_get_size(empty.message.payload) == 0);
    ck_assert_ptr_null(round_trip((Frame){.message.type = MESSAGE_ANSWER}, 1).message.payload);
    frame_clear(&empty);
}
END_TEST

START_TEST(errors_travel_as_codes)
{
    const int sent[] = {0, EAGAIN, EIO, ENOSPC};
    const int got[] = {0, EAGAIN, EIO, EIO};
    const uint8_t codes[] = {0, 1, 2, 2};
    Frame frame = {.message = {MESSAGE_ANSWER, .answer.error = sent[_i]}};
    ck_assert_int_eq(round_trip(frame, 1).message.answer.error, got[_i]);
    g_autoptr(GByteArray) stream = encode(frame);
    ck_assert_uint_eq(stream->data[stream->len - 1], codes[_i]);
    stream->data[stream->len - 1] = 3;
    reseal(stream);
    ck_assert_int_eq(status_of_bytes(stream), FRAME_MALFORMED);
}
END_TEST

START_TEST(a_type_takes_only_its_own_bulk)
{
    bool needs_bulk = _i == MESSAGE_BLOCK || _i == MESSAGE_COPY || _i == MESSAGE_WANT;
    for (BulkKind bulk = BULK_NONE; bulk <= BULK_PAYLOAD; bulk++) {
        bool suits = bulk == samples[_i].bulk || (bulk == BULK_NONE && !needs_bulk);
        ck_assert_int_eq(status_of(frame_with_bulk(_i, bulk).message),
                         suits ? FRAME_COMPLETE : FRAME_MALFORMED);
    }
}
END_TEST

static const Message out_of_range[] = {
    {MESSAGE_BLOCK, .delivery.duty = 1 << MAX_BRICKS},
    {MESSAGE_BLOCK, .delivery.count = MAX_BRICKS + 1},
    {MESSAGE_BLOCK, .delivery.origin = MAX_BRICKS + 1},
    {MESSAGE_BLOCK, .delivery.holders.bricks = UINT32_MAX},
    {MESSAGE_CONFIRM, .confirm.holders.bricks = 1 << MAX_BRICKS},
    {MESSAGE_PROGRESS, .progress.unreachable = 1 << MAX_BRICKS},
    {MESSAGE_HELLO, .relay = RECRUIT + 1},
    {MESSAGE_OPEN, .tenants.count = 1}, // whose token is 0
    {MESSAGE_NOTE, .note.kind = NOTE_LOCKS_FREE + 1},
    {MESSAGE_LIST_CHANGES, .changes.cursor.limit = MAX_CHANGES_PAGE_BYTES + 1},
    {MESSAGE_QUERY, .question.query.type = QUERY_WEIGH + 1},
    {MESSAGE_QUERY, .question.query = {QUERY_READ, .limit = 4 * MIB + 1}},
    {MESSAGE_QUERY, .question.query = {QUERY_LIST, .limit = 65537}},
    {MESSAGE_QUERY, .question.query = {QUERY_RANGES, .limit = 65537}},
    {MESSAGE_QUERY, .question.query = {QUERY_ORPHANS, .limit = 65537}},
    {MESSAGE_QUERY, .question.query = {QUERY_LOOKUP, .name = ""}},
    {MESSAGE_QUERY, .question.query = {QUERY_LOOKUP, .name = "."}},
    {MESSAGE_QUERY, .question.query = {QUERY_LOOKUP, .name = ".."}},
    {MESSAGE_QUERY, .question.query = {QUERY_LOOKUP, .name = "a/b"}},
};

START_TEST(a_value_out_of_range_is_refused)
{
    Message message = out_of_range[_i];
    message.block = message.type == MESSAGE_BLOCK ? sample_block(1, 1) : NULL;
    ck_assert_int_eq(status_of(message), FRAME_MALFORMED);
}
END_TEST

START_TEST(a_query_may_reach_its_limits)
{
    Message message = {MESSAGE_QUERY, .question.query = {QUERY_READ, .limit = 4 * MIB}};
    ck_assert_int_eq(status_of(message), FRAME_COMPLETE);
    message.question.query = (Query){QUERY_LIST, .limit = 65536, .name = "unused"};
    ck_assert_str_eq(round_trip((Frame){.message = message}, 9).message.question.query.name, "");
    message.question.query.type = QUERY_LOOKUP;
    memset(message.question.query.name, 'n', NAME_MAX);
    Frame got = round_trip((Frame){.message = message}, 9);
    ck_assert_str_eq(got.message.question.query.name, message.question.query.name);
}
END_TEST

START_TEST(a_header_that_breaks_a_rule_is_refused_before_its_bulk)
{
    const struct {
        MessageType type;
        size_t at;
        uint32_t value;
        FrameStatus status;
    } cases[] = {
        {MESSAGE_FENCE, FIELD_BYTES_AT, MAX_FRAME_FIELD_BYTES + 1, FRAME_OVERSIZED},
        {MESSAGE_COPY, BULK_BYTES_AT, MAX_ENCODED_BLOCK_BYTES, FRAME_INCOMPLETE},
        {MESSAGE_COPY, BULK_BYTES_AT, MAX_ENCODED_BLOCK_BYTES + 1, FRAME_OVERSIZED},
        {MESSAGE_FAILED, BULK_BYTES_AT, 16 * MIB, FRAME_INCOMPLETE},
        {MESSAGE_FAILED, BULK_BYTES_AT, 16 * MIB + 1, FRAME_OVERSIZED},
        {MESSAGE_FENCE, BULK_BYTES_AT, 1, FRAME_MALFORMED},
        {MESSAGE_FENCE, KIND_AT, FRAME_RECEIPT + 1, FRAME_MALFORMED},
        {MESSAGE_FENCE, KIND_AT, FRAME_PING, FRAME_MALFORMED},
        {MESSAGE_FENCE, BULK_KIND_AT, BULK_PAYLOAD + 1, FRAME_MALFORMED},
        {MESSAGE_FENCE, TYPE_AT, message_type_count(), FRAME_MALFORMED},
        {MESSAGE_FENCE, TYPE_AT, MESSAGE_FETCH, FRAME_MALFORMED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GByteArray) stream = encode(sample_frame(cases[i].type));
        if (cases[i].at < KIND_AT)
            put_u32(stream, cases[i].at, cases[i].value);
        else
            stream->data[cases[i].at] = (uint8_t)cases[i].value;
        reseal(stream);
        ck_assert_msg(status_of_bytes(stream) == cases[i].status, "case %zu", i);
    }
}
END_TEST

START_TEST(damage_and_truncation_never_pass)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autoptr(GByteArray) stream = encode(sample_frame(_i));
    guint size = stream->len;
    // A damaged length may reach into what follows.
    while (stream->len < 2 * MAX_FRAME_HEAD_BYTES)
        append_frame(stream, &(Frame){.kind = FRAME_PING});
    for (guint at = 0; at < size; at++) {
        uint8_t flip = (uint8_t)g_rand_int_range(random, 1, 256);
        stream->data[at] ^= flip;
        FrameStatus status = status_of_bytes(stream);
        bool is_length = at >= FIELD_BYTES_AT && at < BULK_BYTES_AT;
        ck_assert_msg(status == FRAME_BAD_CHECKSUM || (is_length && status == FRAME_OVERSIZED),
                      "byte %u", at);
        stream->data[at] ^= flip;
    }
    while (size-- > 0)
        ck_assert_int_eq(status_of_bytes(g_byte_array_set_size(stream, size)), FRAME_INCOMPLETE);
}
END_TEST

// A faulty peer's checksums are good. So there is one way to write each frame, and no other is
// read.
START_TEST(what_is_accepted_is_written_the_same_again)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    unsigned accepted = 0;
    const unsigned rounds = 300;
    for (unsigned round = 0; round < rounds; round++) {
        g_autoptr(GByteArray) stream = encode(sample_frame(_i));
        for (int changes = g_rand_int_range(random, 1, 4); changes > 0; changes--)
            stream->data[g_rand_int_range(random, FIELD_BYTES_AT, (int)stream->len)] =
                (uint8_t)g_rand_int_range(random, 0, g_rand_boolean(random) ? 256 : 20);
        reseal(stream);
        Frame frame;
        if (decode(stream, (size_t)g_rand_int_range(random, 1, 64), &frame) != FRAME_COMPLETE)
            continue;
        accepted++;
        g_autoptr(GByteArray) again = encode(frame);
        ck_assert(again->len <= stream->len && memcmp(again->data, stream->data, again->len) == 0);
    }
    ck_assert(accepted > 0 && accepted < rounds);
}
END_TEST

START_TEST(versions_fit_where_their_ranges_meet)
{
    Preamble ours = {{3, 5}, .dialed = true};
    const struct {
        Versions versions;
        const char *words;
    } cases[] = {{{1, 3}, NULL},
                 {{5, 9}, NULL},
                 {{1, 2}, "versions 1 to 2, and this end 3 to 5; upgrade mwfs there"},
                 {{6, 6}, "upgrade mwfs here"},
                 {{5, 3}, "does not speak"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint8_t bytes[PREAMBLE_BYTES];
        preamble_encode((Preamble){.versions = cases[i].versions}, bytes);
        g_autoptr(GError) error = NULL;
        Preamble theirs;
        bool fits = preamble_check(ours, (Bytes){bytes, sizeof bytes}, &theirs, &error);
        ck_assert(fits == !cases[i].words && (fits || strstr(error->message, cases[i].words)));
    }
}
END_TEST

START_TEST(the_preamble_is_laid_out_as_documented)
{
    uint8_t bytes[PREAMBLE_BYTES];
    preamble_encode((Preamble){{2, 3}, .tls = true}, bytes);
    ck_assert_mem_eq(bytes, "\x89mwfs\r\n\n\2\3\1\0", sizeof bytes);
}
END_TEST

void add_tests(TCase *tests)
{
    const int types = G_N_ELEMENTS(samples);
    tcase_add_loop_test(tests, every_type_of_message_comes_back_as_it_was, 0, types);
    tcase_add_test(tests, a_note_that_passes_the_turn_has_fields_of_its_own);
    tcase_add_test(tests, a_frame_is_laid_out_as_documented);
    tcase_add_test(tests, the_links_own_frames_come_back_as_they_were);
    tcase_add_test(tests, an_empty_payload_is_not_a_missing_one);
    tcase_add_loop_test(tests, errors_travel_as_codes, 0, 4);
    tcase_add_loop_test(tests, a_type_takes_only_its_own_bulk, 0, types);
    tcase_add_loop_test(tests, a_value_out_of_range_is_refused, 0, G_N_ELEMENTS(out_of_range));
    tcase_add_test(tests, a_query_may_reach_its_limits);
    tcase_add_test(tests, a_header_that_breaks_a_rule_is_refused_before_its_bulk);
    tcase_add_loop_test(tests, damage_and_truncation_never_pass, 0, types);
    tcase_add_loop_test(tests, what_is_accepted_is_written_the_same_again, 0, types);
    tcase_add_test(tests, versions_fit_where_their_ranges_meet);
    tcase_add_test(tests, the_preamble_is_laid_out_as_documented);
}
