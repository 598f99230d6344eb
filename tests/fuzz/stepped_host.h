// Stands in for the threads and the loop of a hosted brick, so that the input decides the order of
// its events.
#pragma once

#include <stdbool.h>

// The journal's lane, the store's, and the scribe.
#define WORKERS 3

// Each is false if the worker has no such item.
bool run_next_item(unsigned worker);
bool give_back_next_item(unsigned worker);
