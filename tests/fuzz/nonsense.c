#include "nonsense.h"

#include "brick/disk/change.h"
#include "brick/disk/layout.h"
#include "choices.h"
#include "samples.h"
#include "scratch.h"
#include "wire/message_codec.h"

#include <sys/stat.h>

#define MAX_RECORDS 4
#define MAX_DATA_BYTES (CHUNK_BYTES + 1)
#define FILE_BYTES (PAGE_BYTES + 1)

enum {
    DIRECTORY_ID = ROOT_ID + 1,
    INNER_DIRECTORY_ID,
    FILE_ID,
    LINK_TO_DIRECTORY_ID,
    LINK_TO_FILE_ID,
    FIFO_ID,
    ORPHAN_ID,
};

static const uint32_t usual_types[] = {
    0,       S_IFDIR, S_IFDIR, S_IFDIR, S_IFREG, S_IFLNK, S_IFLNK,
    S_IFIFO, S_IFREG, S_IFDIR, S_IFREG, S_IFLNK, S_IFCHR,
};
// None leads out of the scratch directory, since a fault could follow it.
static const char *const targets[] = {SCRATCH_PATH "/" OUTSIDE_DIRECTORY,
                                      SCRATCH_PATH "/" OUTSIDE_FILE, "a"};
static bool has_climbed;

void nonsense_begin(Bytes input)
{
    choices_begin(input);
    has_climbed = false;
}

static Bytes text_bytes(const char *text)
{
    return (Bytes){(const uint8_t *)text, strlen(text)};
}

static Bytes filler(size_t size)
{
    static uint8_t bytes[MAX_DATA_BYTES];
    if (!*bytes)
        memset(bytes, 'x', sizeof bytes);
    return (Bytes){bytes, size};
}

static Bytes choose_data(void)
{
    static const size_t sizes[] = {1, 0, PAGE_BYTES, PAGE_BYTES + 1, 16 * KIB, MAX_DATA_BYTES};
    return filler(CHOOSE_FROM(sizes));
}

static uint64_t choose_offset(void)
{
    static const uint64_t offsets[] = {0, 1, PAGE_BYTES, FILE_BYTES, CHUNK_BYTES - 1, MIB};
    return one_in(6) ? choose_extreme() : CHOOSE_FROM(offsets);
}

static ObjectId choose_id(void)
{
    return one_in(32) ? choose_extreme() : 1 + choose_below(G_N_ELEMENTS(usual_types) - 1);
}

static ObjectId choose_directory(void)
{
    return one_in(4) ? choose_id() : ROOT_ID + choose_below(INNER_DIRECTORY_ID);
}

static ObjectId choose_file(void)
{
    return one_in(4) ? choose_id() : FILE_ID;
}

static uint32_t choose_type(ObjectId id)
{
    if (id < G_N_ELEMENTS(usual_types) && !one_in(12))
        return usual_types[id];
    static const uint32_t types[] = {S_IFREG, S_IFDIR, S_IFLNK, S_IFSOCK, S_IFBLK, S_IFMT};
    return CHOOSE_FROM(types);
}

static const char *choose_name(void)
{
    static const char *const usual[] = {"a", "b", "d", "s"};
    static const char *const odd[] = {
        PRIVATE_NAME, LOST_FOUND_NAME, IDENTITY_NAME, ".", "", "d/a", "s/a", "s/b",
    };
    static const char *const climbing[] = {"..", "../" OUTSIDE_FILE, "../new"};
    static char longest[NAME_MAX + 1];
    if (!one_in(5))
        return CHOOSE_FROM(usual);
    if (one_in(8))
        return memset(longest, 'n', NAME_MAX);
    // Only once, for two could take a faulty store out of the scratch directory.
    if (has_climbed || !one_in(4))
        return CHOOSE_FROM(odd);
    has_climbed = true;
    return CHOOSE_FROM(climbing);
}

static Cookie choose_cookie(void)
{
    return one_in(16) ? choose_extreme() : 1 + choose_below(64);
}

static Attributes choose_attributes(ObjectId id)
{
    Attributes attributes = sample_attributes(id, choose_type(id));
    attributes.size = one_in(2) ? choose_offset() : FILE_BYTES;
    attributes.links = !one_in(4);
    if (one_in(4)) {
        attributes.parent = choose_id();
        attributes.allocated = choose_extreme();
        attributes.mtime.seconds = (int64_t)choose_extreme();
        attributes.mode ^= one_in(2) ? ALLPERMS : S_ISUID;
        attributes.uid = attributes.gid = (uint32_t)choose_near(1);
    }
    return attributes;
}

