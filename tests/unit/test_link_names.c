// Dialing a name, with a mock resolver.
#include "link/rig.h"
#include "net/lookup.h"

#include <netdb.h>
#include <semaphore.h>
#include <stdatomic.h>

// In this program no name reaches the real resolver. Each stands for the addresses in
// `resolver_answer`, or for nothing while that is NULL.
static const char *_Atomic resolver_answer;
static atomic_bool resolver_hangs;
static atomic_uint resolver_calls;
static sem_t resolver_release;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names for --wrap
int __real_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **found);
int __wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **found);

int __wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **found)
{
    if (g_str_has_suffix(host, ".test") && !(hints->ai_flags & AI_NUMERICHOST)) {
        resolver_calls++;
        if (resolver_hangs)
            sem_wait(&resolver_release);
        host = resolver_answer;
    }
    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    if (!host)
        return EAI_NONAME;
    g_auto(GStrv) numbers = g_strsplit(host, " ", -1);
    int status = 0;
    for (char **number = numbers; *number && status == 0; number++) {
        status = __real_getaddrinfo(*number, port, &numeric, found);
        if (status == 0)
            found = &(*found)->ai_next;
    }
    return status;
}
// NOLINTEND(bugprone-reserved-identifier)

static void dial_name(const Address *server)
{
    Address named = *server;
    g_strlcpy(named.host, "brick.test", sizeof named.host);
    rig_listen(server);
    rig_dial(&named);
}

START_TEST(a_name_may_resolve_late_and_then_change)
{
    Address address = rig_address("127.0.0.1");
    resolver_answer = NULL;
    dial_name(&address);
    assert_ends(&rig.client, LINK_BROKEN, "cannot resolve the name brick.test");
    resolver_answer = "127.0.0.1";
    RUN_UNTIL(rig.client.opens == 1);

    g_clear_pointer(&rig.server.acceptor, acceptor_free);
    end_drop(&rig.server);
    resolver_answer = "127.0.0.2";
    g_strlcpy(address.host, resolver_answer, sizeof address.host);
    rig_listen(&address);
    RUN_UNTIL(rig.client.opens == 2);
    ck_assert(g_str_has_prefix(link_peer_name(rig.client.link), "127.0.0.2:"));
}
END_TEST

START_TEST(a_dialer_tries_each_address_of_a_name)
{
    Address address = rig_address("127.0.0.1");
    resolver_answer = "127.0.0.2 127.0.0.3 127.0.0.1";
    dial_name(&address);
    RUN_UNTIL(rig.client.opens + rig.client.closes > 0);
    ck_assert_uint_eq(rig.client.closes, 0);
}
END_TEST

START_TEST(an_acceptor_listens_once_at_each_address_of_a_name)
{
    Address address = rig_address("brick.test");
    resolver_answer = "127.0.0.1 127.0.0.1 127.0.0.2";
    rig_listen(&address);
    for (unsigned host = 1; host <= 2; host++) {
        g_snprintf(address.host, sizeof address.host, "127.0.0.%u", host);
        rig_dial(&address);
        RUN_UNTIL(rig.client.opens == host);
        end_drop(&rig.client);
    }
}
END_TEST

static unsigned thread_count(void)
{
    g_autoptr(GDir) tasks = g_dir_open("/proc/self/task", 0, NULL);
    unsigned count = 0;
    while (g_dir_read_name(tasks))
        count++;
    return count;
}

START_TEST(a_resolver_that_hangs_is_reported_and_never_waited_for)
{
    Address address = rig_address("127.0.0.1");
    sem_init(&resolver_release, 0, 0);
    resolver_answer = "127.0.0.1";
    resolver_hangs = true;
    resolver_calls = 0;
    dial_name(&address);
    assert_ends(&rig.client, LINK_BROKEN, "the resolver does not answer");
    Nanos next_try_by = rig_now() + 100 * MILLISECOND;
    RUN_UNTIL(rig_now() > next_try_by);
    end_drop(&rig.client);
    unsigned threads = thread_count();
    sem_post(&resolver_release);
    RUN_UNTIL(thread_count() < threads);
    ck_assert(resolver_calls == 1 && rig.client.closes == 1 && !rig.server.link);
}
END_TEST

static bool has_failed;

static void note_failure(void *context G_GNUC_UNUSED, const Endpoints *endpoints G_GNUC_UNUSED,
                         const GError *error)
{
    has_failed = error;
}

START_TEST(abandoned_lookups_do_not_pile_up)
{
    Address address = rig_address("brick.test");
    struct ev_loop *loop = rig.reactor->loop;
    sem_init(&resolver_release, 0, 0);
    resolver_hangs = true;
    unsigned threads = thread_count();
    for (unsigned i = 0; i < MAX_LOOKUPS; i++)
        lookup_free(lookup_new(loop, &address, note_failure, NULL));
    Lookup *refused = lookup_new(loop, &address, note_failure, NULL);
    RUN_UNTIL(has_failed);
    lookup_free(refused);
    for (unsigned i = 0; i < MAX_LOOKUPS; i++)
        sem_post(&resolver_release);
    RUN_UNTIL(thread_count() <= threads + 1); // ThreadSanitizer starts one of its own
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, rig_set_up, rig_tear_down);
    tcase_add_test(tests, a_name_may_resolve_late_and_then_change);
    tcase_add_test(tests, a_dialer_tries_each_address_of_a_name);
    tcase_add_test(tests, an_acceptor_listens_once_at_each_address_of_a_name);
    tcase_add_test(tests, a_resolver_that_hangs_is_reported_and_never_waited_for);
    tcase_add_test(tests, abandoned_lookups_do_not_pile_up);
}
