#include "wb/packer.h"

// With less room than this a block counts as full.
#define USEFUL_ROOM 128

size_t call_records_size(const CallRecords *call)
{
    size_t size = 0;
    for (size_t i = 0; i < call->count; i++)
        size += record_size(&call->records[i]);
    return size;
}

static Block *finish_open(Packer *packer, bool ends_call)
{
    block_finish(packer->open, ends_call);
    packer->write_id = 0;
    return g_steal_pointer(&packer->open);
}

Block *packer_take(Packer *packer)
{
    return finish_open(packer, true);
}

// A record that cannot be cut (an xattr, a link's target) and exceeds B gets a block of its size.
static void make_room(Packer *packer, size_t size)
{
    if (packer->open && block_room(packer->open) >= size)
        return;
    if (packer->open)
        packer->filled(packer->context, finish_open(packer, false));
    packer->open = block_begin((Position){packer->stream, ++packer->last}, (Position){0},
                               MAX(packer->block_bytes, size));
    packer->open->serial = packer->last;
}

static void note_write(Packer *packer, const CallRecords *call, const Record *write)
{
    packer->write_id = write->id;
    packer->write_end = write->write.offset + write->data.size;
    call->placed(call->context, (Range){write->write.offset, write->data.size}, packer->open,
                 packer->open->size - write->data.size);
}

static void add_write(Packer *packer, const CallRecords *call, Record rest)
{
    size_t overhead = record_size(&rest) - rest.data.size;
    while (rest.data.size > 0) {
        make_room(packer, overhead + 1);
        Record piece = rest;
        piece.data.size = MIN(rest.data.size, block_room(packer->open) - overhead);
        packer->write_at = packer->open->size;
        block_add(packer->open, &piece);
        note_write(packer, call, &piece);
        rest.write.offset += piece.data.size;
        rest.data = (Bytes){rest.data.data + piece.data.size, rest.data.size - piece.data.size};
    }
}

static bool continues_last_write(const Packer *packer, const CallRecords *call)
{
    const Record *record = call->records;
    return call->count == 1 && record->type == RECORD_WRITE && record->id == packer->write_id &&
           record->write.offset == packer->write_end &&
           record->data.size <= block_room(packer->open);
}

bool packer_add(Packer *packer, const CallRecords *call, size_t size)
{
    if (continues_last_write(packer, call)) {
        block_extend_write(packer->open, packer->write_at, call->records);
        note_write(packer, call, call->records);
        return block_room(packer->open) >= USEFUL_ROOM;
    }

    if (packer->open && block_room(packer->open) < size)
        packer->filled(packer->context, packer_take(packer));
    for (const Record *record = call->records; record < call->records + call->count; record++) {
        if (record->type == RECORD_WRITE) {
            add_write(packer, call, *record);
        } else {
            make_room(packer, record_size(record));
            block_add(packer->open, record);
            packer->write_id = 0;
        }
    }
    return size <= packer->block_bytes && block_room(packer->open) >= USEFUL_ROOM;
}
