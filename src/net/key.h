// The pre-shared key that mounts and bricks prove themselves with, and its file.
#pragma once

#include "base/error.h"

#include <stdint.h>

#define KEY_BYTES 32

typedef struct Key Key;

// Logs a warning if others can read the file.
Key *key_load(const char *path, GError **error);
void key_free(Key *key); // takes NULL
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Key, key_free)

const uint8_t *key_bytes(const Key *key);

// Writes a new key, mode 0600. Never replaces a file.
bool key_generate(const char *path, GError **error);
