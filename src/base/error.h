// Errors that a person will read. The code of each is an errno value.
#pragma once

#include <glib.h>
#include <stdbool.h>

// Both set *error, and return false so that a caller can `return fail(...)`.
bool fail(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
// Takes the code from errno, and appends its text.
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
