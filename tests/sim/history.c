#include "history.h"

#include "describe.h"
#include "world.h"

#define SERIAL_BITS 32

History *history_new(Monitor *monitor, StreamId stream, Volume *base)
{
    History *history = g_new(History, 1);
    *history = (History){
        .monitor = monitor,
        .stream = stream,
        .base = base,
        .volume = volume_copy(base),
        .changes = g_ptr_array_new_with_free_func(g_free),
    };
    return history;
}

void history_free(History *history)
{
    volume_free(history->base);
    volume_free(history->volume);
    g_ptr_array_unref(history->changes);
    g_free(history);
}

static Change *change_at(const History *history, unsigned index)
{
    return history->changes->pdata[index];
}

// The record that the call needs beside the attributes of what it touches.
static size_t own_record_bytes(const Call *call)
{
    switch (call->type) {
    case CALL_MAKE:
    case CALL_LINK:
        return record_size(&(Record){RECORD_LINK, .link.name = call->name}) + call->data.size;
    case CALL_UNLINK:
    case CALL_RMDIR:
        return record_size(&(Record){RECORD_UNLINK, .link.name = call->name});
    case CALL_RENAME:
        return record_size(
            &(Record){RECORD_MOVE, .move = {.name = call->name, .new_name = call->other_name}});
    case CALL_FALLOCATE:
        return record_size(&(Record){.type = RECORD_PUNCH});
    case CALL_SETXATTR:
        return record_size(&(Record){RECORD_SET_XATTR, .xattr_name = call->name}) + call->data.size;
    case CALL_REMOVEXATTR:
        return record_size(&(Record){RECORD_REMOVE_XATTR, .xattr_name = call->name});
    default:
        return 0;
    }
}

Cookie history_next_serial(const History *history)
{
    return (history->stream << SERIAL_BITS) + history->changes->len;
}

Change *history_add(History *history, const Call *call, Timestamp time, ObjectId made)
{
    Change *change = g_new(Change, 1);
    *change = (Change){
        .call = call,
        .stamp = {time, made, history_next_serial(history)},
        .block = NOT_SENT,
    };
    g_ptr_array_add(history->changes, change);
    unsigned touched = model_change(history->volume, call, change->stamp);
    size_t record_bytes =
        own_record_bytes(call) + touched * record_size(&(Record){.type = RECORD_ATTRIBUTES});
    change->window_bytes = call->type == CALL_WRITE ? call->data.size : record_bytes;
    return change;
}

static bool is_later(Timestamp a, Timestamp b)
{
    return a.seconds > b.seconds || (a.seconds == b.seconds && a.nanoseconds > b.nanoseconds);
}

static void land(History *history, ObjectId id, Timestamp time, BlockNumber block)
{
    for (unsigned i = history->sent; i < history->changes->len; i++) {
        Change *change = change_at(history, i);
        if (is_later(change->stamp.time, time))
            break;
        if (change->call->id == id && change->block == NOT_SENT)
            change->block = block;
    }
    while (history->sent < history->changes->len &&
           change_at(history, history->sent)->block != NOT_SENT)
        history->sent++;
}

static const Block *find_block(const History *history, BlockNumber number)
{
    return monitor_block(history->monitor, (Position){history->stream, number});
}

static void read_block(History *history, const Block *block, BlockNumber call_end)
{
    Codec reader = block_records(block);
    for (Record record; record_next(&reader, &record);) {
        if (record.type == RECORD_ATTRIBUTES)
            land(history, record.id, record.attributes.ctime, call_end);
        else if (record.type == RECORD_WRITE)
            land(history, record.id, record.write.time, call_end);
    }
}

void history_read_stream(History *history)
{
    const Block *block;
    for (BlockNumber end = history->blocks_read + 1; (block = find_block(history, end)); end++) {
        while (block->ends_call && history->blocks_read < end)
            read_block(history, find_block(history, ++history->blocks_read), end);
    }
}

void history_switch_stream(History *history, StreamId stream)
{
    REQUIRE(monitor_end(history->monitor, history->stream) == history->blocks_read,
            "a mount goes on, though stream %" PRIu64 " has lost blocks", history->stream);
    for (unsigned i = 0; i < history->changes->len; i++) {
        Change *change = change_at(history, i);
        change->block = change->block == NOT_SENT ? NOT_SENT : 0;
    }
    history->stream = stream;
    history->blocks_read = 0;
    history_read_stream(history);
}

BlockNumber history_last_block(const History *history, unsigned count, ObjectId id)
{
    BlockNumber last = 0;
    for (unsigned i = 0; i < count; i++) {
        const Change *change = change_at(history, i);
        if (id == 0 || change->call->id == id || change->stamp.made == id)
            last = MAX(last, change->block);
    }
    return last;
}

uint64_t history_pending_bytes(History *history, BlockNumber confirmed)
{
    while (history->confirmed < history->sent &&
           change_at(history, history->confirmed)->block <= confirmed)
        history->confirmed++;
    uint64_t bytes = 0;
    for (unsigned i = history->confirmed; i < history->changes->len; i++) {
        const Change *change = change_at(history, i);
        if (change->answered && change->block > confirmed)
            bytes += change->window_bytes;
    }
    return bytes;
}

// Changes that entered in one event have no order that can be seen, and touch different objects.
Volume *history_replay(const History *history, BlockNumber end)
{
    Volume *volume = volume_copy(history->base);
    const Change *first_lost = NULL;
    for (unsigned i = 0; i < history->changes->len; i++) {
        const Change *change = change_at(history, i);
        if (change->block > end) {
            first_lost = first_lost ? first_lost : change;
            continue;
        }
        REQUIRE(!first_lost || !is_later(change->stamp.time, first_lost->stamp.time),
                "%s survives without the earlier %s", describe_call(change->call),
                describe_call(first_lost->call));
        model_change(volume, change->call, change->stamp);
    }
    volume_remove_orphans(volume);
    return volume;
}
