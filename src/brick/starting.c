// Working out from its disk where a brick stands when it starts.
#include "brick/state.h"

#include "base/log.h"

static void take_up_members(Brick *brick)
{
    Members newest = brick->config.identity.members;
    if (members_are_newer(&brick->ledger.members, &newest))
        announce_members(brick, &brick->ledger.members);
    else if (members_are_newer(&newest, &brick->ledger.members))
        learn_members(brick, &newest);
    else
        brick->ledger.members = newest;
}

// The store goes only where the journal has been, so this is a journal that lost its end.
static bool store_is_ahead_of_ledger(Brick *brick, Position checkpoint)
{
    const StreamState *stream = current_stream(brick);
    Position furthest = stream->ended || stream->id == 0
                            ? (Position){stream->id + 1, 0}
                            : (Position){stream->id, stream->committed};
    return !position_within(checkpoint, furthest);
}

// A crash can fall between the ledger's leap to a copy's stream and the store's.
static bool store_leads_to_stream(Brick *brick, Position checkpoint)
{
    StreamId id = current_stream(brick)->id;
    const StreamState *before = find_stream(brick, id - 1);
    return checkpoint.stream >= id || id == 1 ||
           (before && position_equal(checkpoint, (Position){before->id, before->committed}));
}

static void take_up_blocks(Brick *brick, const DiskImage *image)
{
    const StreamState *stream = current_stream(brick);
    if (image->checkpoint.stream == stream->id)
        holding_skip_through(&brick->holding, image->checkpoint.block);
    else if (image->checkpoint.stream > stream->id)
        holding_skip_through(&brick->holding, stream->committed);

    for (guint i = 0; i < image->blocks->len; i++) {
        JournalBlock found = g_array_index(image->blocks, JournalBlock, i);
        if (found.position.stream == stream->id && found.position.block > brick->holding.applied) {
            Held *held = holding_add(&brick->holding, found.position.block, found.ends_call);
            holding_mark_safe(&brick->holding, held);
        }
    }
    brick->durable = brick->holding.whole;
}

// No sealer could reach such an end, and every sealer would have to.
static void drop_end_whose_blocks_are_lost(Brick *brick)
{
    StreamState *stream = current_stream(brick);
    BlockNumber held = MAX(stream->committed, brick->holding.applied);
    while (holding_find(&brick->holding, held + 1))
        held++;
    if (stream->ended || held >= stream->accepted_end)
        return;
    stream->accepted_ballot = stream->accepted_end = 0;
    stream->accepted_change = (MemberChange){0};
    become_doubted(brick);
}

void take_up_disk(Brick *brick, const DiskImage *image)
{
    brick->max_file_bytes = image->max_file_bytes;
    brick->ledger = image->ledger;
    brick->ledger.starts++;
    brick->verifier = (Verifier)brick->ledger.starts << 32 | brick->config.random_bits;
    brick->synced = *current_stream(brick);
    brick->synced_tenants = brick->ledger.tenants;
    restart_leases(brick);
    brick->syncing.wanted = true;
    brick->applying.checkpoint = image->checkpoint;
    brick->applying.checkpoint_due = NEVER;
    holding_init(&brick->holding, 0);

    const char *loss = image->ledger.rebuild ? "its journal or its index has been damaged" : NULL;
    if (image->store_is_lost)
        loss = "its index is damaged or missing";
    if (store_is_ahead_of_ledger(brick, image->checkpoint)) {
        loss = "its journal is older than its index";
        become_doubted(brick);
        if (image->checkpoint.stream > current_stream(brick)->id)
            leap_to_stream(brick, image->checkpoint.stream);
        current_stream(brick)->committed = image->checkpoint.block;
    }
    take_up_members(brick);
    if (image->is_copy) {
        log_warning("%s has been put back from a copy", name_of(brick).text);
        become_doubted(brick);
    }
    take_up_blocks(brick, image);
    drop_end_whose_blocks_are_lost(brick);
    brick->adrift = !store_leads_to_stream(brick, image->checkpoint);
    if (loss)
        lose_store(brick, loss);
    if (brick->adrift)
        measure_space(brick);
}
