// The journal is a run of segments, and only the newest is written to.
//
// A segment is synced before the next one is made, so a crash can tear only the newest, and a
// ledger is seen only if every entry before it is whole, or known to be damaged. A segment that is
// torn, damaged or copied takes no more blocks or ledgers. Each segment is born durable with the
// last ledger in it, so that trimming cannot lose the ledger.
#include "brick/disk/journal.h"

#include "base/log.h"
#include "brick/disk/early.h"
#include "brick/disk/layout.h"
#include "brick/disk/survey.h"
#include "wire/position_set.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_RETAINED_BYTES (64 * MIB)
#define RETAINED_SHARE_OF_DISK 16
#define RETAINED_FULL_SEGMENTS 8
// Each crash may leave a short one.
#define MAX_RETAINED_SEGMENTS 32
#define MIN_FULL_SEGMENT_BYTES (64 * KIB)
// Early data counts towards what is retained. It costs no room here, so a segment may have more.
#define EARLY_BYTES_PER_BYTE 4
// A sync that need not grow its file has no metadata to write. So while syncs are small, zeros are
// written ahead of them.
#define SMALL_SYNC_BYTES (64 * KIB)
#define ZEROS_AHEAD_BYTES (256 * KIB)
#define SMALL_SYNCS_BEFORE_ZEROS 8
// Write-back starts this far behind the appends, so that a sync finds little left to do.
#define WRITE_BACK_BYTES (512 * KIB)

