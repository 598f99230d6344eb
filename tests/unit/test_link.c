// Links between two real ends. SIGPIPE is left deadly, since a link must never raise it.
#include "link/rig.h"
#include "net/endpoint.h"
#include "net/link_speed.h"
#include "net/tls.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct Way {
    const char *host;
    bool keyed;
} Way;

// The first three differ in how bytes move, and the rest only in how the peer is found.
#define TRANSPORTS 3
static const Way ways[] = {
    {"127.0.0.1", true}, {"127.0.0.1", false}, {"unix", false},     {"unix", true},
    {"[::1]", true},     {"[::1]", false},     {"localhost", true},
};

static Address connect_by(int way)
{
    return rig_connect(ways[way].host, ways[way].keyed ? rig.key : NULL);
}

static bool has_ipv6(void)
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
    int fd = socket(AF_INET6, SOCK_STREAM, 0);
    bool bound = bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    close(fd);
    return bound;
}

static void send_number(const End *end, BlockNumber number)
{
    link_send(end->link, &(Message){.type = MESSAGE_FETCH, .number = number});
}

static void send_block(const End *end, BlockNumber number, size_t size)
{
    g_autoptr(Block) block = sample_block(number, size);
    link_send(end->link, &(Message){.type = MESSAGE_FETCHED, .number = number, .block = block});
}

static void send_payload(const End *end, size_t size)
{
    g_autoptr(GBytes) payload = sample_bytes(size, 1);
    link_send(end->link, &(Message){.type = MESSAGE_ANSWER, .answer.tag = 9, .payload = payload});
}

static void assert_block(const Message *message, BlockNumber number, size_t size)
{
    g_autoptr(Block) expected = sample_block(number, size);
    ck_assert(message->number == number && message->block->size == expected->size &&
              memcmp(message->block->bytes, expected->bytes, expected->size) == 0);
}

START_TEST(messages_cross_both_ways)
{
    if (ways[_i].host[0] == '[' && !has_ipv6()) {
        fputs("not tried: this host has no IPv6 loopback\n", stderr);
        return;
    }
    connect_by(_i);
    send_number(&rig.client, 7);
    send_block(&rig.client, 8, 128 * KIB);
    send_block(&rig.server, 9, 10);
    RUN_UNTIL(rig.server.messages->len == 2 && rig.client.messages->len == 1);
    ck_assert_uint_eq(end_message(&rig.server, 0)->number, 7);
    assert_block(end_message(&rig.server, 1), 8, 128 * KIB);
    assert_block(end_message(&rig.client, 0), 9, 10);
    ck_assert_uint_eq(rig.client.closes + rig.server.closes, 0);
}
END_TEST

START_TEST(each_end_names_the_other)
{
    Address address = connect_by(_i);
    g_autofree char *text = address_to_text(&address);
    g_autofree char *process = g_strdup_printf("local process %d", getpid());
    ck_assert_str_eq(link_peer_name(rig.client.link), text);
    ck_assert(g_str_has_prefix(link_peer_name(rig.server.link),
                               address.is_unix ? process : "127.0.0.1:"));
}
END_TEST

// Sizes from nothing to the greatest, so that frames meet every boundary of records and buffers.
static size_t size_of_block(BlockNumber number)
{
    return number % 40 == 0 ? MAX_BLOCK_BYTES : (number * 7919) % (200 * KIB);
}

