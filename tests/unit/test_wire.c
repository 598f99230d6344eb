// The encodings of records, blocks, answers and ledgers, with good input and bad.
#include "check_main.h"
#include "wire/message.h"

#include <string.h>
#include <sys/stat.h>

#define TEXT(literal)                                                                              \
    {                                                                                              \
        (const uint8_t *)(literal), sizeof(literal) - 1                                            \
    }
#define ATTRIBUTES                                                                                 \
    {                                                                                              \
        .id = 7, .parent = 3, .size = 1ULL << 40, .allocated = 8192, .atime = {-5, 1},             \
        .mtime = {1LL << 33, 999999999}, .ctime = {6, 2}, .mode = S_IFREG | 04751, .uid = 1000,    \
        .gid = 0xfffffffe, .links = 2, .device = 0x801, .sparse = true, .has_xattrs = true         \
    }

static const Attributes attributes = ATTRIBUTES;
static const Position position = {4, 9};

// One of each type, in the order of RecordType.
static const Record samples[] = {
    {RECORD_ATTRIBUTES, 7, .attributes = ATTRIBUTES},
    {RECORD_TARGET, 8, .data = TEXT("../a/b")},
    {RECORD_DESTROY, .id = 9},
    {RECORD_WRITE, 10, TEXT("a\0b"), .write = {5000, 1ULL << 35, 4096, {77, 88}, true, true}},
    {RECORD_TRUNCATE, 11, .range = {1ULL << 34, 0}},
    {RECORD_PUNCH, 12, .range = {1, MAX_FILE_BYTES - 1}},
    {RECORD_ALLOCATE, 13, .range = {4096, 8192}},
    {RECORD_LINK, 14, .link = {"\xff\n name", 1ULL << 50, 1ULL << 45}},
    {RECORD_UNLINK, 15, .link = {.name = "..."}},
    {RECORD_MOVE, 16, .move = {"from", 17, "to", 18, true}},
    {RECORD_SET_XATTR, 19, TEXT("value"), .xattr_name = "user.a/b"},
    {RECORD_REMOVE_XATTR, 20, .xattr_name = "user.c"},
};

static void assert_times_equal(Timestamp actual, Timestamp expected)
{
    ck_assert_int_eq(actual.seconds, expected.seconds);
    ck_assert_uint_eq(actual.nanoseconds, expected.nanoseconds);
}

static void assert_attributes_equal(const Attributes *actual, const Attributes *expected)
{
    ck_assert(actual->id == expected->id && actual->parent == expected->parent);
    ck_assert(actual->size == expected->size && actual->allocated == expected->allocated);
    assert_times_equal(actual->atime, expected->atime);
    assert_times_equal(actual->mtime, expected->mtime);
    assert_times_equal(actual->ctime, expected->ctime);
    ck_assert(actual->mode == expected->mode && actual->links == expected->links);
    ck_assert(actual->uid == expected->uid && actual->gid == expected->gid);
    ck_assert(actual->device == expected->device && actual->sparse == expected->sparse);
    ck_assert(actual->has_xattrs == expected->has_xattrs);
}

