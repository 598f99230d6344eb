#include "brick/disk/journal.h"
#include "unit/disk/scratch.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define IDENTITY BRICK "/.mwfs/identity"

static Finding finding_at(const char *path)
{
    return directory_probe(path, NULL).finding;
}

static mode_t mode_of(const char *path)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return status.st_mode & ALLPERMS;
}

// One line of cause and cure, and no format either.
static void expect_unusable(const char *path, const char *cause)
{
    g_autoptr(GError) why = NULL;
    ck_assert_int_eq(directory_probe(path, &why).finding, FOUND_UNUSABLE);
    ck_assert_msg(strstr(why->message, cause) && strstr(why->message, "; ") &&
                      !strchr(why->message, '\n'),
                  "%s", why->message);
    Identity identity = sample_identity();
    ck_assert(!directory_format(path, &identity, NULL));
}

static void use_journal(void)
{
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(JournalBlock));
    Journal *journal;
    MUST((journal = journal_open(BRICK, &(DiskImage){.blocks = blocks}, &error)));
    MUST(journal_sync(journal, &(Ledger){.starts = 1}, &error));
    journal_close(journal);
}

START_TEST(empty_directory_becomes_a_brick_once)
{
    scratch_enter();
    ck_assert_int_eq(mkdir(BRICK "/lost+found", 0700), 0);
    ck_assert_int_eq(finding_at(BRICK), FOUND_EMPTY);
    ck_assert_uint_eq(count_names(BRICK), 1);
    Identity identity = sample_identity();
    MUST(directory_format(BRICK, &identity, &error));
    ck_assert_uint_eq(mode_of(BRICK), 0700);
    ck_assert_int_gt(fake_disk_synced_size(IDENTITY), 0);

    g_autoptr(GError) again = NULL;
    ck_assert(!directory_format(BRICK, &(Identity){0}, &again));
    ck_assert_int_eq(again->code, EEXIST);
    Probe probe = directory_probe(BRICK, NULL);
    ck_assert_int_eq(probe.finding, FOUND_BRICK);
    ck_assert(probe.identity.number == 2 && members_count(&probe.identity.members) == 2);
    ck_assert_str_eq(probe.identity.volume.text, identity.volume.text);
    ck_assert_mem_eq(probe.identity.members.ids, identity.members.ids, sizeof identity.members.ids);
}
END_TEST

START_TEST(identity_is_replaced_whole_or_not_at_all)
{
    scratch_enter_brick();
    Identity old = sample_identity();
    Identity identity = {.volume = old.members.ids[0],
                         .former_volume = old.volume,
                         .id = old.id,
                         .number = _i ? RECRUIT : 5,
                         .members = {.after = {7, 9}, .ids[MAX_BRICKS - 1] = old.members.ids[0]}};
    fake_disk.fails_syncs = true;
    ck_assert(!directory_rewrite_identity(BRICK, &identity, NULL));
    ck_assert_uint_eq(directory_probe(BRICK, NULL).identity.number, old.number);
    fake_disk.fails_syncs = false;
    MUST(directory_rewrite_identity(BRICK, &identity, &error));
    Identity found = directory_probe(BRICK, NULL).identity;
    ck_assert(found.number == identity.number && uuid_equal(&found.id, &old.id));
    ck_assert(uuid_equal(&found.former_volume, &old.volume));
    ck_assert_mem_eq(&found.members, &identity.members, sizeof found.members);
}
END_TEST

START_TEST(two_names_of_one_directory_are_told)
{
    scratch_enter();
    ck_assert_int_eq(symlink(BRICK, "alias"), 0);
    Probe one = directory_probe(BRICK, NULL);
    Probe other = directory_probe("alias", NULL);
    ck_assert(one.inode != 0 && one.inode == other.inode && one.device == other.device);
    ck_assert_uint_eq(directory_probe("missing", NULL).inode, 0);
    Identity identity = sample_identity();
    MUST(directory_format("alias", &identity, &error));
}
END_TEST

