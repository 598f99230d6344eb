// What a dialer needs of a link, beyond what all may use.
#pragma once

#include "net/link.h"

// From the start of connecting until the link opens, however slowly bytes trickle.
#define HANDSHAKE_TIME (5 * SECOND)

// Takes a socket that has connected.
Link *link_dialed(const LinkConfig *config, int socket, Nanos open_by);