START_TEST(far_more_than_the_kernel_holds_arrives_whole_and_in_order)
{
    const unsigned blocks = 80;
    End *ends[] = {&rig.client, &rig.server};
    connect_by(_i);
    for (size_t side = 0; side < 2; side++) {
        for (BlockNumber number = 1; number <= blocks; number++) {
            send_block(ends[side], number, size_of_block(number));
            send_number(ends[side], number);
        }
        send_payload(ends[side], MAX_PAYLOAD_BYTES);
    }
    g_autoptr(GBytes) payload = sample_bytes(MAX_PAYLOAD_BYTES, 1);
    for (size_t side = 0; side < 2; side++) {
        RUN_UNTIL(ends[side]->messages->len == 2 * blocks + 1);
        for (unsigned number = 1; number <= blocks; number++) {
            assert_block(end_message(ends[side], 2 * number - 2), number, size_of_block(number));
            ck_assert_uint_eq(end_message(ends[side], 2 * number - 1)->number, number);
        }
        ck_assert(g_bytes_equal(end_message(ends[side], 2 * blocks)->payload, payload));
        RUN_UNTIL(link_health(ends[side]->link).backlog_bytes == 0);
    }
}
END_TEST

// A frame that was left in a buffer would wait for the next ping.
START_TEST(a_burst_is_delivered_by_the_event_that_reads_it)
{
    connect_by(_i);
    for (BlockNumber number = 0; number < 500; number++)
        send_number(&rig.client, number);
    RUN_UNTIL(rig.server.messages->len > 0);
    ck_assert_uint_eq(rig.server.messages->len, 500);
}
END_TEST

START_TEST(one_event_reads_a_bounded_amount)
{
    connect_by(_i);
    for (BlockNumber number = 1; number <= 64; number++)
        send_block(&rig.client, number, 64 * KIB);
    for (unsigned before = 0; before < 64; before = rig.server.messages->len) {
        RUN_UNTIL(rig.server.messages->len > before);
        ck_assert_uint_le(rig.server.messages->len - before, 8);
    }
}
END_TEST

START_TEST(a_full_queue_drops_bulk_and_takes_small_messages)
{
    rig.client.config.queue_bytes = MIB;
    connect_by(_i);
    for (BlockNumber number = 1; number <= 20; number++)
        send_block(&rig.client, number, 128 * KIB);
    send_payload(&rig.client, 1);
    send_number(&rig.client, 99);
    RUN_UNTIL(rig.server.messages->len >= 9);
    assert_block(end_message(&rig.server, 7), 8, 128 * KIB);
    ck_assert_uint_eq(end_message(&rig.server, 8)->number, 99);

    send_block(&rig.client, 21, 128 * KIB);
    RUN_UNTIL(rig.server.messages->len == 10);
    assert_block(end_message(&rig.server, 9), 21, 128 * KIB);
}
END_TEST

START_TEST(small_messages_have_a_bound_too)
{
    const unsigned sent = 100000;
    rig.client.config.queue_bytes = MIB;
    rig_connect("unix", NULL);
    for (BlockNumber number = 0; number < sent; number++)
        send_number(&rig.client, number);
    RUN_UNTIL(rig.server.messages->len >= sent / 2);
    send_number(&rig.client, sent);
    RUN_UNTIL(end_message(&rig.server, rig.server.messages->len - 1)->number == sent);
    ck_assert_uint_lt(rig.server.messages->len, sent);
}
END_TEST

START_TEST(an_answer_too_large_for_a_frame_becomes_an_error)
{
    rig_connect("unix", NULL);
    send_payload(&rig.server, MAX_PAYLOAD_BYTES + 1);
    RUN_UNTIL(rig.client.messages->len == 1);
    const Message *answer = end_message(&rig.client, 0);
    ck_assert(answer->answer.tag == 9 && answer->answer.error == EIO && !answer->payload);
}
END_TEST

START_TEST(health_follows_large_frames_and_their_receipts)
{
    connect_by(_i);
    send_payload(&rig.client, LARGE_BULK_BYTES - 1);
    LinkHealth health = link_health(rig.client.link);
    ck_assert(health.remote && !health.down && !health.backlog_bytes && !health.bytes_per_second);
    for (int i = 0; i < 4; i++)
        send_payload(&rig.client, LARGE_BULK_BYTES);
    ck_assert_uint_eq(link_health(rig.client.link).backlog_bytes, 4 * LARGE_BULK_BYTES);
    RUN_UNTIL(link_health(rig.client.link).backlog_bytes == 0);
    ck_assert_uint_gt(link_health(rig.client.link).bytes_per_second, 0);

    end_drop(&rig.client);
    RUN_UNTIL(rig.server.closes == 1);
    ck_assert(link_health(rig.server.link).down);
    send_number(&rig.server, 1);
}
END_TEST

