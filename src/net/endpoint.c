#include "net/endpoint.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

char *endpoint_to_text(const Endpoint *endpoint)
{
    Address address = {.is_unix = endpoint->any.sa_family == AF_UNIX};
    if (address.is_unix)
        memcpy(address.host, endpoint->local.sun_path, sizeof endpoint->local.sun_path);
    else
        getnameinfo(&endpoint->any, endpoint->size, address.host, sizeof address.host, address.port,
                    sizeof address.port, NI_NUMERICHOST | NI_NUMERICSERV);
    return address_to_text(&address);
}

int endpoint_socket(const Endpoint *endpoint)
{
    return socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static void add_endpoint(Endpoints *endpoints, const void *bytes, socklen_t size)
{
    for (unsigned i = 0; i < endpoints->count; i++) {
        const Endpoint *known = &endpoints->items[i];
        if (known->size == size && memcmp(&known->storage, bytes, size) == 0)
            return;
    }
    if (endpoints->count == MAX_ENDPOINTS)
        return;
    Endpoint *added = &endpoints->items[endpoints->count++];
    memcpy(&added->storage, bytes, size);
    added->size = size;
}

// Returns what getaddrinfo does.
static int find(const Address *address, int flags, Endpoints *endpoints)
{
    *endpoints = (Endpoints){0};
    if (address->is_unix) {
        struct sockaddr_un local = {.sun_family = AF_UNIX};
        g_strlcpy(local.sun_path, address->host, sizeof local.sun_path);
        add_endpoint(endpoints, &local, sizeof local);
        return 0;
    }
    struct addrinfo hints = {.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int status = getaddrinfo(address->host, address->port, &hints, &found);
    if (status != 0)
        return status;
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        add_endpoint(endpoints, each->ai_addr, each->ai_addrlen);
    freeaddrinfo(found);
    return 0;
}

bool endpoints_of_literal(const Address *address, Endpoints *endpoints)
{
    return find(address, AI_NUMERICHOST, endpoints) == 0;
}

bool endpoints_resolve(const Address *address, Endpoints *endpoints, GError **error)
{
    int status = find(address, 0, endpoints);
    return status == 0 || fail(error, EHOSTUNREACH, "cannot resolve the name %s: %s", address->host,
                               status == EAI_SYSTEM ? g_strerror(errno) : gai_strerror(status));
}
