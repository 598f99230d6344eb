#include "scratch.h"

#include "brick/disk/directory.h"
#include "target.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const watched[] = {".", OUTSIDE_DIRECTORY, OUTSIDE_FILE};
static struct stat at_first[G_N_ELEMENTS(watched)];
static char *scratch;

static void remove_scratch(void)
{
    remove_tree(AT_FDCWD, scratch);
}

void scratch_enter(void)
{
    MUST((scratch = g_dir_make_tmp("mwfs-fuzz-XXXXXX", &error)));
    MUST(chdir(scratch) == 0 && atexit(remove_scratch) == 0);
    MUST(mkdir(BRICK, S_IRWXU) == 0 && mkdir(OUTSIDE_DIRECTORY, S_IRWXU) == 0);
    put_file(AT_FDCWD, OUTSIDE_FILE, (Bytes){(const uint8_t *)"kept", 4});
    // Old times show a change within this very tick of the clock.
    const struct timespec long_ago[] = {{.tv_sec = 1}, {.tv_sec = 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        MUST(utimensat(AT_FDCWD, watched[i], long_ago, 0) == 0 &&
             lstat(watched[i], &at_first[i]) == 0);
}

void scratch_format(Identity identity)
{
    g_auto(Descriptor) root = open_brick(BRICK);
    empty_directory(root);
    MUST(directory_format(BRICK, &identity, &error));
}

void scratch_check(void)
{
    struct stat now;
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++) {
        if (lstat(watched[i], &now) != 0 || memcmp(&now, &at_first[i], sizeof now) != 0)
            g_error("\"%s\" is outside the brick, and has changed", watched[i]);
    }
    g_assert(lstat(BRICK, &now) == 0 && now.st_mode == (S_IFDIR | S_IRWXU));
    g_assert(now.st_uid == at_first[0].st_uid);
    MUST(directory_probe(BRICK, &error).finding == FOUND_BRICK);
}

void put_file(Descriptor parent, const char *name, Bytes contents)
{
    g_auto(Descriptor) file = open_file(parent, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    MUST(file >= 0 && write_at(file, contents, 0));
}

GBytes *get_file(Descriptor parent, const char *name)
{
    g_auto(Descriptor) file = open_file(parent, name, O_RDONLY, 0);
    struct stat status = {0};
    MUST(fstat(file, &status) == 0);
    uint8_t *bytes = g_malloc((size_t)status.st_size);
    MUST(read_at(file, bytes, (size_t)status.st_size, 0) == status.st_size);
    return g_bytes_new_take(bytes, (size_t)status.st_size);
}

void empty_directory(Descriptor directory)
{
    g_autoptr(Listing) listing = listing_open(directory);
    g_assert(listing);
    for (const char *name; (name = listing_next(listing));)
        MUST(remove_tree(directory, name));
}
