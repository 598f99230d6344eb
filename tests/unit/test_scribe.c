#include "host/scribe.h"
#include "unit/disk/scratch.h"

#define BOOKS 100

START_TEST(of_the_books_that_come_during_a_write_only_the_last_is_written)
{
    scratch_enter_brick();
    struct ev_loop *loop = ev_loop_new(0);
    g_autofree AddressBook *book = g_new0(AddressBook, 1);
    BrickDisk disk = {.path = (char *)BRICK};
    Scribe *scribe = scribe_new(loop, &disk, book, NULL, NULL);
    const unsigned syncs_a_book = 2;
    fake_disk.sync_to_fail = 2 * syncs_a_book + 1;
    book->entries[0].id = sample_identity().id;
    for (unsigned i = 1; i <= BOOKS; i++) {
        g_snprintf(book->entries[0].source, sizeof book->entries[0].source, "/%u", i);
        scribe_write_addresses(scribe, book);
    }
    if (_i)
        ev_run(loop, EVRUN_ONCE);
    scribe_free(scribe);
    ev_loop_destroy(loop);

    g_autofree Presence *presence = g_new0(Presence, 1);
    brick_disk_examine(BRICK, presence);
    ck_assert_str_eq(presence->book.entries[0].source, "/" G_STRINGIFY(BOOKS));
    ck_assert_uint_eq(fake_disk.sync_to_fail, 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, of_the_books_that_come_during_a_write_only_the_last_is_written, 0,
                        2);
}
