// What the checks need to know of a mount beyond its status.
#pragma once

#include "fs/fs.h"

// Of the last stream that it has entered.
const Tenants *peek_tenants(const Fs *fs);
StreamId peek_since(const Fs *fs);
// As in SharingStatus, which is too large to fetch after every event.
uint64_t peek_times_dropped(const Fs *fs);
unsigned peek_suspects(const Fs *fs);
unsigned peek_owed_errors(const Fs *fs);