START_TEST(wrong_paths_are_refused)
{
    scratch_enter();
    expect_unusable("missing", "does not exist");
    put_file("file", "");
    expect_unusable("file", "not a directory");
    put_file(BRICK "/two\nlines", "");
    expect_unusable(BRICK, "other files");
    ck_assert(count_names(BRICK) == 1 && mode_of(BRICK) != 0700);

    g_autofree char *name = g_strnfill(250, 'n');
    g_autofree char *deep = g_build_filename(name, name, NULL);
    ck_assert_int_eq(g_mkdir_with_parents(deep, 0700), 0);
    expect_unusable(deep, "longer");
    ck_assert(mkdir("linked", 0700) == 0 && symlink("..", "linked/.mwfs") == 0);
    expect_unusable("linked", "other files");
}
END_TEST

START_TEST(unwritable_directory_is_refused)
{
    drop_privileges();
    scratch_enter();
    chmod(BRICK, 0555);
    expect_unusable(BRICK, "not writable");
    chmod(BRICK, 0);
    expect_unusable(BRICK, "not accessible");
}
END_TEST

START_TEST(damaged_identity_is_refused)
{
    static const char *const edits[][3] = {
        {"\"format\": 1", "\"format\": 2", "newer"},
        {"\"format\": 1", "\"format\": \"1\"", "damaged"},
        {"\"number\": 2", "\"number\": 1", "damaged"},
        {"\"number\": 2", "\"number\": 17", "damaged"},
        {"\"number\": 2", "\"number\": 0", "damaged"},
        {"6f1d1f6e", "6f1d1f6", "damaged"},
        {"0b7c9a52", "0b7c9a5z", "damaged"},
        {"0b7c9a52", "0b7c9a53", "mwfsctl replace-brick"},
        {"6f1d1f6e", "6f1d1f6f", "mwfsctl recover"},
        {"members", "numbers", "damaged"},
        {"}", "", "damaged"},
    };
    scratch_enter_brick();
    g_autofree char *text = NULL;
    MUST(g_file_get_contents(IDENTITY, &text, NULL, &error));
    g_autoptr(GString) edited = g_string_new(text);
    ck_assert_uint_eq(g_string_replace(edited, edits[_i][0], edits[_i][1], 1), 1);
    put_file(IDENTITY, edited->str);
    expect_unusable(BRICK, edits[_i][2]);
}
END_TEST

START_TEST(only_a_lost_identity_keeps_a_brick_from_healing)
{
    static const char *const parts[] = {"identity", "index", "objects", "journal"};
    scratch_enter_brick();
    use_journal();
    g_autofree char *path = g_build_filename(BRICK "/.mwfs", parts[_i], NULL);
    remove_path(path);
    if (_i == 0)
        expect_unusable(BRICK, "has lost");
    else
        ck_assert_int_eq(finding_at(BRICK), FOUND_BRICK);
}
END_TEST

START_TEST(interrupted_format_counts_as_empty)
{
    scratch_enter_brick();
    remove_path(IDENTITY);
    if (_i > 0)
        remove_path(BRICK "/.mwfs/objects");
    if (_i > 1)
        remove_path(BRICK "/.mwfs/journal");
    ck_assert_int_eq(finding_at(BRICK), FOUND_EMPTY);
    Identity identity = sample_identity();
    MUST(directory_format(BRICK, &identity, &error));
    ck_assert_int_eq(finding_at(BRICK), FOUND_BRICK);
}
END_TEST

START_TEST(failed_format_changes_nothing)
{
    scratch_enter();
    mode_t mode = mode_of(BRICK);
    g_autoptr(GError) error = NULL;
    Identity identity = sample_identity();
    fake_disk.fails_syncs = true;
    ck_assert(!directory_format(BRICK, &identity, &error));
    ck_assert(error->code == EIO && count_names(BRICK) == 0 && mode_of(BRICK) == mode);
}
END_TEST

