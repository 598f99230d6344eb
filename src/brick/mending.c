// Fetching the chunks that the store wants: those that a copied index names, and any found bad.
//
// A sweep goes through them all with one source. A chunk is taken only as of the same last change,
// so a reply from a source that is further on waits until the store has applied as far. What a
// sweep leaves is asked of the next source, until all of them are known to lack it.
#include "brick/state.h"

#define SUPPLY_PATIENCE (2 * SECOND)
#define SWEEP_PAUSE (100 * MILLISECOND)
#define FORSAKEN_PAUSE (10 * SECOND)
// The window grows while replies take less than this, so that a slow link is not flooded.
#define PROMPT_REPLY (500 * MILLISECOND)

void reconsider_sources(Brick *brick)
{
    Mending *mending = &brick->mending;
    mending->exhausted = 0;
    mending->conclusive = mending->forsaken = mending->is_as_whole_as_any = false;
    mending->resume_at = LONG_AGO;
}

void note_wanted(Brick *brick, uint64_t bytes)
{
    if (bytes > brick->mending.wanted_bytes)
        reconsider_sources(brick);
    brick->mending.wanted_bytes = bytes;
}

bool has_all_it_can_get(const Brick *brick)
{
    const Mending *mending = &brick->mending;
    return brick->ledger.incomplete && has_index(brick) && brick->phase == BRICK_SERVING &&
           (mending->wanted_bytes == 0 || mending->is_as_whole_as_any);
}

static void free_want(Want *want)
{
    g_clear_pointer(&want->reply, message_free);
    want->tag = 0;
}

void end_sweep(Brick *brick)
{
    Mending *mending = &brick->mending;
    for (unsigned i = 0; i < MAX_WANTS; i++)
        free_want(&mending->wants[i]);
    mending->source = 0;
    mending->sweep++;
}

static unsigned count_wants(const Mending *mending)
{
    unsigned count = 0;
    for (unsigned i = 0; i < MAX_WANTS; i++)
        count += mending->wants[i].tag != 0;
    return count;
}

static Want *find_want(Mending *mending, uint64_t tag)
{
    for (unsigned i = 0; i < MAX_WANTS; i++)
        if (mending->wants[i].tag == tag)
            return &mending->wants[i];
    return NULL;
}

static void give_up_on_source(Brick *brick)
{
    note_outcome(brick, brick->mending.source, false);
    end_sweep(brick);
    brick->mending.resume_at = now_of(brick) + SWEEP_PAUSE;
}

static void begin_sweep(Brick *brick)
{
    Mending *mending = &brick->mending;
    BrickSet able = 0;
    BrickSet whole = 0;
    FOR_EACH_BRICK (fellow, present_fellows(brick)) {
        able |= standing_of(brick, fellow)->has_index ? brick_bit(fellow) : 0;
        whole |= standing_of(brick, fellow)->health.healing ? 0 : brick_bit(fellow);
    }
    if (able && !(able & ~mending->exhausted)) {
        // One that is out of reach may have the pages, and gets one pause to turn up.
        mending->is_as_whole_as_any = (able & mending->exhausted_whole) != 0 &&
                                      (able == fellow_members(brick) || mending->forsaken);
        mending->forsaken = true;
        mending->exhausted = 0;
        mending->resume_at = now_of(brick) + FORSAKEN_PAUSE;
        return;
    }
    mending->source = best_fellow(brick, able & ~mending->exhausted);
    if (!mending->source)
        return;
    mending->exhausted_whole &= ~brick_bit(mending->source);
    mending->exhausted_whole |= whole & brick_bit(mending->source);
    mending->cursor = (ChunkCursor){0};
    mending->at_end = false;
    mending->conclusive = true;
    mending->window = 1;
}

static void conclude_sweep(Brick *brick)
{
    Mending *mending = &brick->mending;
    if (!mending->conclusive && mending->wanted_bytes > 0) {
        give_up_on_source(brick);
        return;
    }
    mending->exhausted |= brick_bit(mending->source);
    end_sweep(brick);
}

