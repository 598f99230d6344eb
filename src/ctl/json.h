// Jansson, with text that may hold any bytes.
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

// A string made with printable_text, or null for NULL.
json_t *json_printable(const char *text);
// Stops at the largest integer that Jansson holds.
json_t *json_count(uint64_t count);

// A member that is missing or of another type reads as 0, or as `otherwise`.
uint64_t json_get_count(const json_t *object, const char *key);
const char *json_get_text(const json_t *object, const char *key, const char *otherwise);

// The text and a newline. `flags` are those of json_dumps. The caller frees it.
char *json_to_line(const json_t *value, size_t flags);
