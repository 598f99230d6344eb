// What a set of options comes to, with every brick in service and all equally fast.
#pragma once

#include "options/options.h"

// The options must be resolved. The caller frees the result.
json_t *plan_to_json(const Options *options);
char *plan_to_text(const Options *options);
