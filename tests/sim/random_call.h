// Random calls, most of them valid, on the objects that a kernel holds.
#pragma once

#include "kernel.h"

#define CALL_TYPES KERNEL_CALL_TYPES

// Each workload has its own, so that between them they reach the corners that an even mix misses.
typedef struct Habits {
    unsigned weights[CALL_TYPES];
    unsigned names;  // in use in each directory
    unsigned favour; // the percentage of picks that take the first object that fits
    uint64_t largest_write;
} Habits;

Habits random_habits(World *world, const WbConfig *config);
Habits random_shared_habits(World *world, const WbConfig *config);

// The names and data of `call` lie in this.
typedef struct RandomCall {
    Call call;
    char name[NAME_MAX + 2];
    char other_name[NAME_MAX + 2];
    uint8_t *data; // the caller frees it
} RandomCall;

// A CALL_LIST has only its `id`.
void random_call(RandomCall *made, const Kernel *kernel, const Habits *habits);