START_TEST(pings_keep_an_idle_link_open)
{
    rig.client.config.silence = rig.server.config.silence = SECOND;
    rig_connect("127.0.0.1", rig.key);
    Nanos until = rig_now() + 3 * SECOND / 2;
    RUN_UNTIL(rig_now() > until);
    ck_assert_uint_eq(rig.client.closes + rig.server.closes + rig.server.messages->len, 0);
}
END_TEST

START_TEST(a_last_word_arrives_before_the_hang_up)
{
    connect_by(_i);
    send_number(&rig.server, 5);
    end_drop(&rig.server);
    send_block(&rig.client, 1, MIB); // to a peer that has gone
    RUN_UNTIL(rig.client.closes == 1);
    ck_assert_uint_eq(rig.client.messages->len, 1);
}
END_TEST

START_TEST(closing_between_messages_is_a_hang_up)
{
    connect_by(_i);
    end_drop(&rig.client);
    assert_ends(&rig.server, LINK_HUNG_UP, "closed the connection");
    ck_assert_uint_eq(rig.client.closes, 0);
}
END_TEST

static void assert_keys_do_not_fit(const Key *client_key, const Key *server_key,
                                   const char *client_words, const char *server_words)
{
    Address address = rig_address("127.0.0.1");
    rig.client.config.key = client_key;
    rig.server.config.key = server_key;
    rig_listen(&address);
    rig_dial(&address);
    assert_ends(&rig.client, LINK_INCOMPATIBLE, client_words);
    assert_ends(&rig.server, LINK_INCOMPATIBLE, server_words);
    ck_assert_uint_eq(rig.client.opens + rig.server.opens, 0);
}

START_TEST(tls_renews_its_keys_and_is_still_understood)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    Socket sockets[2];
    Tls *tls[2];
    for (int i = 0; i < 2; i++) {
        socket_open(&sockets[i], ends[i]);
        tls[i] = tls_new(&sockets[i], rig.key, i == 0, NULL);
    }
    for (int turn = 0; turn < 4; turn++) {
        socket_begin_turn(&sockets[turn % 2]);
        ck_assert(tls_shake_hands(tls[turn % 2], NULL) == (turn >= 2));
        socket_flush(&sockets[turn % 2]);
    }

    const size_t batch = 1024, bytes_per_record = 23;
    unsigned renewals = 0;
    for (size_t sent = 0; sent <= RECORDS_PER_KEY; sent += batch) {
        for (size_t i = 0; i < batch; i++)
            tls_write(tls[0], &(struct iovec){"x", 1}, 1, NULL);
        renewals += socket_queued_bytes(&sockets[0]) > batch * bytes_per_record;
        ck_assert(socket_flush(&sockets[0]));
        socket_begin_turn(&sockets[1]);
        size_t received = 0;
        while (tls_read(tls[1], &(char){0}, 1, NULL) == 1)
            received++;
        ck_assert_uint_eq(received, batch);
    }
    ck_assert_uint_eq(renewals, 1);
    for (int i = 0; i < 2; i++) {
        tls_free(tls[i]);
        socket_close(&sockets[i]);
    }
}
END_TEST

START_TEST(both_ends_report_a_wrong_key)
{
    assert_keys_do_not_fit(rig.key, rig.other_key, "wrong key", "wrong key");
}
END_TEST

START_TEST(a_key_at_one_end_only_is_refused_by_both)
{
    if (_i == 0)
        assert_keys_do_not_fit(rig.key, NULL, "it is insecure", "it uses a key");
    else
        assert_keys_do_not_fit(NULL, rig.key, "it uses a key", "it is insecure");
}
END_TEST

