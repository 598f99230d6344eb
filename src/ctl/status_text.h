// A mount's status, for people.
#pragma once

#include <jansson.h>

// `status` is what report_to_json made, perhaps in another version. The caller frees the text.
char *status_to_text(const json_t *status);