static void assert_records_equal(const Record *actual, const Record *expected)
{
    ck_assert(actual->type == expected->type && actual->id == expected->id);
    ck_assert_uint_eq(actual->data.size, expected->data.size);
    if (expected->data.size > 0)
        ck_assert_mem_eq(actual->data.data, expected->data.data, expected->data.size);
    switch (expected->type) {
    case RECORD_ATTRIBUTES:
        assert_attributes_equal(&actual->attributes, &expected->attributes);
        break;
    case RECORD_WRITE:
        ck_assert_uint_eq(actual->write.offset, expected->write.offset);
        ck_assert_uint_eq(actual->write.size, expected->write.size);
        ck_assert_uint_eq(actual->write.allocated, expected->write.allocated);
        ck_assert(actual->write.sparse == expected->write.sparse);
        assert_times_equal(actual->write.time, expected->write.time);
        break;
    case RECORD_TRUNCATE:
    case RECORD_PUNCH:
    case RECORD_ALLOCATE:
        ck_assert_uint_eq(actual->range.offset, expected->range.offset);
        ck_assert_uint_eq(actual->range.length, expected->range.length);
        break;
    case RECORD_LINK:
    case RECORD_UNLINK:
        ck_assert_str_eq(actual->link.name, expected->link.name);
        ck_assert_uint_eq(actual->link.child, expected->link.child);
        ck_assert_uint_eq(actual->link.cookie, expected->link.cookie);
        break;
    case RECORD_MOVE:
        ck_assert_str_eq(actual->move.name, expected->move.name);
        ck_assert_str_eq(actual->move.new_name, expected->move.new_name);
        ck_assert_uint_eq(actual->move.new_directory, expected->move.new_directory);
        ck_assert_uint_eq(actual->move.cookie, expected->move.cookie);
        ck_assert(actual->move.exchange == expected->move.exchange);
        break;
    case RECORD_SET_XATTR:
    case RECORD_REMOVE_XATTR:
        ck_assert_str_eq(actual->xattr_name, expected->xattr_name);
        break;
    case RECORD_TARGET:
    case RECORD_DESTROY:
        break;
    }
}

static GBytes *encode(Record record)
{
    size_t size = record_size(&record);
    Codec writer = codec_writer(g_malloc(size), size);
    codec_record(&writer, &record);
    ck_assert_uint_eq(writer.at, size);
    return g_bytes_new_take(writer.bytes, size);
}

// Reads from a copy of exactly that size, so that a sanitizer sees any overrun.
static bool decodes(const uint8_t *bytes, size_t size)
{
    g_autofree uint8_t *copy = g_memdup2(bytes, size);
    Codec reader = codec_reader((Bytes){copy, size});
    bool found = record_next(&reader, &(Record){0});
    ck_assert(found != reader.failed);
    return found;
}

static bool is_accepted(Record record)
{
    g_autoptr(GBytes) encoded = encode(record);
    return decodes(bytes_of(encoded).data, bytes_of(encoded).size);
}

static Block *block_of_samples(Position dependency, bool ends_call)
{
    Block *block = block_begin(position, dependency, MIN_BLOCK_BYTES);
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++)
        block_add(block, &samples[i]);
    block_finish(block, ends_call);
    return block;
}

static Block *reparse(const Block *block)
{
    return block_parse(g_memdup2(block->bytes, block->size), block->size);
}

START_TEST(a_record_survives_a_round_trip)
{
    ck_assert_int_eq(samples[_i].type, _i + 1);
    g_autoptr(GBytes) encoded = encode(samples[_i]);
    Codec reader = codec_reader(bytes_of(encoded));
    Record record;
    ck_assert(record_next(&reader, &record));
    assert_records_equal(&record, &samples[_i]);
    ck_assert(!record_next(&reader, &record) && !reader.failed);
}
END_TEST

// Journals outlive the program that wrote them.
START_TEST(the_encoding_is_fixed)
{
    static const char expected[] = "\x08"
                                   "\x02\x01\0\0\0\0\0\0"
                                   "\x03\0\0\0hi\0"
                                   "\x05\0\0\0\0\0\0\0"
                                   "\x06\0\0\0\0\0\0\0";
    g_autoptr(GBytes) encoded = encode((Record){RECORD_LINK, 0x102, .link = {"hi", 5, 6}});
    ck_assert_uint_eq(bytes_of(encoded).size, sizeof expected - 1);
    ck_assert_mem_eq(bytes_of(encoded).data, expected, sizeof expected - 1);
}
END_TEST

START_TEST(a_record_cut_short_is_refused)
{
    g_autoptr(GBytes) encoded = encode(samples[_i]);
    for (size_t size = 1; size < bytes_of(encoded).size; size++)
        ck_assert(!decodes(bytes_of(encoded).data, size));
}
END_TEST

