// Early data: what a block appends to a large new file goes straight to the object's file, so that
// it is written once. This is the journal's side of it. A function that fails leaves the cause in
// errno.
#pragma once

#include "brick/disk/claims.h"
#include "brick/disk/descriptor_cache.h"
#include "wire/block.h"

typedef struct EarlyWriter {
    Descriptor private_directory; // borrowed, like `claims`
    Claims *claims;
    DescriptorCache unsynced;
} EarlyWriter;

// Puts the block's early data in place, and sets `*outline`; or leaves that NULL, if the journal
// must keep the whole block.
bool early_write(EarlyWriter *writer, const Block *block, GBytes **outline);
bool early_sync(EarlyWriter *writer);
void early_writer_clear(EarlyWriter *writer);

// These are for what an earlier process has written. The first makes it durable.
bool early_sync_inherited(const EarlyWriter *writer);
void early_claim_inherited(const EarlyWriter *writer, Position position, Bytes outline);
// NULL unless its data is in the files, under a claim.
Block *early_verify(const EarlyWriter *writer, Position position, Bytes outline);
