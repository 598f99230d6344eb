// Notices to a kernel that is played by the two functions below.
#include "check_main.h"
#include "fuse/state.h"

static GAsyncQueue *arrivals, *permits;
static unsigned object_notices, name_notices;

int fuse_lowlevel_notify_inval_inode(struct fuse_session *se, fuse_ino_t ino G_GNUC_UNUSED,
                                     off_t off G_GNUC_UNUSED, off_t len G_GNUC_UNUSED)
{
    if (object_notices++ == 0) {
        g_async_queue_push(arrivals, se);
        g_async_queue_pop(permits);
    }
    return 0;
}

int fuse_lowlevel_notify_inval_entry(struct fuse_session *se G_GNUC_UNUSED,
                                     fuse_ino_t parent G_GNUC_UNUSED,
                                     const char *name G_GNUC_UNUSED, size_t namelen G_GNUC_UNUSED)
{
    name_notices++;
    return 0;
}

START_TEST(notices_do_not_pile_up_behind_one_that_blocks)
{
    arrivals = g_async_queue_new();
    permits = g_async_queue_new();
    Reactor reactor = {.loop = ev_loop_new(0)};
    Session session = {.reactor = &reactor, .fuse = (struct fuse_session *)&reactor};
    notifier_start(&session);

    notify_object(&session, 7);
    g_async_queue_pop(arrivals);
    for (unsigned i = 0; i < 1000; i++)
        notify_object(&session, 7);
    notify_unknown_outcome(&session, &(Call){CALL_UNLINK, .id = 7, .name = "a"});
    notify_unknown_outcome(&session, &(Call){CALL_UNLINK, .id = 7, .name = "b"});
    g_async_queue_push(permits, &session);
    while (!worker_is_idle(session.notifier))
        ev_run(reactor.loop, EVRUN_ONCE);

    ck_assert_uint_eq(name_notices, 2);
    ck_assert_uint_eq(object_notices, 2 + name_notices);
    notifier_stop(&session);
    ev_loop_destroy(reactor.loop);
    g_async_queue_unref(arrivals);
    g_async_queue_unref(permits);
}
END_TEST

START_TEST(an_append_that_is_being_submitted_loses_its_offset_too)
{
    Request append = {.call = {CALL_WRITE, .flags = WRITE_APPENDS}};
    distrust_sizes(&(Session){.submitting = &append});
    ck_assert(append.call.at_end);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, notices_do_not_pile_up_behind_one_that_blocks);
    tcase_add_test(tests, an_append_that_is_being_submitted_loses_its_offset_too);
}
