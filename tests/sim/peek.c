#include "peek.h"

#include "fs/state.h"

const Tenants *peek_tenants(const Fs *fs)
{
    return replica_tenants(fs->replica);
}

StreamId peek_since(const Fs *fs)
{
    return replica_terms(fs->replica).since;
}

uint64_t peek_times_dropped(const Fs *fs)
{
    return fs->sharing.times_dropped;
}

unsigned peek_suspects(const Fs *fs)
{
    return fs->orphans.suspects.length;
}

unsigned peek_owed_errors(const Fs *fs)
{
    return g_hash_table_size(fs->sharing.owed_errors);
}
