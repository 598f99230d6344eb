// OpenSSL reads and writes through the Socket's buffers, so a system call moves many records, and a
// write never has to be repeated. Its own read-ahead is not used, since that moves all that is
// buffered for each record.
#include "net/tls.h"

#include "base/units.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>

// A key is bound to one hash, so both ends must choose a suite that has it.
#define SUITE_NAME "TLS_AES_128_GCM_SHA256"
static const unsigned char suite_id[] = {0x13, 0x01};

#define RECORD_BYTES ((size_t)SSL3_RT_MAX_PLAIN_LENGTH)
// A block of the default size, with its head, leaves in one system call.
#define BATCH_BYTES (144 * KIB)

struct Tls {
    SSL *ssl;
    Socket *socket;
    const Key *key;
    KeyName offered;
    uint64_t records_written;
};

typedef struct Shared {
    SSL_CTX *context; // NULL if OpenSSL's configuration forbids what is needed
    BIO_METHOD *method;
} Shared;

static int read_socket(BIO *bio, char *bytes, size_t size, size_t *got)
{
    BIO_clear_retry_flags(bio);
    *got = socket_read(BIO_get_data(bio), bytes, size);
    if (*got == 0)
        BIO_set_retry_read(bio); // at the end too, which the caller learns from the socket
    return *got > 0;
}

static int write_socket(BIO *bio, const char *bytes, size_t size, size_t *written)
{
    socket_queue(BIO_get_data(bio), bytes, size);
    *written = size;
    return 1;
}

static long control_socket(BIO *bio G_GNUC_UNUSED, int command, long number G_GNUC_UNUSED,
                           void *pointer G_GNUC_UNUSED)
{
    return command == BIO_CTRL_FLUSH;
}

static SSL_SESSION *session_from_key(SSL *ssl, const Key *key)
{
    const SSL_CIPHER *suite = SSL_CIPHER_find(ssl, suite_id);
    SSL_SESSION *session = SSL_SESSION_new();
    if (session && suite && SSL_SESSION_set1_master_key(session, key_bytes(key), KEY_BYTES) &&
        SSL_SESSION_set_cipher(session, suite) &&
        SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION))
        return session;
    SSL_SESSION_free(session);
    return NULL;
}

static int offer_key(SSL *ssl, const EVP_MD *hash G_GNUC_UNUSED, const unsigned char **name,
                     size_t *name_size, SSL_SESSION **session)
{
    Tls *tls = SSL_get_app_data(ssl);
    tls->offered = key_name(tls->key);
    *name = (const unsigned char *)tls->offered.text;
    *name_size = strlen(tls->offered.text);
    *session = session_from_key(ssl, tls->key);
    return *session != NULL;
}

// An unknown name is tried with the first key, so that both ends learn that the key is wrong.
static int find_key(SSL *ssl, const unsigned char *name, size_t name_size, SSL_SESSION **session)
{
    const Tls *tls = SSL_get_app_data(ssl);
    *session = session_from_key(ssl, key_choose(tls->key, (Bytes){name, name_size}));
    return 1;
}

static SSL_CTX *context_new(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, SUITE_NAME) || !SSL_CTX_set_num_tickets(context, 0)) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_use_session_callback(context, offer_key);
    SSL_CTX_set_psk_find_session_callback(context, find_key);
    return context;
}

static void *shared_new(void *argument G_GNUC_UNUSED)
{
    static Shared shared;
    shared.method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "mwfs socket");
    if (shared.method && BIO_meth_set_read_ex(shared.method, read_socket) &&
        BIO_meth_set_write_ex(shared.method, write_socket) &&
        BIO_meth_set_ctrl(shared.method, control_socket))
        shared.context = context_new();
    return &shared;
}

static const char *last_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    return reason ? reason : "no reason given";
}

