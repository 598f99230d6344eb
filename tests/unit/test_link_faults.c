// A real link against a mock peer on the loopback, which sends what each test tells it to.
#include "link/rig.h"

#include "net/channel.h"
#include "net/endpoint.h"
#include "net/link_dialed.h"

#include <openssl/ssl.h>
#include <openssl/x509.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static int mock_fd = -1;
static Channel mock; // in use once mock_shake_hands has run

static int socket_for(const Address *address, Endpoint *endpoint)
{
    Endpoints endpoints;
    ck_assert(endpoints_of_literal(address, &endpoints));
    *endpoint = endpoints.items[0];
    return socket(endpoint->any.sa_family, SOCK_STREAM, 0);
}

static int mock_listen(const Address *address, int backlog)
{
    Endpoint endpoint;
    int fd = socket_for(address, &endpoint);
    ck_assert(bind(fd, &endpoint.any, endpoint.size) == 0 && listen(fd, backlog) == 0);
    return fd;
}

static int mock_connect(const Address *address)
{
    Endpoint endpoint;
    int fd = socket_for(address, &endpoint);
    ck_assert_int_eq(connect(fd, &endpoint.any, endpoint.size), 0);
    return fd;
}

static void on_mock_accepted(void *context G_GNUC_UNUSED, int socket)
{
    mock_fd = socket;
}

// Joins the mock to the real client or to the real server, which it returns.
static End *mock_meet(bool client, const Key *key)
{
    Address address = rig_address("127.0.0.1");
    rig.client.config.key = rig.server.config.key = key;
    mock_fd = -1;
    if (!client) {
        rig_listen(&address);
        mock_fd = mock_connect(&address);
        return &rig.server;
    }
    Acceptor *acceptor = acceptor_new(rig.reactor, &address, on_mock_accepted, NULL, NULL);
    rig_dial(&address);
    RUN_UNTIL(mock_fd >= 0);
    acceptor_free(acceptor);
    return &rig.client;
}

static void mock_send_raw(const void *bytes, size_t size)
{
    ck_assert_int_eq(send(mock_fd, bytes, size, MSG_NOSIGNAL), size);
}

static void mock_send_preamble(Preamble preamble)
{
    uint8_t bytes[PREAMBLE_BYTES];
    preamble_encode(preamble, bytes);
    mock_send_raw(bytes, sizeof bytes);
}

static bool mock_has_shaken(void)
{
    socket_begin_turn(&mock.socket);
    bool done = channel_shake_hands(&mock, NULL);
    socket_flush(&mock.socket);
    return done;
}

static void mock_shake_hands(const Key *key)
{
    mock_meet(false, key);
    channel_open(&mock, mock_fd, key, true);
    RUN_UNTIL(mock_has_shaken());
}

static void mock_send(const GByteArray *bytes)
{
    ck_assert_uint_eq(channel_write(&mock, &(struct iovec){bytes->data, bytes->len}, 1, NULL),
                      bytes->len);
}

static void mock_send_frame(Frame frame)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    append_frame(bytes, &frame);
    mock_send(bytes);
}

static void mock_open(const Key *key)
{
    mock_shake_hands(key);
    mock_send_frame((Frame){FRAME_VERSIONS, .versions = WIRE_VERSIONS});
    RUN_UNTIL(rig.server.opens == 1);
}

static void mock_tear_down(void)
{
    if (mock.socket.queued)
        channel_close(&mock);
    mock = (Channel){0};
}

START_TEST(a_strangers_protocol_is_named_at_its_first_byte)
{
    const char *greetings[] = {"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", "SSH-2.0-x\r\n", "+"};
    End *end = mock_meet(_i % 2, rig.key);
    mock_send_raw(greetings[_i / 2], strlen(greetings[_i / 2]));
    assert_ends(end, LINK_INCOMPATIBLE, "does not speak the mwfs protocol");
}
END_TEST

START_TEST(an_unknown_version_is_named_and_the_peer_is_told_ours)
{
    End *end = mock_meet(_i, NULL);
    mock_send_preamble((Preamble){{200, 201}, .dialed = !_i});
    assert_ends(end, LINK_INCOMPATIBLE, "versions 200 to 201");
    uint8_t got[PREAMBLE_BYTES], expected[PREAMBLE_BYTES];
    preamble_encode((Preamble){WIRE_VERSIONS, .dialed = _i}, expected);
    RUN_UNTIL(recv(mock_fd, got, sizeof got, MSG_DONTWAIT) == sizeof got);
    ck_assert_mem_eq(got, expected, sizeof got);
}
END_TEST

START_TEST(an_echo_is_not_a_peer)
{
    End *end = mock_meet(true, NULL);
    mock_send_preamble((Preamble){WIRE_VERSIONS, .dialed = true});
    assert_ends(end, LINK_BROKEN, "sends back what it is sent");
}
END_TEST

