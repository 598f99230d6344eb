#include "unit/disk/scratch.h"

#include "base/log.h"
#include "brick/disk/files.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

FakeDisk fake_disk;
static GHashTable *synced_sizes; // by inode
static char *scratch;
static GString *captured;

static int refuse(int cause)
{
    errno = cause;
    return -1;
}

int fsync(int fd)
{
    struct stat status;
    if (fake_disk.fails_syncs || (fake_disk.sync_to_fail && --fake_disk.sync_to_fail == 0) ||
        fstat(fd, &status) != 0)
        return refuse(EIO);
    if (!synced_sizes)
        synced_sizes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    g_hash_table_insert(synced_sizes, g_memdup2(&status.st_ino, sizeof status.st_ino),
                        g_memdup2(&status.st_size, sizeof status.st_size));
    return 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

int syncfs(int fd G_GNUC_UNUSED)
{
    fake_disk.syncfs_calls++;
    return fake_disk.fails_syncfs ? refuse(EIO) : 0;
}

int fallocate(int fd, int mode, off_t offset, off_t len)
{
    return fake_disk.lacks_fallocate ? refuse(EOPNOTSUPP)
                                     : (int)syscall(SYS_fallocate, fd, mode, offset, len);
}

int renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags)
{
    if (fake_disk.lacks_exchange && flags != 0)
        return refuse(EINVAL);
    return (int)syscall(SYS_renameat2, oldfd, old, newfd, new, flags);
}

int fstatvfs(int fildes G_GNUC_UNUSED, struct statvfs *buf)
{
    int result = statvfs(scratch, buf);
    if (result == 0 && fake_disk.total_bytes > 0)
        buf->f_blocks = fake_disk.total_bytes / buf->f_frsize;
    return result;
}

off_t fake_disk_synced_size(const char *path)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    const off_t *size = g_hash_table_lookup(synced_sizes, &status.st_ino);
    return size ? *size : 0;
}

static void leave(void)
{
    remove_tree(AT_FDCWD, scratch);
}

void scratch_enter(void)
{
    MUST((scratch = g_dir_make_tmp("mwfs-test-XXXXXX", &error)));
    atexit(leave);
    ck_assert_int_eq(chdir(scratch), 0);
    ck_assert_int_eq(mkdir(BRICK, 0755), 0);
}

Identity sample_identity(void)
{
    return (Identity){
        .volume = {"6f1d1f6e-58a3-4c0b-9d56-0d6f3c1e7a10"},
        .number = 2,
        .id = {"c4e8d217-93ab-4605-b7f2-e1a05d8c9f32"},
        .members.ids = {{"0b7c9a52-1e34-4f7d-8a21-5c9e0f3b6d41"},
                        {"c4e8d217-93ab-4605-b7f2-e1a05d8c9f32"}},
    };
}

void scratch_enter_brick(void)
{
    scratch_enter();
    Identity identity = sample_identity();
    MUST(directory_format(BRICK, &identity, &error));
}

void drop_privileges(void)
{
    if (geteuid() != 0)
        return;
    ck_assert(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    // The leak checker has to look into the process.
    prctl(PR_SET_DUMPABLE, 1);
}

void put_file(const char *path, const char *text)
{
    MUST(g_file_set_contents(path, text, -1, &error));
}

bool exists(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

void remove_path(const char *path)
{
    g_autofree char *parent_path = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_auto(Descriptor) parent = open_brick(parent_path);
    ck_assert_msg(exists(path) && remove_tree(parent, name), "cannot remove %s", path);
}

void flip_byte(const char *path, off_t offset)
{
    g_auto(Descriptor) file = open(path, O_RDWR);
    uint8_t byte = 0;
    ck_assert_int_eq(pread(file, &byte, 1, offset), 1);
    byte ^= 0x10;
    ck_assert_int_eq(pwrite(file, &byte, 1, offset), 1);
}

void run_shell(const char *command)
{
    int status = 0;
    char *arguments[] = {"/bin/sh", "-c", (char *)command, NULL};
    MUST(g_spawn_sync(NULL, arguments, NULL, 0, NULL, NULL, NULL, NULL, &status, &error));
    EXPECT(status == 0, "%s failed", command);
}

unsigned count_names(const char *directory)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    EXPECT(listing, "cannot list %s", directory);
    unsigned count = 0;
    while (g_dir_read_name(listing))
        count++;
    return count;
}

static void capture_line(LogLevel level G_GNUC_UNUSED, const char *line)
{
    g_string_append_printf(captured, "%s\n", line);
}

const GString *capture_log(void)
{
    if (!captured)
        captured = g_string_new(NULL);
    log_set_sink(capture_line);
    return captured;
}

void expect_logged(const char *text)
{
    EXPECT(strstr(captured->str, text), "the log lacks \"%s\": %s", text, captured->str);
    g_string_truncate(captured, 0);
}
