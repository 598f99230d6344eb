// How long the kernel may believe attributes and names, and how names are taken back early.
//
// A notice about one name needs its directory's lock. Two mounts that each make a name there both
// hold that lock while they wait for the lease, so neither could give the lease up. A new epoch
// needs no lock, but ends every name of the mount. Where the kernel has no epochs, a shared mount
// lets it keep no names.
#include "fuse/state.h"

#include <linux/fuse.h>
#include <unistd.h>

#define NOTIFY_INC_EPOCH 8 // Linux 6.16

#define LONGEST (SECOND * 24 * 60 * 60)
// The kernel counts from when the caller next runs, and rounds up to its tick.
#define LATENESS (50 * MILLISECOND)
// A second mount has to wait this out.
#define LONGEST_WITHOUT_EPOCHS SECOND
// After a drop a directory's names are not cached for this long, so that one which is passed back
// and forth does not keep ending the names of all the others.
#define COOLING_TIME SECOND

static bool begin_epoch(Session *session)
{
    struct fuse_out_header notice = {.len = sizeof notice, .error = NOTIFY_INC_EPOCH};
    session->epoch++;
    return write(fuse_session_fd(session->fuse), &notice, sizeof notice) == sizeof notice;
}

void timeouts_start(Session *session)
{
    session->has_epochs = !g_getenv("MWFS_NO_EPOCHS") && begin_epoch(session);
}

static Nanos lease_left(const Session *session)
{
    Nanos ends = fs_lease_ends(session->fs), soon = session->reactor->clock.steady + LATENESS;
    return ends > soon ? MIN(ends - soon, LONGEST) : 0;
}

double attributes_timeout(const Request *request)
{
    // The kernel may apply these two replies over a drop that was sent after them.
    bool may_overtake = request->call.type == CALL_SETATTR || request->call.type == CALL_LINK;
    if (request->call.is_outdated || (may_overtake && fs_is_shared(request->session->fs)))
        return 0;
    return (double)lease_left(request->session) / SECOND;
}

static void note_names(Session *session, KernelInode *directory, Nanos until)
{
    directory->epoch = session->epoch;
    directory->names_until = MAX(directory->names_until, until);
    session->names_until = MAX(session->names_until, until);
}

double names_timeout(const Request *request)
{
    Session *session = request->session;
    KernelInode *directory = inodes_find(session, request->call.id);
    // This also covers a call that made its change before a drop, and is answered after it.
    if (!directory || request->call.is_outdated ||
        (directory->dropped_at && request->read_at < directory->dropped_at + COOLING_TIME))
        return 0;
    Nanos left = lease_left(session);
    if (!session->has_epochs)
        left = fs_is_shared(session->fs) ? 0 : MIN(left, LONGEST_WITHOUT_EPOCHS);
    if (left > 0)
        note_names(session, directory, session->reactor->clock.steady + left + LATENESS);
    return (double)left / SECOND;
}

void names_may_move_to(Session *session, ObjectId id)
{
    KernelInode *directory = inodes_find(session, id);
    if (directory)
        note_names(session, directory, session->names_until);
}

Nanos names_take_back(Session *session, const KernelInode *directory)
{
    if (!session->has_epochs)
        return directory ? directory->names_until : session->names_until;
    if (directory && directory->epoch == session->epoch &&
        directory->names_until > session->reactor->clock.steady)
        begin_epoch(session);
    return 0;
}
