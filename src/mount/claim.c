#include "mount/claim.h"

#include "base/clock.h"
#include "brick/disk/directory.h"
#include "ctl/mount_table.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define RETRY_INTERVAL (10 * MILLISECOND)
// A daemon that has just been killed still looks mounted for a moment.
#define DYING_TIME (500 * MILLISECOND)

typedef struct Holder {
    long pid; // 0 if its note is not there yet
    const char *mount_point;
} Holder;

static Holder parse_note(const char *note)
{
    char *rest = NULL;
    long pid = note ? strtol(note, &rest, 10) : 0;
    return pid > 0 && *rest == ' ' ? (Holder){pid, rest + 1} : (Holder){0, "an unknown place"};
}

static bool is_mounted(Holder holder)
{
    g_autoptr(MountEntry) entry =
        holder.pid ? mount_table_find((pid_t)holder.pid, holder.mount_point) : NULL;
    return entry != NULL;
}

int claim_brick(const char *path, const char *mount_point, Nanos timeout, GError **error)
{
    g_autofree char *note = g_strdup_printf("%ld %s", (long)getpid(), mount_point);
    Clock clock = {0};
    clock_refresh(&clock);
    for (Nanos began = clock.steady;; clock_refresh(&clock)) {
        g_autofree char *found = NULL;
        g_autoptr(GError) cause = NULL;
        int lock = directory_lock(path, note, &found, &cause);
        if (lock >= 0)
            return lock;
        if (cause->code != EBUSY) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return -1;
        }

        Holder holder = parse_note(found);
        Nanos waited = clock.steady - began;
        if (holder.pid && *holder.mount_point != '/') {
            fail(error, EBUSY,
                 "brick %s is in use by process %ld, %s; name it by that one's address", path,
                 holder.pid, holder.mount_point);
            return -1;
        }
        if (waited >= DYING_TIME && is_mounted(holder)) {
            fail(error, EBUSY,
                 "the volume is in use: process %ld has it mounted at %s; unmount that first, or "
                 "serve the bricks with mwfs-brick to mount it twice",
                 holder.pid, holder.mount_point);
            return -1;
        }
        if (timeout > 0 && waited >= MAX(timeout, DYING_TIME)) {
            fail(error, EBUSY,
                 "the volume is in use: process %ld, for the mount at %s, still holds brick %s; "
                 "try again when it has ended",
                 holder.pid, holder.mount_point, path);
            return -1;
        }
        g_usleep(RETRY_INTERVAL / MICROSECOND);
    }
}
