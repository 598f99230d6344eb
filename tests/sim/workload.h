// Programs that make random calls on one mount, several at a time, under the kernel's locks.
#pragma once

#include "kernel.h"

typedef struct Workload Workload;

// It stops by itself after so many calls, or when the mount no longer serves.
Workload *workload_start(Kernel *kernel, unsigned calls);
// Whether it has stopped, and every call is answered.
bool workload_is_over(const Workload *workload);
// None of its calls may still be waiting.
void workload_free(Workload *workload);