struct Journal {
    char *brick_path;
    Descriptor directory;
    bool only_reads;
    EarlyWriter early;   // the journal owns what this borrows
    GArray *outlines;    // of FoundOutline, until they are checked
    GArray *unvouched;   // the Position of each outline that has no ENTRY_PLACED yet
    GPtrArray *segments; // oldest first
    Descriptor newest_file;
    Ledger ledger;           // the last one synced
    Position highest;        // of all the blocks so far
    Position absent_through; // as the survey found it
    bool needs_new_segment;
    uint64_t synced_size;
    uint64_t written_back_size;
    uint64_t zeroed_size;
    unsigned small_syncs; // in a row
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

static bool open_newest(Journal *journal, uint64_t number, GError **error)
{
    descriptor_close(journal->newest_file);
    journal->newest_file =
        segment_open(journal->directory, number, journal->only_reads ? O_RDONLY : O_RDWR);
    return journal->newest_file >= 0 ||
           fail_errno(error, "cannot open journal segment %" PRIx64, number);
}

static void add_newest(Journal *journal, Segment *segment)
{
    g_ptr_array_add(journal->segments, segment);
    journal->synced_size = journal->written_back_size = journal->zeroed_size = segment->size;
}

static bool read_segment(Journal *journal, uint64_t number, bool maybe_unsynced, Survey *survey,
                         GError **error)
{
    if (!open_newest(journal, number, error))
        return false;
    if (maybe_unsynced && !journal->only_reads && !sync_and_forget(journal->newest_file))
        return fail_errno(error, "cannot sync the journal");
    Segment *segment = survey_segment(survey, journal->newest_file, number);
    if (!segment)
        return fail_errno(error, "cannot read journal segment %" PRIx64, number);
    add_newest(journal, segment);
    return true;
}

// These go into the next segment, which hides the reason for them.
static void distrust(Journal *journal, bool rebuild)
{
    journal->ledger.doubted = journal->needs_new_segment = true;
    journal->ledger.rebuild |= rebuild;
}

static bool read_segments(Journal *journal, DiskImage *image, GError **error)
{
    g_autoptr(GArray) numbers = journal->directory < 0 ? g_array_new(FALSE, FALSE, sizeof(uint64_t))
                                                       : segment_numbers(journal->directory);
    if (!numbers || (!journal->only_reads && fsync(journal->directory) != 0))
        return fail_errno(error, "cannot read the journal");
    Survey survey = {.blocks = image->blocks, .outlines = journal->outlines};
    for (unsigned i = 0; i < numbers->len; i++) {
        if (!read_segment(journal, g_array_index(numbers, uint64_t, i), i == numbers->len - 1,
                          &survey, error))
            return false;
    }
    survey_finish(&survey);
    uint64_t torn = survey.previous ? survey.previous->torn : 0;
    if (survey.damaged)
        log_warning("brick %s: journal segment %" PRIx64 " is damaged or missing",
                    journal->brick_path, survey.damaged);
    else if (torn > 0)
        log_warning("brick %s: the journal's last %" PRIu64 " bytes are torn, and are left out",
                    journal->brick_path, torn);
    journal->ledger = survey.ledger;
    journal->highest = survey.highest;
    journal->absent_through = survey.absent_through;
    journal->needs_new_segment = torn > 0;
    if (survey.may_lack_ledger || survey.is_copy)
        distrust(journal, survey.may_lack_ledger);
    image->ledger = journal->ledger;
    image->is_copy = survey.is_copy;
    return true;
}

static void clear_outline(void *outline)
{
    g_bytes_unref(((FoundOutline *)outline)->bytes);
}

// This comes before the store is opened, which may cut files short.
static bool inherit_early_data(Journal *journal, GError **error)
{
    EarlyWriter *early = &journal->early;
    early->claims = claims_open(early->private_directory);
    if (!early->claims || (!journal->only_reads && !early_sync_inherited(early)))
        return fail_errno(error, "cannot take up the journal's early data");
    for (unsigned i = 0; i < journal->outlines->len; i++) {
        FoundOutline found = g_array_index(journal->outlines, FoundOutline, i);
        early_claim_inherited(early, found.position, bytes_of(found.bytes));
    }
    return true;
}

static Journal *open_journal(const char *brick_path, bool only_reads, DiskImage *image,
                             GError **error)
{
    g_auto(Descriptor) private_directory = open_private_directory(brick_path);
    Descriptor directory = private_directory < 0
                               ? -1
                               : (only_reads ? open_directory : open_or_make_directory)(
                                     private_directory, JOURNAL_NAME);
    if (directory < 0 && !(only_reads && errno == ENOENT)) {
        fail_errno(error, "cannot open the journal");
        return NULL;
    }
    uint64_t retained = MIN(MAX_RETAINED_BYTES, disk_bytes(directory) / RETAINED_SHARE_OF_DISK);
    Journal *journal = g_new(Journal, 1);
    *journal = (Journal){
        .brick_path = g_strdup(brick_path),
        .directory = directory,
        .only_reads = only_reads,
        .early.private_directory = g_steal_fd(&private_directory),
        .outlines = g_array_new(FALSE, FALSE, sizeof(FoundOutline)),
        .unvouched = g_array_new(FALSE, FALSE, sizeof(Position)),
        .segments = g_ptr_array_new_with_free_func((GDestroyNotify)segment_free),
        .newest_file = -1,
        .older_file = -1,
        .retained_bytes = retained,
        .full_segment_bytes = CLAMP(retained / RETAINED_FULL_SEGMENTS, MIN_FULL_SEGMENT_BYTES,
                                    MAX_FULL_SEGMENT_BYTES),
    };
    g_array_set_clear_func(journal->outlines, clear_outline);
    if (!read_segments(journal, image, error) || !inherit_early_data(journal, error)) {
        journal_close(journal);
        return NULL;
    }
    return journal;
}

Journal *journal_open(const char *brick_path, DiskImage *image, GError **error)
{
    return open_journal(brick_path, false, image, error);
}

Journal *journal_open_to_read(const char *brick_path, DiskImage *image, GError **error)
{
    return open_journal(brick_path, true, image, error);
}

Claims *journal_claims(const Journal *journal)
{
    return journal->early.claims;
}

int64_t journal_written_at(const Journal *journal)
{
    struct stat status;
    return fstat(journal->newest_file, &status) == 0 ? status.st_mtim.tv_sec : 0;
}

// The new segment says that no block came before it, so the old ones can go in any order.
bool journal_restart(const char *brick_path, const Ledger *ledger, GError **error)
{
    g_auto(Descriptor) private_directory = open_private_directory(brick_path);
    g_auto(Descriptor) directory = open_or_make_directory(private_directory, JOURNAL_NAME);
    g_autoptr(GArray) old = directory < 0 ? NULL : segment_numbers(directory);
    Segment last = {.number = old && old->len > 0 ? g_array_index(old, uint64_t, old->len - 1) : 0};
    g_autoptr(Segment) first =
        old ? segment_publish(directory, &last, (Position){0}, ledger) : NULL;
    bool done = first != NULL;
    for (unsigned i = 0; done && i < old->len; i++)
        done = segment_remove(directory, g_array_index(old, uint64_t, i));
    return (done && fsync(directory) == 0) || fail_errno(error, "cannot start a new journal");
}

// A store that is copied afresh gets at least all that the ledger calls committed.
static Position covered_by_store(DiskImage *image)
{
    const StreamState *stream = ledger_newest(&image->ledger);
    if (!image->store_is_lost && !image->ledger.rebuild)
        return image->checkpoint;
    return stream->ended ? (Position){stream->id + 1, 0}
                         : (Position){stream->id, stream->committed};
}

static bool may_be_applied(DiskImage *image, Position position)
{
    const StreamState *stream = ledger_newest(&image->ledger);
    return position.stream >= stream->id && !position_within(position, image->checkpoint) &&
           !(position.stream == stream->id && stream->ended && position.block > stream->committed);
}

// An outline with no ENTRY_PLACED has promised nothing, and a crash may have lost its data.
static void check_outlines(Journal *journal, DiskImage *image)
{
    g_autoptr(GHashTable) whole = position_set_new();
    for (unsigned i = 0; i < image->blocks->len; i++)
        position_set_add(whole, g_array_index(image->blocks, JournalBlock, i).position);
    g_autoptr(GArray) promised = g_array_new(FALSE, FALSE, sizeof(Position));
    for (unsigned i = 0; i < journal->outlines->len; i++) {
        FoundOutline found = g_array_index(journal->outlines, FoundOutline, i);
        if (!may_be_applied(image, found.position))
            continue;
        if (!found.bytes) {
            g_array_append_val(promised, found.position);
            continue;
        }
        g_autoptr(Block) block =
            early_verify(&journal->early, found.position, bytes_of(found.bytes));
        if (block) {
            position_set_add(whole, found.position);
            g_array_append_val(journal->unvouched, found.position);
            g_array_append_vals(image->blocks, &(JournalBlock){found.position, block->ends_call},
                                1);
        }
    }
    for (unsigned i = 0; i < promised->len; i++) {
        Position position = g_array_index(promised, Position, i);
        if (!g_hash_table_contains(whole, &position) &&
            position_within(journal->absent_through, position))
            journal->absent_through = position;
    }
    g_array_set_size(journal->outlines, 0);
}

// The files may have had a block that is gone, and no replay could then make them match the index.
void journal_check_against_store(Journal *journal, DiskImage *image)
{
    check_outlines(journal, image);
    if (position_within(journal->absent_through, covered_by_store(image)))
        return;
    log_warning("brick %s: its journal lacks blocks that its index has not had",
                journal->brick_path);
    distrust(journal, true);
    image->ledger = journal->ledger;
}

void journal_close(Journal *journal)
{
    if (!journal)
        return;
    descriptor_close(journal->older_file);
    descriptor_close(journal->newest_file);
    descriptor_close(journal->directory);
    early_writer_clear(&journal->early);
    claims_unref(journal->early.claims);
    descriptor_close(journal->early.private_directory);
    g_array_unref(journal->outlines);
    g_array_unref(journal->unvouched);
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
    Segment *last = journal->segments->len > 0 ? newest(journal) : NULL;
    if (last && !journal->needs_new_segment &&
        last->size + last->early_bytes / EARLY_BYTES_PER_BYTE < journal->full_segment_bytes)
        return true;
    if (last && !sync_newest(journal, error))
        return false;
    g_autoptr(Segment) next =
        segment_publish(journal->directory, last, journal->highest, &journal->ledger);
    if (!next ||
        (last && !segment_append_proof(last, journal->newest_file, journal->highest, ENTRY_END)))
        return fail_errno(error, "cannot start a journal segment");
    if (!open_newest(journal, next->number, error))
        return false;
    add_newest(journal, g_steal_pointer(&next));
    journal->needs_new_segment = false;
    return true;
}

static void keep_writing_back(Journal *journal)
{
    uint64_t from = journal->written_back_size;
    uint64_t to = round_down(newest(journal)->size, WRITE_BACK_BYTES);
    if (to < from + WRITE_BACK_BYTES)
        return;
    start_write_back(journal->newest_file, range_between(round_down(from, PAGE_BYTES), to));
    journal->written_back_size = to;
}

bool journal_append(Journal *journal, const Block *block, GError **error)
{
    if (!make_room(journal, error))
        return false;
    g_autoptr(GBytes) outline = NULL;
    if (!early_write(&journal->early, block, &outline))
        return fail_errno(error, "cannot write to an object");
    Segment *segment = newest(journal);
    if (outline ? !segment_append_outline(segment, journal->newest_file, block->position,
                                          bytes_of(outline))
                : !segment_append_block(segment, journal->newest_file, block))
        return fail_errno(error, "cannot write to the journal");
    if (outline)
        g_array_append_vals(journal->unvouched, &block->position, 1);
    if (position_within(journal->highest, block->position))
        journal->highest = block->position;
    keep_writing_back(journal);
    return true;
}

static bool vouch_for_outlines(Journal *journal, GError **error)
{
    if (!early_sync(&journal->early))
        return fail_errno(error, "cannot sync an object");
    for (unsigned i = 0; i < journal->unvouched->len; i++) {
        if (!segment_append_placed(newest(journal), journal->newest_file,
                                   g_array_index(journal->unvouched, Position, i)))
            return fail_errno(error, "cannot write to the journal");
    }
    g_array_set_size(journal->unvouched, 0);
    return true;
}

static bool write_zeros_ahead(Journal *journal)
{
    uint64_t size = newest(journal)->size;
    bool is_small = size - journal->synced_size < SMALL_SYNC_BYTES;
    journal->small_syncs = is_small ? MIN(journal->small_syncs + 1, SMALL_SYNCS_BEFORE_ZEROS) : 0;
    if (journal->small_syncs < SMALL_SYNCS_BEFORE_ZEROS ||
        size + FRAME_BYTES < journal->zeroed_size)
        return true;
    size_t length = MIN(ZEROS_AHEAD_BYTES, journal->full_segment_bytes / 4);
    g_autofree uint8_t *zeros = g_malloc0(PAGE_BYTES);
    // Page by page, or the cache would keep them in one piece, and write all of it each time.
    for (journal->zeroed_size = size; journal->zeroed_size < size + length;) {
        size_t piece = PAGE_BYTES - journal->zeroed_size % PAGE_BYTES;
        if (!write_at(journal->newest_file, (Bytes){zeros, piece}, journal->zeroed_size))
            return false;
        journal->zeroed_size += piece;
    }
    return true;
}

bool journal_sync(Journal *journal, const Ledger *ledger, GError **error)
{
    if (!make_room(journal, error) || !vouch_for_outlines(journal, error))
        return false;
    if (!segment_append_ledger(newest(journal), journal->newest_file, journal->highest, ledger) ||
        !write_zeros_ahead(journal))
        return fail_errno(error, "cannot write to the journal");
    journal->ledger = *ledger;
    // The proof need not be durable. It lets damage to this very commit be told from a torn tail.
    return sync_newest(journal, error) &&
           (segment_append_proof(newest(journal), journal->newest_file, journal->highest,
                                 ENTRY_SYNCED) ||
            fail_errno(error, "cannot write to the journal"));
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
        journal->older_file = segment_open(journal->directory, segment->number, O_RDONLY);
        journal->older_number = segment->number;
    }
    return journal->older_file;
}