START_TEST(a_peer_that_leaves_during_the_handshake_is_reported)
{
    End *end = mock_meet(_i, rig.key);
    shutdown(mock_fd, SHUT_WR);
    assert_ends(end, LINK_BROKEN, "during the handshake");
}
END_TEST

static void give_certificate(SSL *ssl)
{
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_id(EVP_PKEY_ED25519, NULL);
    EVP_PKEY *pair = NULL;
    X509 *certificate = X509_new();
    ck_assert(EVP_PKEY_keygen_init(maker) == 1 && EVP_PKEY_keygen(maker, &pair) == 1 &&
              X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
              X509_gmtime_adj(X509_getm_notAfter(certificate), 3600) &&
              X509_set_pubkey(certificate, pair) && X509_sign(certificate, pair, NULL) &&
              SSL_use_certificate(ssl, certificate) && SSL_use_PrivateKey(ssl, pair));
    X509_free(certificate);
    EVP_PKEY_free(pair);
    EVP_PKEY_CTX_free(maker);
}

START_TEST(tls_without_the_key_is_refused_whatever_certificate_it_has)
{
    signal(SIGPIPE, SIG_IGN); // for the mock's own OpenSSL
    End *end = mock_meet(_i, rig.key);
    mock_send_preamble((Preamble){WIRE_VERSIONS, .tls = true, .dialed = !_i});
    uint8_t preamble[PREAMBLE_BYTES];
    RUN_UNTIL(recv(mock_fd, preamble, sizeof preamble, MSG_DONTWAIT) == sizeof preamble);
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    SSL *ssl = SSL_new(context);
    give_certificate(ssl);
    ck_assert(BIO_socket_nbio(mock_fd, 1) && SSL_set_fd(ssl, mock_fd));
    RUN_UNTIL((_i ? SSL_accept(ssl) : SSL_connect(ssl)) == 1 || end->closes > 0);
    assert_ends(end, LINK_INCOMPATIBLE, "did not prove that it has the key");
    ck_assert_uint_eq(end->opens, 0);
    SSL_free(ssl);
    SSL_CTX_free(context);
}
END_TEST

START_TEST(the_first_frame_must_repeat_the_preamble)
{
    mock_shake_hands(rig.key);
    mock_send_frame((Frame){_i ? FRAME_VERSIONS : FRAME_MESSAGE, .versions = {1, 9}});
    assert_ends(&rig.server, LINK_BROKEN, _i ? "versions were changed" : "malformed frame");
    ck_assert_uint_eq(rig.server.opens + rig.server.messages->len, 0);
}
END_TEST

typedef enum Fault {
    FAULT_CUT_HEAD,
    FAULT_CUT_BLOCK,
    FAULT_OVERSIZED,
    FAULT_DAMAGED_HEAD,
    FAULT_DAMAGED_BLOCK,
    FAULT_WRONG_BULK,
    FAULT_UNEARNED_RECEIPT,
    FAULT_SECOND_VERSIONS,
    FAULT_COUNT,
} Fault;

static GByteArray *faulty_frame(Fault fault)
{
    g_autoptr(Block) block = sample_block(1, 1000);
    Frame frame = {
        .message = {fault == FAULT_WRONG_BULK ? MESSAGE_END : MESSAGE_COPY, .block = block}};
    if (fault == FAULT_UNEARNED_RECEIPT)
        frame = (Frame){FRAME_RECEIPT, .receipts = 1};
    if (fault == FAULT_SECOND_VERSIONS)
        frame = (Frame){FRAME_VERSIONS, .versions = WIRE_VERSIONS};
    GByteArray *bytes = g_byte_array_new();
    append_frame(bytes, &frame);
    if (fault == FAULT_CUT_HEAD || fault == FAULT_CUT_BLOCK)
        g_byte_array_set_size(bytes, fault == FAULT_CUT_HEAD ? 1 : bytes->len - 1);
    if (fault == FAULT_OVERSIZED)
        memset(bytes->data, 0xff, FRAME_HEADER_BYTES);
    if (fault == FAULT_DAMAGED_HEAD || fault == FAULT_DAMAGED_BLOCK)
        bytes->data[fault == FAULT_DAMAGED_HEAD ? FRAME_HEADER_BYTES : bytes->len - 1] ^= 1;
    return bytes;
}

START_TEST(each_bad_frame_ends_the_link_with_its_own_cause)
{
    const char *words[FAULT_COUNT] = {"truncated",    "truncated", "oversized", "bad checksum",
                                      "bad checksum", "malformed", "malformed", "malformed"};
    mock_open(_i % 2 ? rig.key : NULL);
    mock_send_frame((Frame){.message.type = MESSAGE_HELLO});
    g_autoptr(GByteArray) bytes = faulty_frame(_i / 2);
    mock_send(bytes);
    if (_i / 2 <= FAULT_CUT_BLOCK)
        shutdown(mock_fd, SHUT_WR);
    assert_ends(&rig.server, LINK_BROKEN, words[_i / 2]);
    ck_assert(rig.server.messages->len == 1 && rig.server.closes == 1);
}
END_TEST

