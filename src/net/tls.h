// TLS 1.3 over a Socket, with a pre-shared key and no certificates. What it sends is queued in the
// socket, for the caller to flush.
#pragma once

#include "net/key.h"
#include "net/socket.h"

// AES-GCM is safe for 2^24.5 records (RFC 8446, 5.5), and OpenSSL renews no key by itself.
#define RECORDS_PER_KEY (1U << 18)

typedef struct Tls Tls;

// The socket and the key outlive it.
Tls *tls_new(Socket *socket, const Key *key, bool dialed, GError **error);
void tls_free(Tls *tls);

// True once the peer has proved that it has the key. An error's code is EPROTO.
bool tls_shake_hands(Tls *tls, GError **error);

// 0 if this turn has no more, and on an error.
size_t tls_read(Tls *tls, void *bytes, size_t size, GError **error);
// Whether a part of a record has come.
bool tls_is_within_record(const Tls *tls);
// Puts the pieces in as few records as it can. Returns how much it took, which is bounded.
size_t tls_write(Tls *tls, const struct iovec *pieces, size_t count, GError **error);
