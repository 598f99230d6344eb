// Fetching wanted pages from another brick. brick/disk/store.h has the rules, and docs/formats.md
// the layout of a request and of a reply.
#pragma once

#include "brick/disk/contents.h"

bool wanted_list(Contents *contents, ChunkCursor *cursor, GBytes **request, bool *at_end,
                 GError **error);
GBytes *wanted_read(Contents *contents, Bytes request, Position *newest, GError **error);
bool wanted_fill(Contents *contents, Bytes reply, unsigned *unmatched, GError **error);
