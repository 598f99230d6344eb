// The pre-shared key that mounts and bricks prove themselves with, and its file.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#include <stdint.h>

#define KEY_BYTES 32

typedef struct Key Key;

// Logs a warning if others can read the file.
Key *key_load(const char *path, GError **error);
void key_free(Key *key); // takes NULL
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Key, key_free)

const uint8_t *key_bytes(const Key *key);
// For links that are made from now on.
void key_replace(Key *key, const uint8_t bytes[KEY_BYTES]);
// Takes another key, which callers may use too. It is never used to dial.
void key_set_spare(Key *key, Key *spare);

// Tells keys apart in the clear, and gives nothing of them away.
typedef struct KeyName {
    char text[sizeof "mwfs-" + 16];
} KeyName;
KeyName key_name(const Key *key);
// The spare if it has that name, and otherwise `key`.
const Key *key_choose(const Key *key, Bytes name);

// Writes a new key, mode 0600. Never replaces a file.
bool key_generate(const char *path, GError **error);
