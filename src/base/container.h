#pragma once

#include <stddef.h>

// The `Type` that has *pointer as its `member`.
#define CONTAINER_OF(pointer, Type, member) ((Type *)((char *)(pointer)-offsetof(Type, member)))