static Record choose_write(void)
{
    Record record = {.type = RECORD_WRITE, .id = choose_file()};
    record.data = choose_data();
    record.write.offset = choose_offset();
    record.write.size = choose_near(MAX(FILE_BYTES, record.write.offset + record.data.size));
    record.write.fresh = one_in(2);
    return record;
}

static Record choose_naming(RecordType type)
{
    Record record = {.type = type, .id = choose_directory()};
    if (type == RECORD_MOVE) {
        record.move.name = choose_name();
        record.move.new_directory = choose_directory();
        record.move.new_name = choose_name();
        record.move.cookie = choose_cookie();
        record.move.exchange = one_in(3);
    } else {
        record.link.name = choose_name();
        record.link.child = choose_id();
        record.link.cookie = choose_cookie();
    }
    return record;
}

static Record choose_record(void)
{
    Record record = {.type = RECORD_ATTRIBUTES + choose_below(RECORD_REMOVE_XATTR)};
    switch (record.type) {
    case RECORD_ATTRIBUTES:
        record.attributes = choose_attributes(choose_id());
        break;
    case RECORD_WRITE:
        return choose_write();
    case RECORD_TRUNCATE:
    case RECORD_PUNCH:
    case RECORD_ALLOCATE:
        record.id = choose_file();
        record.range.offset = choose_offset();
        record.range.length = choose_offset();
        break;
    case RECORD_LINK:
    case RECORD_UNLINK:
    case RECORD_MOVE:
        return choose_naming(record.type);
    default:
        record.id = choose_id();
        record.xattr_name = choose_name();
        record.data = text_bytes(CHOOSE_FROM(targets));
    }
    return record;
}

static Record making(ObjectId id)
{
    Record record = {RECORD_ATTRIBUTES, id, .attributes = sample_attributes(id, usual_types[id])};
    record.attributes.links = id != ORPHAN_ID;
    return record;
}

Block *first_block(Position position)
{
    const Record records[] = {
        making(ROOT_ID),
        making(DIRECTORY_ID),
        {RECORD_LINK, ROOT_ID, .link = {"d", DIRECTORY_ID, 1}},
        making(INNER_DIRECTORY_ID),
        {RECORD_LINK, DIRECTORY_ID, .link = {"d", INNER_DIRECTORY_ID, 2}},
        making(FILE_ID),
        {RECORD_LINK, ROOT_ID, .link = {"a", FILE_ID, 3}},
        {RECORD_WRITE, FILE_ID, filler(FILE_BYTES), .write.size = FILE_BYTES},
        making(LINK_TO_DIRECTORY_ID),
        {RECORD_TARGET, LINK_TO_DIRECTORY_ID, .data = text_bytes(targets[0])},
        {RECORD_LINK, ROOT_ID, .link = {"s", LINK_TO_DIRECTORY_ID, 4}},
        making(LINK_TO_FILE_ID),
        {RECORD_TARGET, LINK_TO_FILE_ID, .data = text_bytes(targets[1])},
        {RECORD_LINK, DIRECTORY_ID, .link = {"s", LINK_TO_FILE_ID, 5}},
        making(FIFO_ID),
        {RECORD_LINK, DIRECTORY_ID, .link = {"a", FIFO_ID, 6}},
        making(ORPHAN_ID),
    };
    return block_of(position, records, G_N_ELEMENTS(records));
}

Block *harmless_block(Position position)
{
    Record record = making(ROOT_ID);
    if (one_in(4)) {
        record = (Record){RECORD_WRITE, ORPHAN_ID, filler(16 * KIB),
                          .write = {.offset = MIB, .size = 2 * MIB, .fresh = true}};
    }
    return block_of(position, &record, 1);
}

Block *senseless_block(Position position)
{
    Record records[MAX_RECORDS];
    size_t count = one_in(2) ? 1 + choose_below(MAX_RECORDS) : 1;
    for (size_t i = 0; i < count; i++)
        records[i] = choose_record();
    return block_of(position, records, count);
}

Position choose_position_near(Position sensible)
{
    StreamId stream = choose_near(sensible.stream);
    return (Position){stream, choose_near(sensible.block)};
}

Query senseless_query(void)
{
    Query query = {.type = choose_below(QUERY_WEIGH + 1)};
    query.id = one_in(8) ? 0 : choose_id();
    query.from = choose_offset();
    query.limit = one_in(2) ? choose_below(3) : MAX_QUERY_ITEMS;
    g_strlcpy(query.name, choose_name(), sizeof query.name);
    return query;
}