START_TEST(a_damaged_record_is_refused_or_read_as_what_it_says)
{
    g_autoptr(GBytes) encoded = encode(samples[_i]);
    Bytes whole = bytes_of(encoded);
    for (size_t bit = 0; bit < whole.size * 8; bit++) {
        g_autofree uint8_t *damaged = g_memdup2(whole.data, whole.size);
        damaged[bit / 8] ^= 1 << (bit % 8);
        Codec reader = codec_reader((Bytes){damaged, whole.size});
        Record record;
        if (!record_next(&reader, &record))
            continue;
        g_autoptr(GBytes) again = encode(record);
        ck_assert_uint_eq(bytes_of(again).size, reader.at);
        ck_assert_mem_eq(bytes_of(again).data, damaged, reader.at);
    }
}
END_TEST

START_TEST(unknown_types_are_refused)
{
    ck_assert(!is_accepted((Record){.type = 0, .id = 1}));
    ck_assert(!is_accepted((Record){.type = G_N_ELEMENTS(samples) + 1, .id = 1}));
}
END_TEST

START_TEST(bad_names_are_refused)
{
    g_autofree char *too_long = g_strnfill(NAME_MAX + 1, 'x');
    const char *names[] = {"", ".", "..", "a/b", "/", "../x", too_long};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        ck_assert(!is_accepted((Record){RECORD_LINK, 1, .link = {names[i], 2, 3}}));
        ck_assert(!is_accepted((Record){RECORD_UNLINK, 1, .link = {.name = names[i]}}));
        ck_assert(!is_accepted((Record){RECORD_MOVE, 1, .move = {names[i], 1, "b", 3, false}}));
        ck_assert(!is_accepted((Record){RECORD_MOVE, 1, .move = {"a", 1, names[i], 3, false}}));
    }
    ck_assert(is_accepted((Record){RECORD_LINK, 1, .link = {too_long + 1, 2, 3}}));
    ck_assert(!is_accepted((Record){RECORD_REMOVE_XATTR, 1, .xattr_name = ""}));
    ck_assert(!is_accepted((Record){RECORD_REMOVE_XATTR, 1, .xattr_name = too_long}));
}
END_TEST

START_TEST(a_name_has_one_terminator_at_its_end)
{
    g_autoptr(GBytes) encoded = encode((Record){RECORD_UNLINK, 1, .link = {.name = "abc"}});
    size_t size = bytes_of(encoded).size;
    g_autofree uint8_t *bytes = g_memdup2(bytes_of(encoded).data, size);
    bytes[size - 1] = 'd';
    ck_assert(!decodes(bytes, size));
    bytes[size - 1] = bytes[size - 3] = 0;
    ck_assert(!decodes(bytes, size));
}
END_TEST

