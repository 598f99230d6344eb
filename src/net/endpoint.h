// The socket addresses that an Address stands for.
#pragma once

#include "net/address.h"

#include <sys/socket.h>
#include <sys/un.h>

#define MAX_ENDPOINTS 8

typedef struct Endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_storage storage;
    };
    socklen_t size;
} Endpoint;

typedef struct Endpoints {
    unsigned count;
    Endpoint items[MAX_ENDPOINTS]; // the most promising first, and no two alike
} Endpoints;

// The caller frees it.
char *endpoint_to_text(const Endpoint *endpoint);
// A socket that could connect or bind to it, and does not block; or -1 and errno.
int endpoint_socket(const Endpoint *endpoint);

// False for a name, which only the resolver knows.
bool endpoints_of_literal(const Address *address, Endpoints *endpoints);
// Blocks for as long as the resolver likes.
bool endpoints_resolve(const Address *address, Endpoints *endpoints, GError **error);