ChangeCursor senseless_cursor(void)
{
    ChangeCursor cursor = {.since = choose_position_near((Position){1, 0})};
    cursor.highest = choose_near(UINT32_MAX);
    cursor.limit = one_in(2) ? choose_below(256) : MIB;
    cursor.part = (uint8_t)choose_below(5);
    cursor.id = choose_near(0);
    cursor.within = choose_near(0);
    return cursor;
}

static uint64_t choose_chunk_number(void)
{
    return one_in(8) ? MAX_CHUNKS - 1 : choose_near(0);
}

static PageSet choose_pages(void)
{
    static const PageSet sets[] = {3, 1, 0x8001, ALL_PAGES};
    return CHOOSE_FROM(sets);
}

static Bytes choose_page_data(void)
{
    return filler(one_in(2) ? choose_below(3) : PAGE_BYTES);
}

static Change choose_removal(void)
{
    Change change = {.kind = CHANGE_REMOVAL, .id = choose_id()};
    change.removal.kind = REMOVAL_OF_OBJECT + choose_below(REMOVAL_OF_CHUNKS);
    change.removal.first = change.removal.kind == REMOVAL_OF_ENTRY ? 1 + choose_below(6) : 0;
    change.removal.beyond = one_in(2) ? 1 : MAX_CHUNKS;
    change.removal.position = choose_position_near((Position){1, 2});
    return change;
}

static Change choose_row(ObjectId id, uint32_t type)
{
    Change row = {.id = id, .position = choose_position_near((Position){1, 1})};
    if (type == S_IFDIR) {
        row.kind = CHANGE_ENTRY;
        row.name = choose_name();
        row.entry.cookie = choose_cookie();
        row.entry.child = choose_id();
        row.entry.type = choose_type(row.entry.child);
    } else if (type == S_IFREG) {
        row.kind = CHANGE_CHUNK;
        row.chunk = (Chunk){.number = choose_chunk_number(), .changed = row.position};
        row.chunk.pages = choose_pages();
        uint64_t sum = one_in(4) ? SUM_UNKNOWN : page_sum(choose_page_data());
        FOR_EACH_PAGE (page, row.chunk.pages)
            row.chunk.sums[page] = sum;
    } else {
        row.kind = type == S_IFLNK ? CHANGE_TARGET : CHANGE_XATTR;
        row.name = choose_name();
        row.data = text_bytes(CHOOSE_FROM(targets));
    }
    return row;
}

GBytes *senseless_changes(void)
{
    GByteArray *page = g_byte_array_new();
    while (one_in(3))
        change_append(page, choose_removal());
    for (ObjectId id = ROOT_ID + choose_below(FILE_ID); id < G_N_ELEMENTS(usual_types);
         id += 1 + choose_below(8)) {
        Change object = {.kind = CHANGE_OBJECT, .id = one_in(32) ? choose_extreme() : id};
        object.position = choose_position_near((Position){1, 1});
        object.attributes = choose_attributes(object.id);
        change_append(page, object);
        for (unsigned rows = choose_below(3); rows > 0; rows--)
            change_append(page, choose_row(object.id, object.attributes.mode & S_IFMT));
    }
    return g_byte_array_free_to_bytes(page);
}

static PageSet write_want(Codec *writer)
{
    PageSet pages = choose_pages();
    codec_u64(writer, &(uint64_t){choose_file()});
    codec_u64(writer, &(uint64_t){choose_chunk_number()});
    codec_u32(writer, &pages);
    return pages;
}

static void write_supply(Codec *writer)
{
    PageSet pages = write_want(writer);
    Position changed = choose_position_near((Position){1, 1});
    Bytes data = choose_page_data();
    uint64_t sum = choose_near(page_sum(data));
    codec_u32(writer, &(PageSet){(PageSet)choose_near(0)});
    codec_position(writer, &changed);
    FOR_EACH_PAGE (page, pages) {
        codec_u64(writer, &sum);
        codec_bytes(writer, &data);
    }
}

// The store keeps the encoders of these two lists to itself.
static GBytes *choose_wanted_list(bool supplies)
{
    static uint8_t room[MAX_RECORDS * 2 * CHUNK_BYTES];
    Codec writer = codec_writer(room, sizeof room);
    for (unsigned count = 1 + choose_below(MAX_RECORDS); count > 0; count--) {
        if (supplies)
            write_supply(&writer);
        else
            write_want(&writer);
    }
    return g_bytes_new(room, writer.at - one_in(32));
}

GBytes *senseless_wants(void)
{
    return choose_wanted_list(false);
}

GBytes *senseless_supplies(void)
{
    return choose_wanted_list(true);
}