START_TEST(a_unix_socket_needs_no_key_and_is_private)
{
    Address address = rig_address("unix");
    rig.server.config.key = rig.key;
    umask(0);
    rig_listen(&address);
    rig_dial(&address);
    RUN_UNTIL(rig.client.opens == 1);
    struct stat status;
    ck_assert(stat(address.host, &status) == 0 && status.st_mode == (S_IFSOCK | 0600));
    g_clear_pointer(&rig.server.acceptor, acceptor_free);
    ck_assert_int_ne(stat(address.host, &status), 0);
}
END_TEST

static void assert_cannot_listen(const Address *address, const char *words)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = address_to_text(address);
    ck_assert_ptr_null(acceptor_new(rig.reactor, address, NULL, NULL, &error));
    ck_assert_msg(strstr(error->message, text) && strstr(error->message, words), "%s",
                  error->message);
}

START_TEST(an_address_in_use_is_left_to_its_listener)
{
    Address address = rig_address(ways[_i].host);
    rig_listen(&address);
    assert_cannot_listen(&address, "in use");
    rig_dial(&address);
    RUN_UNTIL(rig.client.opens == 1);
}
END_TEST

START_TEST(a_stale_socket_is_replaced_and_another_file_is_not)
{
    Address address = rig_address("unix");
    ck_assert(g_file_set_contents(address.host, "precious", -1, NULL));
    assert_cannot_listen(&address, "exists");
    ck_assert_int_eq(unlink(address.host), 0);

    Endpoints endpoints;
    ck_assert(endpoints_of_literal(&address, &endpoints));
    int fd = endpoint_socket(endpoints.items);
    ck_assert_int_eq(bind(fd, &endpoints.items->any, endpoints.items->size), 0);
    close(fd);
    rig_connect("unix", NULL);
}
END_TEST

START_TEST(a_dialer_returns_when_the_listener_does)
{
    const char *hosts[] = {"127.0.0.1", "unix", "localhost"};
    Address address = rig_address(hosts[_i]);
    rig.client.config.key = rig.server.config.key = rig.key;
    rig_dial(&address);
    for (unsigned round = 1; round <= 2; round++) {
        unsigned closes = rig.client.closes;
        RUN_UNTIL(rig.client.closes >= closes + 2);
        assert_ends(&rig.client, LINK_BROKEN, "cannot connect");
        rig_listen(&address);
        RUN_UNTIL(rig.client.opens == round);
        send_number(&rig.client, round);
        RUN_UNTIL(rig.server.messages->len == round);
        g_clear_pointer(&rig.server.acceptor, acceptor_free);
        end_drop(&rig.server);
    }
}
END_TEST

START_TEST(a_dialer_that_hangs_up_dials_again_with_no_event)
{
    rig_connect("127.0.0.1", rig.key);
    Nanos hung_up_at = rig_now();
    dialer_hang_up(rig.client.dialer);
    RUN_UNTIL(rig.client.opens == 2);
    ck_assert_int_ge(rig_now() - hung_up_at, 500 * MILLISECOND);
    ck_assert(rig.client.closes == 0 && rig.server.closes == 1);
}
END_TEST

START_TEST(a_dialer_can_be_freed_at_any_step_of_a_try)
{
    Address address = rig_address("localhost");
    rig.client.config.key = rig.server.config.key = rig.key;
    rig_listen(&address);
    for (unsigned steps = 0; rig.client.opens == 0; steps++) {
        rig_dial(&address);
        unsigned taken = 0;
        RUN_UNTIL(taken++ == steps);
        end_drop(&rig.client);
    }
    ck_assert_uint_eq(rig.client.closes, 0);
}
END_TEST

static Event fatal_event;
static bool frees_both;
static unsigned events_after_freeing;
static bool has_freed;

static void free_from_event(End *end, Event event)
{
    events_after_freeing += has_freed;
    if (event != fatal_event)
        return;
    if (end->link)
        send_number(end, 1);
    end_drop(end);
    if (frees_both)
        end_drop(end == &rig.client ? &rig.server : &rig.client);
    has_freed = true;
}

