// The sentences under a status: what is amiss, and what to do about it.
#pragma once

#include "ctl/json.h"

#include <stdbool.h>

void add_advice(GString *out, const json_t *status);

// Each takes a part of a status, and the caller frees the text.
char *describe_heal(const json_t *heal);
char *describe_change_step(const json_t *change);

bool is_in_service(const json_t *brick);
uint64_t lag_of(const json_t *status, const json_t *brick); // in blocks
bool lacks_source(const json_t *heal);
bool has_lapsed(const json_t *status);
uint64_t awaited_nanos(const json_t *contention);

// The line passes through printable_text.
void add_line(GString *out, const char *format, ...) G_GNUC_PRINTF(2, 3);
