// Words for traces and failures.
#pragma once

#include "fs/call.h"
#include "wire/message.h"

#include <inttypes.h>

#define POSITION_FORMAT "%" PRIu64 ":%" PRIu64
#define POSITION_PARTS(position) (position).stream, (position).block

const char *record_type_name(RecordType type);
char *describe_message(const Message *message);
char *describe_call(const Call *call);
