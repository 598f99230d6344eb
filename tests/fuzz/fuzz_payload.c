// What frames carry: blocks with their records, greetings, answers and lists. The first byte says
// which. What is accepted must encode to the same bytes.
#include "brick/disk/change.h"
#include "samples.h"
#include "target.h"
#include "wire/greeting.h"
#include "wire/lock.h"
#include "wire/message.h"

#include <sys/stat.h>

typedef enum PayloadKind {
    PAYLOAD_BLOCK,
    PAYLOAD_INTRODUCTION,
    PAYLOAD_PRESENCE,
    PAYLOAD_JOIN,
    PAYLOAD_MEMBERS,
    PAYLOAD_BOOK,
    // Lists
    PAYLOAD_ATTRIBUTES,
    PAYLOAD_ENTRIES,
    PAYLOAD_XATTRS,
    PAYLOAD_RANGES,
    PAYLOAD_PIECES,
    PAYLOAD_HELD_BLOCKS,
    PAYLOAD_LOCKS,
    PAYLOAD_CHANGES,
    PAYLOAD_KINDS,
} PayloadKind;

static GByteArray *begin_seed(PayloadKind kind)
{
    return g_byte_array_append(g_byte_array_new(), &(uint8_t){kind}, 1);
}

// Takes `payload`.
static void add_seed(GPtrArray *seeds, PayloadKind kind, GBytes *payload)
{
    Bytes bytes = bytes_of(payload);
    GByteArray *seed = g_byte_array_append(begin_seed(kind), bytes.data, (guint)bytes.size);
    g_ptr_array_add(seeds, g_byte_array_free_to_bytes(seed));
    g_bytes_unref(payload);
}