Tls *tls_new(Socket *socket, const Key *key, bool dialed, GError **error)
{
    static GOnce once = G_ONCE_INIT;
    ERR_clear_error();
    const Shared *shared = g_once(&once, shared_new, NULL);
    SSL *ssl = shared->context ? SSL_new(shared->context) : NULL;
    BIO *bio = ssl ? BIO_new(shared->method) : NULL;
    if (!bio) {
        fail(error, EPROTO, "OpenSSL at this end cannot set up TLS 1.3: %s", last_reason());
        SSL_free(ssl);
        return NULL;
    }
    Tls *tls = g_new0(Tls, 1);
    *tls = (Tls){ssl, socket, .key = key};
    BIO_set_data(bio, socket);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    SSL_set_app_data(ssl, tls);
    if (dialed) {
        // No authority is trusted, so no certificate can stand in for the key.
        SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
        SSL_set_connect_state(ssl);
    } else {
        SSL_set_accept_state(ssl);
    }
    return tls;
}

void tls_free(Tls *tls)
{
    SSL_free(tls->ssl);
    g_free(tls);
}

// The accepting end finds the binder wrong. Which alert it then sends depends on its release.
static bool key_was_wrong(void)
{
    int reason = ERR_GET_REASON(ERR_peek_error());
    return reason == SSL_R_BINDER_DOES_NOT_VERIFY || reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR ||
           reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER;
}

bool tls_shake_hands(Tls *tls, GError **error)
{
    ERR_clear_error();
    int result = SSL_do_handshake(tls->ssl);
    if (result == 1 && SSL_session_reused(tls->ssl) == 1)
        return true;
    if (result != 1 && SSL_get_error(tls->ssl, result) == SSL_ERROR_WANT_READ)
        return false;
    if (key_was_wrong())
        return fail(error, EPROTO,
                    "wrong key: it has another key than this end; give both ends the same key");
    return fail(error, EPROTO, "it did not prove that it has the key (TLS: %s)", last_reason());
}

size_t tls_read(Tls *tls, void *bytes, size_t size, GError **error)
{
    size_t got = 0;
    ERR_clear_error();
    if (SSL_read_ex(tls->ssl, bytes, size, &got) == 1)
        return got;
    int status = SSL_get_error(tls->ssl, 0);
    if (status == SSL_ERROR_ZERO_RETURN)
        tls->socket->ended = true;
    else if (status != SSL_ERROR_WANT_READ)
        fail(error, EBADMSG, "a TLS record was damaged on the way (%s)", last_reason());
    return 0;
}

bool tls_is_within_record(const Tls *tls)
{
    return SSL_has_pending(tls->ssl);
}

typedef struct Cursor {
    const struct iovec *piece;
    const struct iovec *end;
    size_t at;
} Cursor;

static Bytes take(Cursor *cursor, size_t most)
{
    const struct iovec *piece = cursor->piece;
    Bytes taken = {(uint8_t *)piece->iov_base + cursor->at, MIN(most, piece->iov_len - cursor->at)};
    cursor->at += taken.size;
    if (cursor->at == piece->iov_len)
        *cursor = (Cursor){piece + 1, cursor->end, 0};
    return taken;
}

// Copies to `gathered` only if the record spans pieces.
static Bytes next_record(Cursor *cursor, uint8_t gathered[RECORD_BYTES])
{
    Bytes first = take(cursor, RECORD_BYTES);
    if (first.size == RECORD_BYTES || cursor->piece == cursor->end)
        return first;
    memcpy(gathered, first.data, first.size);
    size_t size = first.size;
    while (size < RECORD_BYTES && cursor->piece < cursor->end) {
        Bytes more = take(cursor, RECORD_BYTES - size);
        memcpy(gathered + size, more.data, more.size);
        size += more.size;
    }
    return (Bytes){gathered, size};
}

size_t tls_write(Tls *tls, const struct iovec *pieces, size_t count, GError **error)
{
    uint8_t gathered[RECORD_BYTES];
    Cursor cursor = {pieces, pieces + count, 0};
    size_t taken = 0;
    while (taken < BATCH_BYTES && cursor.piece < cursor.end) {
        Bytes record = next_record(&cursor, gathered);
        size_t written = 0;
        ERR_clear_error();
        bool is_key_worn = ++tls->records_written % RECORDS_PER_KEY == 0;
        if ((is_key_worn && SSL_key_update(tls->ssl, SSL_KEY_UPDATE_NOT_REQUESTED) != 1) ||
            SSL_write_ex(tls->ssl, record.data, record.size, &written) != 1) {
            fail(error, EIO, "TLS cannot send (%s)", last_reason());
            break;
        }
        taken += written;
    }
    return taken;
}