START_TEST(of_two_pledges_one_is_redeemed)
{
    scratch_enter();
    Identity first = sample_identity(), second = first;
    second.volume = uuid_random();
    MUST(directory_pledge(BRICK, &first, &error));
    MUST(directory_redeem_pledge(BRICK, &second.volume, &error));
    MUST(directory_pledge(BRICK, &second, &error));
    ck_assert_int_eq(finding_at(BRICK), FOUND_EMPTY);

    MUST(directory_redeem_pledge(BRICK, &first.volume, &error));
    ck_assert(!directory_redeem_pledge(BRICK, &second.volume, NULL));
    directory_withdraw_pledge(BRICK, &first.volume);
    Probe probe = directory_probe(BRICK, NULL);
    ck_assert(probe.finding == FOUND_BRICK && uuid_equal(&probe.identity.volume, &first.volume));
}
END_TEST

START_TEST(the_last_pledge_to_be_withdrawn_leaves_nothing)
{
    scratch_enter();
    Identity first = sample_identity(), second = first;
    second.volume = uuid_random();
    MUST(directory_pledge(BRICK, &first, &error));
    MUST(directory_pledge(BRICK, &second, &error));
    directory_withdraw_pledge(BRICK, &first.volume);
    ck_assert_uint_eq(count_names(BRICK "/.mwfs/pledges"), 1);
    directory_withdraw_pledge(BRICK, &second.volume);
    ck_assert_uint_eq(count_names(BRICK), 0);
}
END_TEST

START_TEST(one_of_racing_formats_wins)
{
    enum {
        RACERS = 8
    };
    scratch_enter();
    int gate[2];
    ck_assert_int_eq(pipe(gate), 0);
    for (unsigned i = 0; i < RACERS; i++) {
        if (fork() != 0)
            continue;
        close(gate[1]);
        Identity identity = sample_identity();
        GError *error = NULL;
        bool won = read(gate[0], &(char){0}, 1) == 0 && directory_format(BRICK, &identity, &error);
        _exit(error ? error->code : !won);
    }
    close(gate[1]);
    unsigned winners = 0;
    for (int status; wait(&status) > 0; winners += status == 0)
        ck_assert(status == 0 || WEXITSTATUS(status) == EEXIST);
    ck_assert_uint_eq(winners, 1);
    ck_assert_int_eq(finding_at(BRICK), FOUND_BRICK);
}
END_TEST

START_TEST(lock_names_its_holder)
{
    static const char *const notes[] = {"the first and longer note", "second"};
    scratch_enter_brick();
    for (size_t i = 0; i < G_N_ELEMENTS(notes); i++) {
        g_autofree char *holder = NULL;
        g_autoptr(GError) error = NULL;
        int lock = directory_lock(BRICK, notes[i], &holder, NULL);
        ck_assert_int_ge(lock, 0);
        ck_assert_int_eq(directory_lock(BRICK, "refused", &holder, &error), -1);
        ck_assert_int_eq(error->code, EBUSY);
        ck_assert_str_eq(holder, notes[i]);
        close(lock);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, empty_directory_becomes_a_brick_once);
    tcase_add_loop_test(tests, identity_is_replaced_whole_or_not_at_all, 0, 2);
    tcase_add_test(tests, two_names_of_one_directory_are_told);
    tcase_add_test(tests, wrong_paths_are_refused);
    tcase_add_test(tests, unwritable_directory_is_refused);
    tcase_add_loop_test(tests, damaged_identity_is_refused, 0, 11);
    tcase_add_loop_test(tests, only_a_lost_identity_keeps_a_brick_from_healing, 0, 4);
    tcase_add_loop_test(tests, interrupted_format_counts_as_empty, 0, 3);
    tcase_add_test(tests, failed_format_changes_nothing);
    tcase_add_test(tests, of_two_pledges_one_is_redeemed);
    tcase_add_test(tests, the_last_pledge_to_be_withdrawn_leaves_nothing);
    tcase_add_test(tests, one_of_racing_formats_wins);
    tcase_add_test(tests, lock_names_its_holder);
}