void on_wanted_listed(Brick *brick, const Job *job)
{
    Mending *mending = &brick->mending;
    mending->listing = false;
    if (job->error || job->tag != mending->sweep)
        return;
    mending->cursor = job->chunks;
    mending->at_end = job->at_end;
    if (!job->answer)
        return;
    Want *want = find_want(mending, 0);
    *want = (Want){.tag = brick->verifier + ++brick->following.last_tag, .asked_at = now_of(brick)};
    Message request = {.type = MESSAGE_WANT, .supply.tag = want->tag, .payload = job->answer};
    Nanos due = ask_fellow(brick, mending->source, request, SUPPLY_PATIENCE);
    if (count_wants(mending) == 1)
        mending->due = due;
}

void on_supply(Brick *brick, PeerId from G_GNUC_UNUSED, const Message *reply)
{
    Mending *mending = &brick->mending;
    Want *want = reply->supply.tag ? find_want(mending, reply->supply.tag) : NULL;
    if (!want || want->reply)
        return;
    if (!reply->payload) {
        give_up_on_source(brick);
        return;
    }
    Nanos took = now_of(brick) - want->asked_at;
    uint64_t rate = heal_rate_of(brick);
    uint64_t widest = rate ? CLAMP(rate / (4 * WANTED_BATCH_BYTES), 1, MAX_WANTS) : MAX_WANTS;
    unsigned window = took < PROMPT_REPLY ? mending->window + 1 : mending->window - 1;
    mending->window = (unsigned)CLAMP(window, 1, widest);
    mending->due = now_of(brick) + SUPPLY_PATIENCE + 2 * took;
    want->reply = message_copy(reply);
    note_outcome(brick, mending->source, true);
    pace(brick, g_bytes_get_size(reply->payload));
}

void on_wanted_filled(Brick *brick, const Job *job)
{
    Nanos *due = &brick->applying.checkpoint_due;
    brick->mending.fills--;
    if (job->error || job->unmatched > 0)
        brick->mending.conclusive = false;
    *due = MIN(*due, now_of(brick) + (job->wants_checkpoint ? 0 : CHECKPOINT_DELAY));
}

BlockNumber mending_stop(Brick *brick)
{
    BlockNumber stop = UINT64_MAX;
    for (unsigned i = 0; brick->mending.source && i < MAX_WANTS; i++) {
        const Message *reply = brick->mending.wants[i].reply;
        if (reply && reply->supply.applied.stream == current_stream(brick)->id &&
            reply->supply.applied.block > brick->holding.applied)
            stop = MIN(stop, reply->supply.applied.block);
    }
    return stop;
}

// A reply that has waited too long is used as far as it goes.
static void fill_what_is_due(Brick *brick)
{
    Mending *mending = &brick->mending;
    bool overdue = now_of(brick) >= mending->due;
    for (Want *want = mending->wants; want < mending->wants + MAX_WANTS; want++) {
        if (!want->reply ||
            !(overdue || position_within(want->reply->supply.newest, applied_position(brick))))
            continue;
        mending->fills++;
        brick_submit(brick,
                     (Job){.type = JOB_FILL_WANTED, .payload = g_bytes_ref(want->reply->payload)});
        free_want(want);
    }
}

void mend_if_needed(Brick *brick)
{
    Mending *mending = &brick->mending;
    if (!has_index(brick))
        return;
    if (!mending->source && mending->wanted_bytes > 0 && now_of(brick) >= mending->resume_at)
        begin_sweep(brick);
    if (!mending->source)
        return;

    fill_what_is_due(brick);
    unsigned wants = count_wants(mending);
    if (wants > 0 && now_of(brick) >= mending->due) {
        give_up_on_source(brick);
    } else if (mending->at_end && wants == 0 && mending->fills == 0) {
        conclude_sweep(brick);
    } else if (!mending->at_end && !mending->listing && wants < mending->window &&
               mending->fills < MAX_WANTS && now_of(brick) >= brick->following.paced_until) {
        mending->listing = true;
        brick_submit(
            brick,
            (Job){.type = JOB_LIST_WANTED, .chunks = mending->cursor, .tag = mending->sweep});
    }
}
