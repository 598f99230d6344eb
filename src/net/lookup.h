// Resolves a name on a thread of its own, which nobody ever waits for.
#pragma once

#include "net/endpoint.h"

#include <ev.h>

// While so many are unanswered, a new one fails.
#define MAX_LOOKUPS 512

typedef struct Lookup Lookup;
// On the loop's thread. It may free the lookup.
typedef void LookedUp(void *context, const Endpoints *endpoints, const GError *error);

Lookup *lookup_new(struct ev_loop *loop, const Address *address, LookedUp *done, void *context);
// At any time. `done` does not run afterwards.
void lookup_free(Lookup *lookup);
