// Copying another brick's index, to get past blocks that cannot be had or are not worth replaying.
//
// The brick asks for all that has changed since its own position, page by page. The source goes on
// applying meanwhile, so a further pass asks for what has changed since the first began, and so
// on, until all the pages of one pass show the same position. The copy is then exactly the index as
// of there. The ledger leaps to that position, the store adopts the copy, and mending fetches the
// data. Until the adoption nothing on disk has changed, so a copy can be given up at any time.
#include "brick/state.h"

#include "base/log.h"

#include <errno.h>

#define FIRST_PAGE_BYTES MIB
#define PAGE_PATIENCE (2 * SECOND)
// While it copies, the brick cannot vote; and its vote may be what the others need to go on.
#define COPY_PATIENCE (5 * SECOND)

static Position applied_by(const Standing *standing)
{
    return (Position){standing->stream, standing->applied};
}

static BrickSet able_sources(const Brick *brick, Position least)
{
    BrickSet able = 0;
    FOR_EACH_BRICK (fellow, present_fellows(brick)) {
        const Standing *standing = standing_of(brick, fellow);
        if (standing->has_index && position_within(least, applied_by(standing)))
            able |= brick_bit(fellow);
    }
    return able;
}

// A store that is lost may have held the only copy of a change, and must not be set back.
static Position least_to_copy(Brick *brick)
{
    const StreamState *stream = current_stream(brick);
    return brick->adrift ? (Position){stream->id, MAX(stream->committed, brick->holding.applied)}
                         : applied_position(brick);
}

static void begin(Brick *brick, BrickNumber source, bool afresh)
{
    log_info("%s heals: it copies %s from brick %u", name_of(brick).text,
             afresh ? "the index" : "what has changed", source);
    end_sweep(brick);
    brick->copying = (Copying){
        .step = COPY_SETTLING,
        .afresh = afresh,
        .source = source,
        .reached = least_to_copy(brick),
    };
    send_progress(brick);
}

void copy_from(Brick *brick, BrickNumber source)
{
    if (standing_of(brick, source)->has_index)
        begin(brick, source, false);
}

void lose_store(Brick *brick, const char *reason)
{
    if (!fellow_members(brick)) {
        g_autofree char *advice = g_strdup_printf(
            "%s, and there is no other brick to heal it from; run `mwfsctl recover` on it", reason);
        brick_fail(brick, advice);
        return;
    }
    if (!brick->ledger.rebuild || brick->phase == BRICK_REPLAYING)
        log_error("%s must be healed from another: %s", name_of(brick).text, reason);
    brick->ledger.rebuild = brick->adrift = brick->syncing.wanted = true;
    end_sweep(brick);
    send_progress(brick);
}

static void submit(Brick *brick, CopyStep step, Job job)
{
    brick->copying.step = step;
    brick_submit(brick, job);
}

// Once the store has nothing else to do. A checkpoint first gives an abort something to return to.
static void settle(Brick *brick)
{
    Copying *copying = &brick->copying;
    if (brick->applying.jobs > 0 || brick->mending.fills > 0 || brick->mending.listing)
        return;
    copying->afresh |= brick->ledger.rebuild;
    if (!copying->is_settled && !brick->ledger.rebuild) {
        copying->is_settled = true;
        checkpoint(brick);
        return;
    }
    Position applied = applied_position(brick);
    if (position_within(copying->reached, applied))
        copying->reached = applied;
    copying->cursor = (ChangeCursor){.since = copying->afresh ? (Position){0} : applied,
                                     .limit = FIRST_PAGE_BYTES};
    submit(brick, COPY_STORING, (Job){.type = JOB_BEGIN_COPY, .afresh = copying->afresh});
}

static void ask_for_page(Brick *brick)
{
    Copying *copying = &brick->copying;
    if (now_of(brick) < brick->following.paced_until)
        copying->gained_at = now_of(brick);
    if (now_of(brick) < MAX(brick->following.paced_until, copying->due))
        return;
    if (!copying->source)
        copying->source = best_fellow(brick, able_sources(brick, copying->reached));
    if (now_of(brick) - copying->gained_at >= COPY_PATIENCE) {
        submit(brick, COPY_STORING, (Job){.type = JOB_ABORT_COPY});
    } else if (copying->source) {
        copying->step = COPY_ASKING;
        copying->tag = brick->verifier + ++brick->following.last_tag;
        Message request = {.type = MESSAGE_LIST_CHANGES,
                           .changes = {.tag = copying->tag, .cursor = copying->cursor}};
        copying->due = ask_fellow(brick, copying->source, request, PAGE_PATIENCE);
    }
}

static void give_up_on_source(Brick *brick)
{
    Copying *copying = &brick->copying;
    note_outcome(brick, copying->source, false);
    copying->source = 0;
    copying->step = COPY_READY;
    copying->due = now_of(brick) + 50 * MILLISECOND;
}