static void talk_and_go(End *end, Event event)
{
    if (event != EVENT_OPENED)
        return;
    for (BlockNumber number = 1; number <= 3; number++)
        send_block(end, number, 100);
    if (fatal_event == EVENT_CLOSED)
        end_drop(end);
}

START_TEST(an_event_may_free_its_own_link_and_others)
{
    End *freeing = _i % 2 ? &rig.client : &rig.server;
    End *other = _i % 2 ? &rig.server : &rig.client;
    frees_both = _i / 2 % 2;
    fatal_event = _i / 4;
    has_freed = false;
    freeing->hook = free_from_event;
    other->hook = talk_and_go;
    Address address = rig_address("127.0.0.1");
    rig.client.config.key = rig.server.config.key = rig.key;
    rig_listen(&address);
    rig_dial(&address);
    RUN_UNTIL(has_freed);
    g_clear_pointer(&rig.server.acceptor, acceptor_free);
    RUN_UNTIL((!other->link && !other->dialer) || other->closes > 0);
    ck_assert_uint_eq(events_after_freeing, 0);
}
END_TEST

START_TEST(a_dialer_may_be_freed_when_it_cannot_connect)
{
    fatal_event = EVENT_CLOSED;
    rig.client.hook = free_from_event;
    Address address = rig_address(_i ? "localhost" : "unix");
    rig_dial(&address);
    assert_ends(&rig.client, LINK_BROKEN, "is mwfs-brick running there?");
    ck_assert_ptr_null(rig.client.dialer);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, rig_set_up, rig_tear_down);
    tcase_add_loop_test(tests, messages_cross_both_ways, 0, G_N_ELEMENTS(ways));
    tcase_add_loop_test(tests, each_end_names_the_other, 1, TRANSPORTS);
    tcase_add_loop_test(tests, far_more_than_the_kernel_holds_arrives_whole_and_in_order, 0,
                        TRANSPORTS);
    tcase_add_loop_test(tests, a_burst_is_delivered_by_the_event_that_reads_it, 0, TRANSPORTS);
    tcase_add_loop_test(tests, one_event_reads_a_bounded_amount, 0, TRANSPORTS);
    tcase_add_loop_test(tests, a_full_queue_drops_bulk_and_takes_small_messages, 0, TRANSPORTS);
    tcase_add_test(tests, small_messages_have_a_bound_too);
    tcase_add_test(tests, an_answer_too_large_for_a_frame_becomes_an_error);
    tcase_add_loop_test(tests, health_follows_large_frames_and_their_receipts, 0, TRANSPORTS);
    tcase_add_test(tests, pings_keep_an_idle_link_open);
    tcase_add_loop_test(tests, a_last_word_arrives_before_the_hang_up, 0, TRANSPORTS);
    tcase_add_loop_test(tests, closing_between_messages_is_a_hang_up, 0, TRANSPORTS);
    tcase_add_test(tests, tls_renews_its_keys_and_is_still_understood);
    tcase_add_test(tests, both_ends_report_a_wrong_key);
    tcase_add_loop_test(tests, a_key_at_one_end_only_is_refused_by_both, 0, 2);
    tcase_add_test(tests, a_unix_socket_needs_no_key_and_is_private);
    tcase_add_loop_test(tests, an_address_in_use_is_left_to_its_listener, 1, TRANSPORTS);
    tcase_add_test(tests, a_stale_socket_is_replaced_and_another_file_is_not);
    tcase_add_loop_test(tests, a_dialer_returns_when_the_listener_does, 0, 3);
    tcase_add_test(tests, a_dialer_that_hangs_up_dials_again_with_no_event);
    tcase_add_test(tests, a_dialer_can_be_freed_at_any_step_of_a_try);
    tcase_add_loop_test(tests, an_event_may_free_its_own_link_and_others, 0, 12);
    tcase_add_loop_test(tests, a_dialer_may_be_freed_when_it_cannot_connect, 0, 2);
}
