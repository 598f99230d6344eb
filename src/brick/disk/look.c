#include "brick/disk/look.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// chown leaves this one alone.
#define ANY_USER ((uint32_t)-1)

bool look_is_privileged(void)
{
    const uint32_t needed =
        CAP_TO_MASK(CAP_CHOWN) | CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & needed) == needed;
}

Look look_of(const Attributes *attributes, bool privileged)
{
    Look look = {
        .knows_access = true,
        .knows_times = true,
        .mode = attributes->mode & (ACCESSPERMS | S_ISVTX),
        .uid = attributes->uid,
        .gid = attributes->gid,
        .atime = attributes->atime,
        .mtime = attributes->mtime,
    };
    if (!privileged) {
        look.mode |= S_ISDIR(attributes->mode) ? S_IRWXU : S_IRUSR | S_IWUSR;
        look.uid = ANY_USER;
    }
    return look;
}

Look look_found(const struct stat *status, Look wanted)
{
    wanted.mode = status->st_mode & ALLPERMS;
    wanted.uid = status->st_uid;
    wanted.gid = status->st_gid;
    wanted.mtime = (Timestamp){status->st_mtim.tv_sec, (uint32_t)status->st_mtim.tv_nsec};
    return wanted;
}

static bool same_owner(Look wanted, Look shown)
{
    return shown.knows_access && (wanted.uid == shown.uid || wanted.uid == ANY_USER) &&
           wanted.gid == shown.gid;
}

static bool same_mode(Look wanted, Look shown)
{
    return shown.knows_access && wanted.mode == shown.mode;
}

static bool same_time(Timestamp a, Timestamp b)
{
    return a.seconds == b.seconds && a.nanoseconds == b.nanoseconds;
}

static bool same_times(Look wanted, Look shown)
{
    return shown.knows_times && same_time(wanted.atime, shown.atime) &&
           same_time(wanted.mtime, shown.mtime);
}

bool look_is_same(Look wanted, Look shown)
{
    return same_owner(wanted, shown) && same_mode(wanted, shown) && same_times(wanted, shown);
}

static bool set_owner(Descriptor file, const char *name, Look look)
{
    int result = name ? fchownat(file, name, look.uid, look.gid, AT_SYMLINK_NOFOLLOW)
                      : fchown(file, look.uid, look.gid);
    return result == 0 || errno == EPERM || errno == EINVAL;
}

static bool set_mode(Descriptor file, const char *name, Look look)
{
    return (name ? fchmodat(file, name, look.mode, AT_SYMLINK_NOFOLLOW)
                 : fchmod(file, look.mode)) == 0;
}

static bool set_times(Descriptor file, const char *name, Look look)
{
    const struct timespec times[] = {{look.atime.seconds, look.atime.nanoseconds},
                                     {look.mtime.seconds, look.mtime.nanoseconds}};
    return (name ? utimensat(file, name, times, AT_SYMLINK_NOFOLLOW) : futimens(file, times)) == 0;
}

bool look_change(Descriptor file, const char *name, bool is_symlink, Look wanted, Look *shown)
{
    bool changed = same_times(wanted, *shown) || set_times(file, name, wanted);
    if (wanted.knows_access) {
        changed =
            changed && (is_symlink || same_mode(wanted, *shown) || set_mode(file, name, wanted));
        changed = changed && (same_owner(wanted, *shown) || set_owner(file, name, wanted));
    }
    *shown = changed ? wanted : (Look){0};
    return changed;
}
