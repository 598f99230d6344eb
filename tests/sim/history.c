#include "history.h"

#include "describe.h"
#include "world.h"

History *history_new(Monitor *monitor, PeerId mount, StreamId stream, Chronicle *chronicle)
{
    History *history = g_new(History, 1);
    *history = (History){
        .monitor = monitor,
        .mount = mount,
        .stream = stream,
        .chronicle = chronicle_ref(chronicle),
        .volume = chronicle->volume,
        .changes = g_ptr_array_new(),
    };
    return history;
}

void history_free(History *history)
{
    chronicle_unref(history->chronicle);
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

Change *history_add(History *history, const Call *call, Timestamp time, ObjectId made)
{
    Change *change = chronicle_add(history->chronicle, history->mount, call, time, made);
    g_ptr_array_add(history->changes, change);
    size_t record_bytes = own_record_bytes(call) +
                          change->touched.count * record_size(&(Record){.type = RECORD_ATTRIBUTES});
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
    if (monitor_author(history->monitor, block->position) != history->mount)
        return;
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

static void end_stream(History *history)
{
    history_read_stream(history);
    BlockNumber end = monitor_end(history->monitor, history->stream);
    for (unsigned i = history->changes->len; i-- > 0;) {
        Change *change = change_at(history, i);
        change->block = change->block > end ? NOT_SENT : 0;
        if (change->block == NOT_SENT)
            history->sent = MIN(history->sent, i);
    }
}

void history_switch_stream(History *history, StreamId stream)
{
    end_stream(history);
    history->stream = stream;
    history->blocks_read = 0;
    history_read_stream(history);
}

// Changes that entered in one event have no order that can be seen.
bool history_cut(History *history)
{
    end_stream(history);
    const Change *first_lost = NULL;
    FOR_EACH_POINTER (Change, change, history->changes) {
        change->is_lost = change->block == NOT_SENT;
        if (change->is_lost && !first_lost)
            first_lost = change;
        REQUIRE(change->is_lost || !first_lost ||
                    !is_later(change->stamp.time, first_lost->stamp.time),
                "%s survives without the earlier %s", describe_call(change->call),
                describe_call(first_lost->call));
    }
    return first_lost;
}

static bool is_to(const Change *change, ObjectId id)
{
    return change->call->id == id || change->stamp.made == id;
}

bool history_has_lost(const History *history, ObjectId id)
{
    FOR_EACH_POINTER (Change, change, history->changes) {
        if (change->is_lost && is_to(change, id))
            return true;
    }
    return false;
}

BlockNumber history_last_block(const History *history, unsigned count)
{
    BlockNumber last = 0;
    for (unsigned i = 0; i < count; i++)
        last = MAX(last, change_at(history, i)->block);
    return last;
}

BlockNumber history_last_unconfirmed(const History *history, unsigned count, ObjectId id)
{
    BlockNumber last = 0;
    for (unsigned i = history->confirmed; i < count; i++) {
        if (is_to(change_at(history, i), id))
            last = MAX(last, change_at(history, i)->block);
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
