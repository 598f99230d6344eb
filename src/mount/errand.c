#include "mount/errand.h"

#include "mount/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// Since Linux 6.8. An older kernel gives the id that it reuses.
#ifndef STATX_MNT_ID_UNIQUE
#define STATX_MNT_ID_UNIQUE 0x4000U
#endif

static void examine(const char *path, Errand *errand)
{
    struct statx status = {0};
    statx(AT_FDCWD, path, 0, STATX_MNT_ID_UNIQUE, &status);
    errand->mount_id = status.stx_mnt_id;
    errand->real_path = realpath(path, NULL);
    brick_disk_examine(path, &errand->presence);
}

static void format(const char *path, Errand *errand)
{
    g_autoptr(GError) cause = NULL;
    format_order_run(&errand->order, path, &cause);
    examine(path, errand);
    if (cause)
        presence_mark_unusable(&errand->presence, "%s", cause->message);
}

// It is examined only once it is ours, since the last holder may have changed it.
static void take(const ErrandPlace *place, Errand *errand)
{
    g_autoptr(GError) cause = NULL;
    int lock = claim_brick(place->path, place->mount_point, place->claim_timeout, &cause);
    examine(place->path, errand);
    const Probe *probe = &errand->presence.probe;
    if (probe->finding != FOUND_BRICK || !uuid_equal(&probe->identity.id, &errand->identity.id)) {
        if (lock >= 0)
            close(lock);
        return;
    }
    if (lock >= 0)
        errand->disk = brick_disk_open(place->path, lock, &cause);
    if (cause && cause->code == EBUSY) {
        errand->holder = g_strdup(cause->message);
        presence_mark_unusable(&errand->presence, "cannot be had: %s", cause->message);
    } else if (cause) {
        presence_mark_unusable(&errand->presence, "cannot be opened (%s); check its disk",
                               cause->message);
    }
}

void errand_run(const ErrandPlace *place, Errand *errand)
{
    switch (errand->type) {
    case ERRAND_EXAMINE:
        examine(place->path, errand);
        break;
    case ERRAND_FORMAT:
        format(place->path, errand);
        break;
    case ERRAND_OPEN:
        take(place, errand);
        break;
    case ERRAND_CLOSE:
        g_clear_pointer(&errand->hosted, hosted_brick_free);
        g_clear_pointer(&errand->disk, brick_disk_close);
        break;
    }
}

void errand_free(Errand *errand)
{
    free(errand->real_path);
    g_free(errand->holder);
    g_free(errand);
}
