// ENOSPC is decided here, before a call is answered: a record that a brick cannot store would stop
// that brick. Bricks report their free space; from that go a reserve for the journal and the index,
// and the cost of all that they have yet to apply.
#include "fs/state.h"

#define RESERVE_SHARE_OF_DISK 5
#define RESERVE_BYTES_BESIDE_BUFFER (512 * MIB)
#define RESERVE_INODES 128
#define SPACE_WAITS 2

static uint64_t less(uint64_t amount, uint64_t part)
{
    return amount > part ? amount - part : 0;
}

Space fs_space(const Fs *fs)
{
    Space space = replica_space(fs->replica);
    Cost unapplied = fs->wb ? wb_buffered(fs->wb) : (Cost){0};
    uint64_t reserve = MIN(space.total_bytes / RESERVE_SHARE_OF_DISK,
                           RESERVE_BYTES_BESIDE_BUFFER + fs->config.wb.commit_buffer_bytes);
    space.total_bytes -= reserve;
    space.free_bytes = less(space.free_bytes, reserve + unapplied.disk_bytes);
    if (fs->config.clock->steady < fs->sharing.free_bytes_until)
        space.free_bytes =
            MIN(space.free_bytes, less(fs->sharing.free_bytes, unapplied.disk_bytes));
    space.free_inodes = less(space.free_inodes, RESERVE_INODES + unapplied.inodes);
    return space;
}

// No mount knows what the others have on its way, so each takes only a part without asking them.
static int need_share_of_space(Fs *fs, Call *call, uint64_t bytes, Space space)
{
    unsigned mounts = 1 + (unsigned)__builtin_popcount(fs->sharing.present);
    bool is_modest = bytes + wb_buffered(fs->wb).disk_bytes <= space.free_bytes / 2 / mounts;
    return (is_modest ? need_shared : need_exclusive)(fs, call, LEASE_OF_SPACE);
}

int need_space(Fs *fs, Call *call, uint64_t bytes, uint64_t inodes)
{
    if (bytes == 0 && inodes == 0)
        return 0;
    Space space = fs_space(fs);
    if (space.total_bytes == 0)
        TRY(need_stream(fs, call));
    TRY(need_share_of_space(fs, call, bytes, space));
    if (bytes <= space.free_bytes && (space.total_inodes == 0 || inodes <= space.free_inodes))
        return 0;
    // What is on its way may free space, or take less than was set aside for it. A second wait
    // is for files that were removed before this call, and that the kernel let go during the first.
    if (call->progress.space_waits < SPACE_WAITS) {
        call->progress.space_waits++;
        call->progress.awaited = true;
        if (wb_wait(fs->wb, &call->progress.waiter, wb_last_block(fs->wb), STAGE_RELEASED))
            return WAIT;
    }
    // With no brick in service there is no space to speak of, and freeing some would not help.
    return space.total_bytes > 0 ? ENOSPC : EIO;
}

void cap_buffer_to_disks(Fs *fs)
{
    uint64_t total_bytes = replica_space(fs->replica).total_bytes;
    if (total_bytes > 0)
        wb_cap_buffer(fs->wb, total_bytes / JOURNAL_SHARE_OF_DISK);
}
