// A mount's figures in Prometheus's text format.
#pragma once

#include "base/histogram.h"
#include "ctl/json.h"

// The daemon's part: one Histogram for each of KERNEL_CALL_TYPES.
json_t *latencies_to_json(const Histogram *latencies);
// `metrics` is a status with those as its "latencies". The caller frees the text.
char *metrics_to_text(const json_t *metrics);
