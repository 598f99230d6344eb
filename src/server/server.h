// Serves one directory to mounts, and to its fellow bricks, over a socket.
#pragma once

#include "net/peers.h"

typedef struct Server Server;

// All of it must outlive the server.
typedef struct ServerConfig {
    Reactor *reactor;
    const char *path;
    Address address;
    const char *advertised; // NULL if other bricks reach it as the mount does
    Trust trust;
    uint64_t heal_rate;
} ServerConfig;

Server *server_new(const ServerConfig *config, GError **error);
void server_free(Server *server);
