// A brick's part of a scrub: checking its files against its index, a little at a time.
#pragma once

#include "brick/disk/batch.h"
#include "wire/answer.h"

// The answers to QUERY_SCRUB and QUERY_WEIGH. What the index alone can put right is mended at once,
// and bad data is wanted from then on.
GBytes *scrub_pieces(Parts parts, const Query *query, GError **error);
GBytes *scrub_weigh(Database *index, const Query *query, GError **error);
