#include "ctl/json.h"

#include "base/log.h"

#include <stdlib.h>

// Enough for any time, and few enough that 0.1 is not written as 0.10000000000000001.
#define REAL_DIGITS 15

json_t *json_printable(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *printable = printable_text(text);
    return json_string(printable);
}

json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, (uint64_t)INT64_MAX));
}

uint64_t json_get_count(const json_t *object, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(object, key));
    return (uint64_t)MAX(count, 0);
}

const char *json_get_text(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : otherwise;
}

char *json_to_line(const json_t *value, size_t flags)
{
    char *text = json_dumps(value, flags | JSON_REAL_PRECISION(REAL_DIGITS));
    g_assert(text);
    char *line = g_strconcat(text, "\n", NULL);
    free(text);
    return line;
}
