// Stands in for the library, so that a changed input still passes its checksum and reaches the
// parser behind it. A change to the checksum itself still fails.
#include <glib.h>
#include <xxhash.h>

#define EVERY_CHECKSUM UINT64_C(0x5a5a5a5a5a5a5a5a)

XXH64_hash_t XXH3_64bits(const void *data, size_t len)
{
    // ASan must still see that all of it may be read.
    g_free(g_memdup2(data, len));
    return EVERY_CHECKSUM;
}

XXH64_hash_t XXH3_64bits_withSeed(const void *data, size_t len, XXH64_hash_t seed G_GNUC_UNUSED)
{
    return XXH3_64bits(data, len);
}
