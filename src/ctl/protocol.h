// What passes over the control socket: one request to a connection, and lines of JSON.
//
//     client:  {"command": "status"}
//     daemon:  {"result": {...}}   or   {"error": "the cause; the cure"}
//
// "change-members" has a "number", a percent-encoded "brick", or both, and is answered when the
// change is over.
//
// "change-key" has the "key" in base64, and its "path". "metrics" is "status" with "latencies".
//
// "weigh" and "scrub" each take one step through the volume from the place "at", and give its
// "weight" and the "next" place, or null at the end. "scrub" adds its "findings" and the bricks
// that it has "skipped"; with "one_piece" it takes the smallest step, and gives that "path".
//
// "wait" is answered twice: at once, and when the daemon ends. While an answer is to come the
// daemon sends a space every second, so that a client can tell a slow daemon from a frozen one.
#pragma once

#include "base/units.h"

#define CONTROL_MAX_REQUEST_BYTES (16 * KIB)
#define CONTROL_MAX_REPLY_BYTES (4 * MIB)
#define CONTROL_MAX_CONNECTIONS 64
// Of those, how many may be waiting for an answer. The rest keep "status" within reach.
#define CONTROL_MAX_HELD 48
#define CONTROL_PULSE SECOND
// How long either end bears the other's silence.
#define CONTROL_PATIENCE (5 * SECOND)