bool journal_load(Journal *journal, Position position, Block **block, uint64_t *bytes_after,
                  GError **error)
{
    *block = NULL;
    *bytes_after = 0;
    for (unsigned i = 0; i < journal->segments->len; i++) {
        const Segment *segment = journal->segments->pdata[i];
        uint64_t bytes_before = 0;
        if (!*block && segment_may_hold(segment, position)) {
            Descriptor file = file_of(journal, segment);
            if (file < 0 || !segment_load(segment, file, journal->early.private_directory, position,
                                          block, &bytes_before))
                return errno == EUCLEAN || errno == ENOENT
                           ? fail(error, EUCLEAN, "journal segment %" PRIx64 " is damaged",
                                  segment->number)
                           : fail_errno(error, "cannot read journal segment %" PRIx64,
                                        segment->number);
        }
        if (*block)
            *bytes_after += segment->size + segment->early_bytes - bytes_before;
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
    uint64_t total = total_bytes(journal);
    for (unsigned i = 0; i < journal->segments->len; i++)
        total += ((const Segment *)journal->segments->pdata[i])->early_bytes;
    return total > journal->retained_bytes || journal->segments->len > MAX_RETAINED_SEGMENTS;
}

// The removals are not synced: a segment that a crash brings back does no harm.
bool journal_trim(Journal *journal, Position position, GError **error)
{
    while (journal->segments->len > 1 && exceeds_retention(journal)) {
        const Segment *oldest = journal->segments->pdata[0];
        if (!position_within(oldest->highest, position))
            break;
        close_older(journal);
        if (!segment_remove(journal->directory, oldest->number) && errno != ENOENT)
            return fail_errno(error, "cannot remove journal segment %" PRIx64, oldest->number);
        g_ptr_array_remove_index(journal->segments, 0);
    }
    return true;
}
