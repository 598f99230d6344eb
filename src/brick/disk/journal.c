// The journal is a run of segments, and only the newest is written to.
//
// A segment is synced before the next one is made, and reading a segment stops at its first bad
// entry. So a crash can tear only the newest, and a ledger is seen only if every entry before it
// is whole. A torn segment is never appended to. Each segment is born durable with the last
// ledger in it, so that trimming cannot lose the ledger.
#include "brick/disk/journal.h"

#include "base/log.h"
#include "brick/disk/layout.h"
#include "brick/disk/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MAX_RETAINED_BYTES (64 * MIB)
#define RETAINED_SHARE_OF_DISK 16
#define RETAINED_FULL_SEGMENTS 8
// Each crash may leave a short one.
#define MAX_RETAINED_SEGMENTS 32
#define MAX_KEPT_BYTES (2 * GIB)
#define MAX_KEPT_SEGMENTS 512
// What must stay free for that; more than a mount sets aside, so that no call fails for it.
#define ROOMY_BYTES (4 * GIB)
#define MIN_FULL_SEGMENT_BYTES (64 * KIB)
// Write-back starts this far behind the appends, so that a sync finds little left to do.
#define WRITE_BACK_BYTES (512 * KIB)

struct Journal {
    char *brick_path;
    Descriptor directory;
    GPtrArray *segments; // oldest first
    Descriptor newest_file;
    Ledger ledger; // the last one synced
    uint64_t synced_size;
    uint64_t written_back_size;
    uint64_t retained_bytes;
    uint64_t full_segment_bytes;
    // The older segment that was last loaded from.
    Descriptor older_file;
    uint64_t older_number;
};

static Segment *newest(const Journal *journal)
{
    return journal->segments->pdata[journal->segments->len - 1];
}

// Reads a segment, which becomes the newest.
static bool adopt(Journal *journal, uint64_t number, bool maybe_unsynced, GArray *blocks,
                  GError **error)
{
    descriptor_close(journal->newest_file);
    Descriptor file = journal->newest_file = segment_open(journal->directory, number);
    if (file < 0)
        return fail_errno(error, "cannot open journal segment %" PRIx64, number);
    if (maybe_unsynced) {
        if (fdatasync(file) != 0)
            return fail_errno(error, "cannot sync the journal");
        // After a failed write-back the cache holds bytes that the disk does not.
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    }
    Segment *segment = segment_scan(file, number, &journal->ledger, blocks);
    if (!segment)
        return fail_errno(error, "cannot read journal segment %" PRIx64, number);
    g_ptr_array_add(journal->segments, segment);
    journal->synced_size = journal->written_back_size = segment->size;
    return true;
}

static bool adopt_all(Journal *journal, GArray *blocks, GError **error)
{
    g_autoptr(GArray) numbers = segment_numbers(journal->directory);
    if (!numbers || fsync(journal->directory) != 0)
        return fail_errno(error, "cannot read the journal");
    if (numbers->len == 0)
        return fail(error, EUCLEAN, "the journal has vanished");
    for (unsigned i = 0; i < numbers->len; i++) {
        if (!adopt(journal, g_array_index(numbers, uint64_t, i), i == numbers->len - 1, blocks,
                   error))
            return false;
    }
    const Segment *last = newest(journal);
    // No crash tears a segment's first entry, and without it the ledger is unknown.
    if (last->size == 0)
        return fail(error, EUCLEAN, "journal segment %" PRIx64 " is damaged", last->number);
    if (last->torn > 0)
        log_warning("brick %s: the journal's last %" PRIu64 " bytes are torn, and are left out",
                    journal->brick_path, last->torn);
    return true;
}

Journal *journal_open(const char *brick_path, DiskImage *image, GError **error)
{
    g_auto(Descriptor) private_directory = open_private_directory(brick_path);
    Descriptor directory =
        private_directory < 0 ? -1 : open_directory(private_directory, JOURNAL_NAME);
    if (directory < 0) {
        fail_errno(error, "cannot open the journal");
        return NULL;
    }
    uint64_t retained = MIN(MAX_RETAINED_BYTES, disk_bytes(directory) / RETAINED_SHARE_OF_DISK);
    Journal *journal = g_new(Journal, 1);
    *journal = (Journal){
        .brick_path = g_strdup(brick_path),
        .directory = directory,
        .segments = g_ptr_array_new_with_free_func((GDestroyNotify)segment_free),
        .newest_file = -1,
        .older_file = -1,
        .retained_bytes = retained,
        .full_segment_bytes = CLAMP(retained / RETAINED_FULL_SEGMENTS, MIN_FULL_SEGMENT_BYTES,
                                    MAX_FULL_SEGMENT_BYTES),
    };
    if (!adopt_all(journal, image->blocks, error)) {
        journal_close(journal);
        return NULL;
    }
    image->ledger = journal->ledger;
    return journal;
}

