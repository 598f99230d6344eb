// Packs calls into blocks. Calls that fit share a block; one that does not gets blocks of its own,
// with its written data cut to fill them.
#pragma once

#include "wire/block.h"

// Says where written data has been put: `range` of the file is at byte `at` of `block`.
typedef void DataPlaced(void *context, Range range, const Block *block, size_t at);

typedef struct CallRecords {
    const Record *records;
    size_t count;
    DataPlaced *placed; // needed if there is a WRITE
    void *context;
} CallRecords;

typedef struct Packer {
    size_t block_bytes;
    BlockNumber last; // the serial of the open block, or of the last finished one
    StreamId stream;  // a guess, which spares a lone mount a second checksum
    // Takes each block that packer_add fills, and the reference to it.
    void (*filled)(void *context, Block *block);
    void *context;

    Block *open;
    // The open block's last record, if a write may be merged into it.
    ObjectId write_id;
    uint64_t write_end;
    size_t write_at;
} Packer;

size_t call_records_size(const CallRecords *call);

// The call ends in the open block. Returns whether that block may take more calls.
bool packer_add(Packer *packer, const CallRecords *call, size_t size);
// Finishes the open block and hands it over.
Block *packer_take(Packer *packer);
