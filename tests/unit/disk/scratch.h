// Directories to test bricks in, on a disk that can be made to misbehave.
#pragma once

#include "brick/disk/directory.h"
#include "check_main.h"

#include <sys/types.h>

// Fails the test with the message of the call's last argument, which must be `&error`.
#define MUST(call)                                                                                 \
    do {                                                                                           \
        GError *error = NULL;                                                                      \
        if (!(call))                                                                               \
            ck_abort_msg("%s: %s", #call, error ? error->message : "failed");                      \
    } while (0)

// As ck_assert_msg, which is too slow for inner loops: it writes to a file even when it holds.
#define EXPECT(condition, ...)                                                                     \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg(__VA_ARGS__);                                                             \
    } while (0)

// The test programs replace these system calls. No sync reaches the real disk.
typedef struct FakeDisk {
    bool fails_syncs;      // fsync and fdatasync
    unsigned sync_to_fail; // counts down, and that one alone fails
    bool fails_syncfs;
    bool lacks_fallocate;
    bool lacks_exchange;
    uint64_t total_bytes; // 0 for the true size
    unsigned syncfs_calls;
} FakeDisk;

extern FakeDisk fake_disk;
// How long the file was when it was last synced.
off_t fake_disk_synced_size(const char *path);

// Makes an empty directory, which goes when the test has passed, and works in it. In it, `BRICK` is
// an empty directory.
#define BRICK "brick"
void scratch_enter(void);
// And formats it, with sample_identity.
void scratch_enter_brick(void);
Identity sample_identity(void);

// If this is root, becomes an ordinary user.
void drop_privileges(void);

void put_file(const char *path, const char *text);
bool exists(const char *path);
void remove_path(const char *path);
void flip_byte(const char *path, off_t offset);
void run_shell(const char *command);
unsigned count_names(const char *directory);

// Collects the log from now on.
const GString *capture_log(void);
// And empties it.
void expect_logged(const char *text);
