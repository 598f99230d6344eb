// Each target defines these two; target.c offers them to libFuzzer.
#pragma once

#include "base/bytes.h"

// Runs once, and adds each seed as a GBytes.
void make_seeds(GPtrArray *seeds);
void try_input(Bytes input);

// Ends the run with the message of the call's last argument, which must be `&error`.
#define MUST(call)                                                                                 \
    do {                                                                                           \
        GError *error = NULL;                                                                      \
        if (!(call))                                                                               \
            g_error("%s: %s", #call, error ? error->message : "failed");                           \
    } while (0)

static inline void assert_same_bytes(Bytes one, Bytes other)
{
    g_assert_cmpmem(one.data, one.size, other.data, other.size);
}
