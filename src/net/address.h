// Where a brick daemon listens: host:port, [v6]:port or unix:/path.
#pragma once

#include "base/error.h"
#include "wire/greeting.h"

typedef struct Address {
    bool is_unix;
    char host[256]; // or the socket's path
    char port[6];
} Address;

// The error is one line that quotes `text` and shows the forms.
bool address_parse(const char *text, Address *address, GError **error);
// The caller frees it.
char *address_to_text(const Address *address);

// A brick as a person names it, made into an address or an absolute path. The caller frees it.
char *brick_name_parse(const char *typed, GError **error);

// NULL unless the name is that of a Unix socket.
const char *brick_name_socket(const char *name);

static inline bool brick_name_is_address(const char *name)
{
    return *name != '/';
}

// Where a brick daemon dials this brick; NULL if it is a directory.
static inline const char *address_for_daemons(const AddressEntry *entry)
{
    if (!brick_name_is_address(entry->source))
        return NULL;
    return *entry->advertised ? entry->advertised : entry->source;
}