START_TEST(values_past_their_limits_are_refused)
{
    g_autofree uint8_t *text = (uint8_t *)g_strnfill(MAX_XATTR_VALUE_BYTES + 1, 'x');
    const Record bad[] = {
        {RECORD_ATTRIBUTES, .attributes = {.id = 0}},
        {RECORD_ATTRIBUTES, .attributes = {.id = 1, .size = MAX_FILE_BYTES + 1}},
        {RECORD_ATTRIBUTES, .attributes = {.id = 1, .mtime = {0, SECOND}}},
        {RECORD_TARGET, .id = 1},
        {RECORD_TARGET, 1, .data = TEXT("a\0b")},
        {RECORD_TARGET, 1, .data = {text, MAX_TARGET_BYTES + 1}},
        {RECORD_WRITE, 1, TEXT("abc"), .write = {.offset = 8, .size = 10}},
        {RECORD_WRITE, 1, TEXT("abc"), .write = {.offset = UINT64_MAX - 1, .size = 10}},
        {RECORD_WRITE, 1, TEXT("abc"), .write = {.size = MAX_FILE_BYTES + 1}},
        {RECORD_PUNCH, 1, .range = {1, MAX_FILE_BYTES}},
        {RECORD_ALLOCATE, 1, .range = {UINT64_MAX, 2}},
        {RECORD_SET_XATTR, 1, {text, MAX_XATTR_VALUE_BYTES + 1}, .xattr_name = "user.a"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        ck_assert_msg(!is_accepted(bad[i]), "record %zu is accepted", i);
    ck_assert(is_accepted((Record){RECORD_TARGET, 1, .data = {text, MAX_TARGET_BYTES}}));
    ck_assert(is_accepted(
        (Record){RECORD_SET_XATTR, 1, {text, MAX_XATTR_VALUE_BYTES}, .xattr_name = "user.a"}));
}
END_TEST

START_TEST(a_block_survives_a_round_trip)
{
    Position dependency = _i == 0 ? (Position){0} : (Position){3, 1ULL << 40};
    g_autoptr(Block) original = block_of_samples(dependency, _i == 0);
    g_autoptr(Block) block = reparse(original);
    ck_assert_ptr_nonnull(block);
    ck_assert_mem_eq(&block->position, &position, sizeof position);
    ck_assert_mem_eq(&block->dependency, &dependency, sizeof dependency);
    ck_assert(block->ends_call == (_i == 0));
    Codec reader = block_records(block);
    Record record;
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        ck_assert(record_next(&reader, &record));
        assert_records_equal(&record, &samples[i]);
    }
    ck_assert(!record_next(&reader, &record) && !reader.failed);
}
END_TEST

START_TEST(the_checksum_covers_every_bit_and_the_length)
{
    g_autoptr(Block) block = block_of_samples((Position){3, 2}, true);
    for (size_t bit = 0; bit < block->size * 8; bit++) {
        uint8_t *damaged = g_memdup2(block->bytes, block->size);
        damaged[bit / 8] ^= 1 << (bit % 8);
        ck_assert_ptr_null(block_parse(damaged, block->size));
    }
    for (size_t size = 0; size < block->size; size++)
        ck_assert_ptr_null(block_parse(g_memdup2(block->bytes, size), size));
    uint8_t *longer = memcpy(g_malloc0(block->size + 1), block->bytes, block->size);
    ck_assert_ptr_null(block_parse(longer, block->size + 1));
}
END_TEST

START_TEST(a_block_needs_a_position)
{
    g_autoptr(Block) block = block_begin((Position){_i, 1 - _i}, (Position){0}, 0);
    block_finish(block, true);
    ck_assert_ptr_null(reparse(block));
}
END_TEST

START_TEST(an_extended_write_is_one_record)
{
    g_autoptr(Block) block = block_begin(position, (Position){0}, MIN_BLOCK_BYTES);
    block_add(block, &samples[0]);
    size_t at = block->size;
    block_add(block,
              &(Record){RECORD_WRITE, 5, TEXT("abc"), .write = {10, 13, 0, {1, 1}, true, false}});
    block_extend_write(
        block, at,
        &(Record){RECORD_WRITE, 5, TEXT("de"), .write = {13, 15, 4096, {2, 2}, false, true}});
    block_finish(block, true);

    Codec reader = block_records(block);
    Record record;
    ck_assert(record_next(&reader, &record) && record_next(&reader, &record));
    assert_records_equal(&record, &(Record){RECORD_WRITE, 5, TEXT("abcde"),
                                            .write = {10, 15, 4096, {2, 2}, false, false}});
    ck_assert(!codec_has_more(&reader));
}
END_TEST

START_TEST(answer_items_survive_a_round_trip)
{
    g_autoptr(GByteArray) answer = g_byte_array_new();
    answer_add_attributes(answer, attributes);
    answer_add_entry(answer, (Entry){"name", 44, attributes, false});
    answer_add_xattr(answer, (Xattr){"user.a", TEXT("xyz")});
    answer_add_range(answer, (Range){4096, 8192});

    Codec reader = codec_reader((Bytes){answer->data, answer->len});
    Entry entry;
    Xattr xattr;
    Range range;
    ck_assert(answer_next_attributes(&reader, &entry.attributes));
    assert_attributes_equal(&entry.attributes, &attributes);
    ck_assert(answer_next_entry(&reader, &entry) && entry.cookie == 44);
    ck_assert_str_eq(entry.name, "name");
    assert_attributes_equal(&entry.attributes, &attributes);
    ck_assert(answer_next_xattr(&reader, &xattr) && xattr.value.size == 3);
    ck_assert_str_eq(xattr.name, "user.a");
    ck_assert_mem_eq(xattr.value.data, "xyz", 3);
    ck_assert(answer_next_range(&reader, &range) && range.offset == 4096 && range.length == 8192);
    ck_assert(!answer_next_range(&reader, &range) && !reader.failed);
}
END_TEST

START_TEST(an_entry_cannot_name_the_parent)
{
    g_autoptr(GByteArray) answer = g_byte_array_new();
    answer_add_entry(answer, (Entry){"..", 44, attributes, false});
    Codec reader = codec_reader((Bytes){answer->data, answer->len});
    ck_assert(!answer_next_entry(&reader, &(Entry){0}) && reader.failed);
}
END_TEST

START_TEST(a_ledger_survives_a_round_trip_and_is_bounded)
{
    static Ledger ledger = {5,
                            true,
                            true,
                            true,
                            {{7, 8}, {[2] = {"c4e8d217-93ab-4605-b7f2-e1a05d8c9f32"}}},
                            LEDGER_STREAMS,
                            {{1, 2, 3, 4, 5, 6, {.number = 3}, true, 9}},
                            {0}};
    static Ledger copy;
    static const Tenants tenants = {10, 11, 2, {{12, 13, 14}, {15, 16, 0}}};
    if (_i == 1)
        memcpy(&ledger.tenants, &tenants, sizeof tenants);
    ledger.streams[LEDGER_STREAMS - 1].id = 99;
    uint8_t bytes[2 * sizeof ledger] = {0};
    Codec writer = codec_writer(bytes, sizeof bytes);
    codec_ledger(&writer, &ledger);
    Codec reader = codec_reader((Bytes){bytes, writer.at});
    codec_ledger(&reader, &copy);
    ck_assert(!reader.failed && reader.at == writer.at);
    ck_assert_mem_eq(&copy, &ledger, sizeof ledger);

    ledger.stream_count = 0;
    ledger.tenants.stream = 0;
    Codec before_streams = codec_measurer();
    codec_ledger(&before_streams, &ledger);
    bytes[before_streams.at - sizeof ledger.stream_count]++;
    reader = codec_reader((Bytes){bytes, sizeof bytes});
    codec_ledger(&reader, &copy);
    ck_assert(reader.failed);
}
END_TEST

START_TEST(a_block_list_survives_a_round_trip)
{
    g_autoptr(GByteArray) list = g_byte_array_new();
    block_list_add(list, (HeldBlock){1ULL << 40, false});
    block_list_add(list, (HeldBlock){2, true});
    block_list_add(list, (HeldBlock){3, true});
    Codec reader = codec_reader((Bytes){list->data, list->len - 1});
    HeldBlock block;
    ck_assert(block_list_next(&reader, &block) && block.number == 1ULL << 40 && !block.ends_call);
    ck_assert(block_list_next(&reader, &block) && block.number == 2 && block.ends_call);
    ck_assert(!block_list_next(&reader, &block) && reader.failed);
}
END_TEST

void add_tests(TCase *tests)
{
    int types = G_N_ELEMENTS(samples);
    tcase_add_loop_test(tests, a_record_survives_a_round_trip, 0, types);
    tcase_add_test(tests, the_encoding_is_fixed);
    tcase_add_loop_test(tests, a_record_cut_short_is_refused, 0, types);
    tcase_add_loop_test(tests, a_damaged_record_is_refused_or_read_as_what_it_says, 0, types);
    tcase_add_test(tests, unknown_types_are_refused);
    tcase_add_test(tests, bad_names_are_refused);
    tcase_add_test(tests, a_name_has_one_terminator_at_its_end);
    tcase_add_test(tests, values_past_their_limits_are_refused);
    tcase_add_loop_test(tests, a_block_survives_a_round_trip, 0, 2);
    tcase_add_test(tests, the_checksum_covers_every_bit_and_the_length);
    tcase_add_loop_test(tests, a_block_needs_a_position, 0, 2);
    tcase_add_test(tests, an_extended_write_is_one_record);
    tcase_add_test(tests, answer_items_survive_a_round_trip);
    tcase_add_test(tests, an_entry_cannot_name_the_parent);
    tcase_add_loop_test(tests, a_ledger_survives_a_round_trip_and_is_bounded, 0, 2);
    tcase_add_test(tests, a_block_list_survives_a_round_trip);
}
