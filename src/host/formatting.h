// What a mount may ask of an empty directory, whether it opens that itself or a daemon serves it.
#pragma once

#include "base/error.h"
#include "wire/identity.h"

typedef enum FormatStep {
    FORMAT_WHOLE, // for a recruit
    FORMAT_PLEDGE,
    FORMAT_REDEEM, // of `identity`, only the volume counts
} FormatStep;

typedef struct FormatOrder {
    FormatStep step;
    Identity identity;
} FormatOrder;

// Waits for the disk. It is no failure if the directory is a brick, or has no pledge to redeem.
bool format_order_run(const FormatOrder *order, const char *path, GError **error);

// As the payload of MESSAGE_FORMAT.
GBytes *format_order_encode(const FormatOrder *order);
// False on bad input.
bool format_order_decode(GBytes *payload, FormatOrder *order);