void journal_close(Journal *journal)
{
    if (!journal)
        return;
    descriptor_close(journal->older_file);
    descriptor_close(journal->newest_file);
    descriptor_close(journal->directory);
    g_ptr_array_unref(journal->segments);
    g_free(journal->brick_path);
    g_free(journal);
}

static bool sync_newest(Journal *journal, GError **error)
{
    uint64_t size = newest(journal)->size;
    if (journal->synced_size < size && fdatasync(journal->newest_file) != 0)
        return fail_errno(error, "cannot sync the journal");
    journal->synced_size = journal->written_back_size = size;
    return true;
}

// Sees that the newest segment may take an entry.
static bool make_room(Journal *journal, GError **error)
{
    const Segment *last = newest(journal);
    if (last->torn == 0 && last->size < journal->full_segment_bytes)
        return true;
    if (!sync_newest(journal, error))
        return false;
    if (!segment_publish(journal->directory, last->number + 1, &journal->ledger))
        return fail_errno(error, "cannot start a journal segment");
    g_autoptr(GArray) no_blocks = g_array_new(FALSE, FALSE, sizeof(JournalBlock));
    return adopt(journal, last->number + 1, false, no_blocks, error);
}

// Only a hint: the sync reports what fails.
static void start_write_back(Journal *journal)
{
    uint64_t from = journal->written_back_size;
    uint64_t to = round_down(newest(journal)->size, WRITE_BACK_BYTES);
    if (to < from + WRITE_BACK_BYTES)
        return;
    sync_file_range(journal->newest_file, (off_t)from, (off_t)(to - from), SYNC_FILE_RANGE_WRITE);
    journal->written_back_size = to;
}

bool journal_append(Journal *journal, const Block *block, GError **error)
{
    if (!make_room(journal, error))
        return false;
    if (!segment_append_block(newest(journal), journal->newest_file, block))
        return fail_errno(error, "cannot write to the journal");
    start_write_back(journal);
    return true;
}

bool journal_sync(Journal *journal, const Ledger *ledger, GError **error)
{
    if (!make_room(journal, error))
        return false;
    if (!segment_append_ledger(newest(journal), journal->newest_file, ledger))
        return fail_errno(error, "cannot write to the journal");
    journal->ledger = *ledger;
    return sync_newest(journal, error);
}

static void close_older(Journal *journal)
{
    descriptor_close(g_steal_fd(&journal->older_file));
}

static Descriptor file_of(Journal *journal, const Segment *segment)
{
    if (segment == newest(journal))
        return journal->newest_file;
    if (journal->older_file < 0 || journal->older_number != segment->number) {
        close_older(journal);
        journal->older_file = segment_open(journal->directory, segment->number);
        journal->older_number = segment->number;
    }
    return journal->older_file;
}

bool journal_load(Journal *journal, Position position, Block **block, GError **error)
{
    *block = NULL;
    for (unsigned i = 0; i < journal->segments->len && !*block; i++) {
        const Segment *segment = journal->segments->pdata[i];
        if (!segment_may_hold(segment, position))
            continue;
        Descriptor file = file_of(journal, segment);
        if (file >= 0 && segment_load(segment, file, position, block))
            continue;
        if (errno == EUCLEAN)
            return fail(error, EUCLEAN, "journal segment %" PRIx64 " is damaged", segment->number);
        return fail_errno(error, "cannot read journal segment %" PRIx64, segment->number);
    }
    return true;
}

static uint64_t total_bytes(const Journal *journal)
{
    uint64_t total = 0;
    for (unsigned i = 0; i < journal->segments->len; i++) {
        const Segment *segment = journal->segments->pdata[i];
        total += segment->size + segment->torn;
    }
    return total;
}

uint64_t journal_reserved_bytes(const Journal *journal)
{
    return MIN(total_bytes(journal), 2 * journal->retained_bytes);
}

static bool exceeds_retention(const Journal *journal)
{
    return total_bytes(journal) > journal->retained_bytes ||
           journal->segments->len > MAX_RETAINED_SEGMENTS;
}

static bool can_keep_more(const Journal *journal)
{
    struct statvfs disk;
    return total_bytes(journal) <= MAX_KEPT_BYTES && journal->segments->len <= MAX_KEPT_SEGMENTS &&
           fstatvfs(journal->directory, &disk) == 0 &&
           (uint64_t)disk.f_bavail * disk.f_frsize >=
               MIN(disk_bytes(journal->directory) / 3, ROOMY_BYTES);
}

// The removals are not synced: a segment that a crash brings back does no harm.
bool journal_trim(Journal *journal, Position position, Position kept, GError **error)
{
    while (journal->segments->len > 1 && exceeds_retention(journal)) {
        const Segment *oldest = journal->segments->pdata[0];
        if (!position_within(oldest->highest, position) ||
            (!position_within(oldest->highest, kept) && can_keep_more(journal)))
            break;
        close_older(journal);
        if (!segment_remove(journal->directory, oldest->number))
            return fail_errno(error, "cannot remove journal segment %" PRIx64, oldest->number);
        g_ptr_array_remove_index(journal->segments, 0);
    }
    return true;
}