static void add_sample_changes(GByteArray *page)
{
    Bytes data = {(const uint8_t *)"data", 4};
    const Change changes[] = {
        {CHANGE_REMOVAL, 2, .removal.kind = REMOVAL_OF_OBJECT},
        {CHANGE_REMOVAL, 2, .removal = {REMOVAL_OF_ENTRY, .first = 1}},
        {CHANGE_REMOVAL, 2, .removal = {REMOVAL_OF_CHUNKS, .beyond = 1}},
        {CHANGE_OBJECT, 2, .attributes = sample_attributes(2, S_IFREG)},
        {CHANGE_TARGET, 2, .data = data},
        {CHANGE_XATTR, 2, .name = "user.a", .data = data},
        {CHANGE_ENTRY, ROOT_ID, .name = "a", .entry = {1, 2, S_IFREG}},
        {CHANGE_CHUNK, 2, .chunk = {.pages = 3, .sums = {7}}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        change_append(page, changes[i]);
}

static void add_list_seeds(GPtrArray *seeds)
{
    GByteArray *lists[PAYLOAD_KINDS];
    for (PayloadKind kind = PAYLOAD_ATTRIBUTES; kind < PAYLOAD_KINDS; kind++)
        lists[kind] = begin_seed(kind);
    Attributes attributes = sample_attributes(2, S_IFREG);
    Bytes text = {(const uint8_t *)"/a", 2};
    answer_add_attributes(lists[PAYLOAD_ATTRIBUTES], attributes);
    answer_add_entry(lists[PAYLOAD_ENTRIES], (Entry){"a", 1, .attributes = attributes});
    answer_add_xattr(lists[PAYLOAD_XATTRS], (Xattr){"user.a", text});
    answer_add_range(lists[PAYLOAD_RANGES], (Range){0, PAGE_BYTES});
    answer_add_piece(lists[PAYLOAD_PIECES], (Piece){.next.id = 2, .path = text});
    block_list_add(lists[PAYLOAD_HELD_BLOCKS], (HeldBlock){1, true});
    lock_list_add(lists[PAYLOAD_LOCKS], (Lock){LOCK_SHARED, .last = 9});
    add_sample_changes(lists[PAYLOAD_CHANGES]);
    for (PayloadKind kind = PAYLOAD_ATTRIBUTES; kind < PAYLOAD_KINDS; kind++)
        g_ptr_array_add(seeds, g_byte_array_free_to_bytes(lists[kind]));
}

void make_seeds(GPtrArray *seeds)
{
    g_autoptr(Block) block = sample_block((Position){2, 1});
    g_autoptr(Block) dependent = block_place(block, block->position, (Position){1, 9}, false);
    add_seed(seeds, PAYLOAD_BLOCK, g_bytes_new(block->bytes, block->size));
    add_seed(seeds, PAYLOAD_BLOCK, g_bytes_new(dependent->bytes, dependent->size));
    Identity identity = sample_identity(1, 2);
    AddressBook book = sample_book();
    add_seed(seeds, PAYLOAD_INTRODUCTION, introduction_encode((Introduction){true, identity}));
    add_seed(seeds, PAYLOAD_PRESENCE,
             presence_encode((Presence){.probe.identity = identity, .book = book}));
    add_seed(seeds, PAYLOAD_PRESENCE,
             presence_encode((Presence){.probe.finding = FOUND_UNUSABLE, .problem = "is missing"}));
    add_seed(seeds, PAYLOAD_JOIN, join_encode(&(Join){identity.volume, 7, "a mount", book}));
    add_seed(seeds, PAYLOAD_MEMBERS, members_encode(&identity.members));
    add_seed(seeds, PAYLOAD_BOOK, address_book_encode(&book));
    add_list_seeds(seeds);
}

static void assert_is_entry_name(const char *name)
{
    g_assert(*name && strlen(name) <= NAME_MAX && !strchr(name, '/'));
    g_assert(!g_str_equal(name, ".") && !g_str_equal(name, ".."));
}

static void check_names(const Record *record)
{
    if (record->type == RECORD_LINK || record->type == RECORD_UNLINK)
        assert_is_entry_name(record->link.name);
    if (record->type == RECORD_MOVE) {
        assert_is_entry_name(record->move.name);
        assert_is_entry_name(record->move.new_name);
    }
}

static void try_block(Bytes bytes)
{
    g_autoptr(Block) block = block_parse(g_memdup2(bytes.data, bytes.size), bytes.size);
    if (!block)
        return;
    Codec reader = block_records(block);
    g_autoptr(Block) again = block_begin(block->position, block->dependency, reader.size);
    for (Record record; record_next(&reader, &record);) {
        check_names(&record);
        block_add(again, &record);
    }
    block_finish(again, block->ends_call);
    // A dependency on stream 0 is none, and is not encoded.
    if (!reader.failed && again->records_at == block->records_at)
        assert_same_bytes((Bytes){again->bytes, again->size}, bytes);
}

// NULL if it is refused.
static GBytes *encode_again(PayloadKind kind, GBytes *payload)
{
    Introduction introduction;
    Presence presence;
    Join join;
    Members members;
    AddressBook book;
    switch (kind) {
    case PAYLOAD_INTRODUCTION:
        return introduction_decode(payload, &introduction) ? introduction_encode(introduction)
                                                           : NULL;
    case PAYLOAD_PRESENCE:
        return presence_decode(payload, &presence) ? presence_encode(presence) : NULL;
    case PAYLOAD_JOIN:
        return join_decode(payload, &join) ? join_encode(&join) : NULL;
    case PAYLOAD_MEMBERS:
        return members_decode(payload, &members) ? members_encode(&members) : NULL;
    default:
        return address_book_decode(payload, &book) ? address_book_encode(&book) : NULL;
    }
}

static void try_value(PayloadKind kind, Bytes bytes)
{
    g_autoptr(GBytes) payload = g_bytes_new_static(bytes.data, bytes.size);
    g_autoptr(GBytes) again = encode_again(kind, payload);
    if (again)
        assert_same_bytes(bytes_of(again), bytes);
}

// Adds nothing if the item is refused.
static void copy_item(PayloadKind kind, Codec *reader, GByteArray *list)
{
    Attributes attributes;
    Entry entry;
    Xattr xattr;
    Range range;
    Piece piece;
    HeldBlock held;
    Lock lock;
    Change change;
    if (kind == PAYLOAD_ATTRIBUTES && answer_next_attributes(reader, &attributes))
        answer_add_attributes(list, attributes);
    if (kind == PAYLOAD_ENTRIES && answer_next_entry(reader, &entry))
        answer_add_entry(list, entry);
    if (kind == PAYLOAD_XATTRS && answer_next_xattr(reader, &xattr))
        answer_add_xattr(list, xattr);
    if (kind == PAYLOAD_RANGES && answer_next_range(reader, &range))
        answer_add_range(list, range);
    if (kind == PAYLOAD_PIECES && answer_next_piece(reader, &piece))
        answer_add_piece(list, piece);
    if (kind == PAYLOAD_HELD_BLOCKS && block_list_next(reader, &held))
        block_list_add(list, held);
    if (kind == PAYLOAD_LOCKS && lock_list_next(reader, &lock))
        lock_list_add(list, lock);
    if (kind == PAYLOAD_CHANGES && change_next(reader, &change))
        change_append(list, change);
}

// Cuts `bytes` to the items that are accepted.
static GBytes *copy_list(PayloadKind kind, Bytes *bytes)
{
    GByteArray *list = g_byte_array_new();
    Codec reader = codec_reader(*bytes);
    for (bytes->size = 0; codec_has_more(&reader);) {
        copy_item(kind, &reader, list);
        bytes->size = reader.failed ? bytes->size : reader.at;
    }
    return g_byte_array_free_to_bytes(list);
}

static void try_list(PayloadKind kind, Bytes bytes)
{
    g_autoptr(GBytes) copy = copy_list(kind, &bytes);
    // A chunk's sums may end in zeros, which are not encoded.
    if (kind != PAYLOAD_CHANGES)
        assert_same_bytes(bytes_of(copy), bytes);
    Bytes copied = bytes_of(copy);
    g_autoptr(GBytes) second_copy = copy_list(kind, &copied);
    assert_same_bytes(bytes_of(second_copy), bytes_of(copy));
}

void try_input(Bytes input)
{
    if (input.size == 0)
        return;
    PayloadKind kind = input.data[0] % PAYLOAD_KINDS;
    Bytes bytes = {input.data + 1, input.size - 1};
    if (kind == PAYLOAD_BLOCK)
        try_block(bytes);
    else if (kind < PAYLOAD_ATTRIBUTES)
        try_value(kind, bytes);
    else
        try_list(kind, bytes);
}