START_TEST(a_damaged_or_cut_record_ends_the_link)
{
    mock_open(rig.key);
    const uint8_t record[5 + 40] = {23, 3, 3, 0, 40};
    mock_send_raw(record, sizeof record - _i);
    shutdown(mock_fd, SHUT_WR);
    assert_ends(&rig.server, LINK_BROKEN, _i ? "truncated" : "TLS record was damaged");
}
END_TEST

START_TEST(a_reset_is_not_a_hang_up)
{
    mock_open(_i ? rig.key : NULL);
    setsockopt(mock_fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    mock_tear_down();
    assert_ends(&rig.server, LINK_BROKEN, "reset");
}
END_TEST

START_TEST(a_silent_peer_is_dropped_even_with_a_backlog)
{
    rig.server.config.silence = SECOND;
    Nanos began = rig_now();
    mock_open(rig.key);
    g_autoptr(GBytes) payload = sample_bytes(8 * MIB, 0);
    link_send(rig.server.link, &(Message){MESSAGE_ANSWER, .payload = payload});
    ck_assert_uint_eq(link_health(rig.server.link).backlog_bytes, 8 * MIB);
    assert_ends(&rig.server, LINK_BROKEN, "silent for 1 s");
    ck_assert_int_ge(rig_now() - began, SECOND);
}
END_TEST

START_TEST(a_pause_of_this_process_is_not_the_peers_silence)
{
    rig.server.config.silence = SECOND;
    mock_open(rig.key);
    mock_send_frame((Frame){.message.type = MESSAGE_HELLO});
    for (Nanos until = rig_now() + SECOND; rig_now() <= until;)
        g_usleep(50000); // with the loop stopped
    RUN_UNTIL(rig.server.messages->len + rig.server.closes > 0);
    ck_assert_uint_eq(rig.server.closes, 0);
}
END_TEST

// The server and the client each take the whole handshake time, so they are tried at once.
START_TEST(neither_a_trickle_nor_a_mute_listener_outlasts_the_handshake_time)
{
    Address mute = rig_address("127.0.0.1");
    mock_listen(&mute, 0);
    if (_i)
        mock_connect(&mute); // fills the backlog, so that the next connect gets no answer
    rig_dial(&mute);

    mock_meet(false, rig.key);
    mock_send_preamble((Preamble){WIRE_VERSIONS, .tls = true, .dialed = true});
    mock_send_raw((uint8_t[]){22, 3, 1, 0x3f, 0}, 5);
    Nanos began = rig_now();
    for (Nanos next = began; rig.server.closes == 0; next += 100 * MILLISECOND) {
        ck_assert_int_lt(next - began, 6 * HANDSHAKE_TIME);
        send(mock_fd, "", 1, MSG_NOSIGNAL);
        RUN_UNTIL(rig_now() > next);
    }
    assert_ends(&rig.server, LINK_BROKEN, "did not finish the handshake within 5 s");
    ck_assert_int_ge(rig_now() - began, HANDSHAKE_TIME);
    assert_ends(&rig.client, LINK_BROKEN, _i ? "timed out" : "did not finish the handshake");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, rig_set_up, rig_tear_down);
    tcase_add_checked_fixture(tests, NULL, mock_tear_down);
    tcase_add_loop_test(tests, a_strangers_protocol_is_named_at_its_first_byte, 0, 6);
    tcase_add_loop_test(tests, an_unknown_version_is_named_and_the_peer_is_told_ours, 0, 2);
    tcase_add_test(tests, an_echo_is_not_a_peer);
    tcase_add_loop_test(tests, a_peer_that_leaves_during_the_handshake_is_reported, 0, 2);
    tcase_add_loop_test(tests, tls_without_the_key_is_refused_whatever_certificate_it_has, 0, 2);
    tcase_add_loop_test(tests, the_first_frame_must_repeat_the_preamble, 0, 2);
    tcase_add_loop_test(tests, each_bad_frame_ends_the_link_with_its_own_cause, 0, 2 * FAULT_COUNT);
    tcase_add_loop_test(tests, a_damaged_or_cut_record_ends_the_link, 0, 2);
    tcase_add_loop_test(tests, a_reset_is_not_a_hang_up, 0, 2);
    tcase_add_test(tests, a_silent_peer_is_dropped_even_with_a_backlog);
    tcase_add_test(tests, a_pause_of_this_process_is_not_the_peers_silence);
    tcase_add_loop_test(tests, neither_a_trickle_nor_a_mute_listener_outlasts_the_handshake_time, 0,
                        2);
}