// Larger pages make it likelier that one holds a whole pass.
static void move_cursor(Copying *copying, const Changes *changes)
{
    ChangeCursor *cursor = &copying->cursor;
    if (!copying->in_pass)
        copying->pass_began = changes->position;
    copying->in_pass = !changes->at_end;
    copying->reached = changes->position;
    copying->is_exact = changes->at_end && position_equal(copying->pass_began, changes->position);
    if (changes->at_end) {
        *cursor = (ChangeCursor){.since = copying->pass_began,
                                 .limit = MIN(2 * cursor->limit, MAX_CHANGES_PAGE_BYTES)};
    } else {
        cursor->part = changes->cursor.part;
        cursor->id = changes->cursor.id;
        cursor->within = changes->cursor.within;
    }
}

void on_changes(Brick *brick, PeerId from G_GNUC_UNUSED, const Message *reply)
{
    Copying *copying = &brick->copying;
    const Changes *changes = &reply->changes;
    if (copying->step != COPY_ASKING || changes->tag != copying->tag)
        return;
    if (changes->too_old) {
        copying->must_start_afresh = true;
        submit(brick, COPY_STORING, (Job){.type = JOB_ABORT_COPY});
    } else if (!reply->payload || !position_within(copying->reached, changes->position) ||
               changes->members_after > brick->ledger.members.after.stream) {
        give_up_on_source(brick);
    } else {
        note_outcome(brick, copying->source, true);
        pace(brick, g_bytes_get_size(reply->payload));
        move_cursor(copying, changes);
        submit(brick, COPY_STORING,
               (Job){.type = JOB_TAKE_CHANGES, .payload = g_bytes_ref(reply->payload)});
    }
}

// The ledger goes first: a store that is ahead of it would look like a damaged journal.
static void leap(Brick *brick)
{
    Position position = brick->copying.reached;
    if (position.stream > current_stream(brick)->id)
        leap_to_stream(brick, position.stream);
    note_marks(brick, (Marks){.committed = position.block});
    brick->ledger.incomplete = brick->syncing.wanted = true;
    brick->copying.step = COPY_LEAPING;
}

static void on_adopted(Brick *brick, Position position)
{
    holding_skip_through(&brick->holding, position.block);
    brick->durable = MAX(brick->durable, position.block);
    brick->applying.checkpoint = position;
    brick->applying.reported = position.block;
    brick->adrift = brick->ledger.rebuild = false;
    brick->syncing.wanted = true;
    brick->copying = (Copying){0};
    brick->pulling.gained_at = now_of(brick);
    brick->following.polled_at = LONG_AGO;
    reconsider_sources(brick);
}

void on_copy_job_done(Brick *brick, const Job *job)
{
    Copying *copying = &brick->copying;
    if (job->error && job->error->code == EBADMSG) {
        log_error("%s cannot use what it was sent: %s", name_of(brick).text, job->error->message);
        note_outcome(brick, copying->source, false);
        submit(brick, COPY_STORING, (Job){.type = JOB_ABORT_COPY});
    } else if (job->error && copying->afresh && job->type != JOB_ABORT_COPY) {
        brick_fail(brick, job->error->message);
    } else if (job->error || job->type == JOB_ABORT_COPY) {
        Copying ended = *copying;
        *copying = (Copying){0};
        if (ended.must_start_afresh && !job->error)
            begin(brick, ended.source, true);
    } else if (job->type == JOB_ADOPT_COPY) {
        on_adopted(brick, job->position);
    } else if (copying->is_exact) {
        leap(brick);
    } else {
        copying->cursor.highest = job->changes.highest;
        copying->step = COPY_READY;
        copying->due = copying->gained_at = now_of(brick);
    }
}

// A brick that only has a bad row serves on until a whole one is there to copy from.
static void begin_if_unsound(Brick *brick)
{
    if (!brick->adrift && !brick->copying.index_is_suspect)
        return;
    // Under load the others have seldom applied all that is committed, so the stream must do here.
    Position least = least_to_copy(brick);
    BrickSet able = able_sources(brick, (Position){least.stream, 0});
    FOR_EACH_BRICK (fellow, able) {
        const Standing *standing = standing_of(brick, fellow);
        if (!brick->adrift &&
            (standing->health.healing ||
             !position_within(least, (Position){standing->stream, standing->held})))
            able &= ~brick_bit(fellow);
    }
    if (able)
        begin(brick, best_fellow(brick, able), brick->ledger.rebuild || !brick->adrift);
}

void copy_if_needed(Brick *brick)
{
    Copying *copying = &brick->copying;
    if (copying->step == COPY_NONE)
        begin_if_unsound(brick);
    if (copying->step == COPY_SETTLING)
        settle(brick);
    if (copying->step == COPY_ASKING && now_of(brick) >= copying->due)
        give_up_on_source(brick);
    if (copying->step == COPY_READY)
        ask_for_page(brick);
    if (copying->step == COPY_LEAPING && !brick->syncing.wanted && !brick->syncing.running)
        submit(brick, COPY_ADOPTING, (Job){.type = JOB_ADOPT_COPY, .position = copying->reached});
}
