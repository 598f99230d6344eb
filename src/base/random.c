#include "base/random.h"

#include <glib.h>
#include <openssl/rand.h>

void random_fill(void *bytes, size_t size)
{
    if (RAND_bytes(bytes, (int)size) != 1)
        g_error("the system has no random bits to give");
}

uint64_t random_u64(void)
{
    uint64_t value;
    random_fill(&value, sizeof value);
    return value;
}
