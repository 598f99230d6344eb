#include "ctl/address.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

char **control_directories(uid_t owner)
{
    char **directories = g_new0(char *, 3);
    directories[0] =
        owner == 0 ? g_strdup("/run/mwfs") : g_strdup_printf("/run/user/%u/mwfs", owner);
    directories[1] = g_strdup_printf("/tmp/mwfs-%u", owner);
    return directories;
}

struct sockaddr_un control_address(const char *directory, dev_t device)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = g_snprintf(address.sun_path, sizeof address.sun_path, "%s/%u-%u.sock", directory,
                            major(device), minor(device));
    g_assert((size_t)length < sizeof address.sun_path);
    return address;
}

int control_directory_open(const char *directory, GError **error)
{
    if (mkdir(directory, 0700) != 0 && errno != EEXIST) {
        fail_errno(error, "cannot make %s for the control socket", directory);
        return -1;
    }
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IWGRP | S_IWOTH)))
        return fd;
    if (fd >= 0)
        close(fd);
    fail(error, EPERM,
         "%s is for the control socket, but is not a directory that user %u owns and alone may "
         "write to; remove it",
         directory, geteuid());
    return -1;
}
