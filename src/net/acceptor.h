// A listening socket.
#pragma once

#include "net/address.h"
#include "net/listening.h"
#include "net/reactor.h"

typedef struct Acceptor Acceptor;

// Listens at each address that the name has. A Unix socket gets mode 0600, and replaces one that
// nobody listens on.
Acceptor *acceptor_new(Reactor *reactor, const Address *address, Accepted *accepted, void *context,
                       GError **error);
void acceptor_free(Acceptor *acceptor);
