#include "samples.h"

#include <sys/stat.h>

#define VOLUME_UUID 100

Uuid sample_uuid(unsigned number)
{
    Uuid uuid;
    g_snprintf(uuid.text, sizeof uuid.text, "00000000-0000-4000-8000-%012u", number);
    return uuid;
}

Identity sample_identity(BrickNumber number, unsigned members)
{
    Identity identity = {
        .volume = sample_uuid(VOLUME_UUID), .id = sample_uuid(number), .number = number};
    FOR_EACH_BRICK (member, brick_set_all(members))
        identity.members.ids[member - 1] = sample_uuid(member);
    return identity;
}

AddressBook sample_book(void)
{
    return (AddressBook){{{sample_uuid(1), "localhost:1", "127.0.0.1:1", true},
                          {sample_uuid(2), .source = "/brick"}}};
}

Tenants sample_tenants(void)
{
    return (Tenants){.stream = 2, .owner = 7, .count = 2, .list = {{7, 1, 1000}, {8, 2, 0}}};
}

Ledger sample_ledger(void)
{
    return (Ledger){
        .starts = 1,
        .members = sample_identity(1, 2).members,
        .stream_count = 2,
        .streams = {{.id = 1, .accepted_change = {2, sample_uuid(2)}, .ended = true},
                    {.id = 2, .owner = 7, .committed = 1}},
        .tenants = sample_tenants(),
    };
}

Attributes sample_attributes(ObjectId id, uint32_t mode)
{
    return (Attributes){.id = id, .parent = ROOT_ID, .mode = mode | 0755, .links = 1};
}

Block *block_of(Position position, const Record *records, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += record_size(&records[i]);
    Block *block = block_begin(position, (Position){0}, size);
    for (size_t i = 0; i < count; i++)
        block_add(block, &records[i]);
    block_finish(block, true);
    return block;
}

Block *sample_block(Position position)
{
    Bytes data = {(const uint8_t *)"data", 4};
    const Record records[] = {
        {RECORD_ATTRIBUTES, 2, .attributes = sample_attributes(2, S_IFREG)},
        {RECORD_TARGET, 3, .data = data},
        {RECORD_DESTROY, .id = 4},
        {RECORD_WRITE, 2, data, .write = {.offset = 1, .size = 5}},
        {RECORD_TRUNCATE, 2, .range = {3, 0}},
        {RECORD_PUNCH, 2, .range = {1, 1}},
        {RECORD_ALLOCATE, 2, .range = {0, PAGE_BYTES}},
        {RECORD_LINK, ROOT_ID, .link = {"a", 2, 5}},
        {RECORD_UNLINK, ROOT_ID, .link.name = "..."},
        {RECORD_MOVE, ROOT_ID, .move = {"a", ROOT_ID, "b", 6, false}},
        {RECORD_SET_XATTR, 2, data, .xattr_name = "user.a"},
        {RECORD_REMOVE_XATTR, 2, .xattr_name = "user.a"},
    };
    return block_of(position, records, G_N_ELEMENTS(records));
}
