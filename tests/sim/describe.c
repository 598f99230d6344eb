#include "describe.h"

#define NAMED(prefix, name) [prefix##_##name] = #name

static const char *const record_names[] = {
    NAMED(RECORD, ATTRIBUTES), NAMED(RECORD, TARGET),    NAMED(RECORD, DESTROY),
    NAMED(RECORD, WRITE),      NAMED(RECORD, TRUNCATE),  NAMED(RECORD, PUNCH),
    NAMED(RECORD, ALLOCATE),   NAMED(RECORD, LINK),      NAMED(RECORD, UNLINK),
    NAMED(RECORD, MOVE),       NAMED(RECORD, SET_XATTR), NAMED(RECORD, REMOVE_XATTR),
};

static const char *const message_names[] = {
    NAMED(MESSAGE, HELLO),  NAMED(MESSAGE, WELCOME),      NAMED(MESSAGE, OPEN),
    NAMED(MESSAGE, OPENED), NAMED(MESSAGE, BLOCK),        NAMED(MESSAGE, CONFIRM),
    NAMED(MESSAGE, COMMIT), NAMED(MESSAGE, PROGRESS),     NAMED(MESSAGE, QUERY),
    NAMED(MESSAGE, ANSWER), NAMED(MESSAGE, FENCE),        NAMED(MESSAGE, FENCED),
    NAMED(MESSAGE, FETCH),  NAMED(MESSAGE, FETCHED),      NAMED(MESSAGE, COPY),
    NAMED(MESSAGE, COPIED), NAMED(MESSAGE, ACCEPT),       NAMED(MESSAGE, ACCEPTED),
    NAMED(MESSAGE, END),    NAMED(MESSAGE, FINISHED),     NAMED(MESSAGE, REFUSED),
    NAMED(MESSAGE, FAILED), NAMED(MESSAGE, CATCH_UP),     NAMED(MESSAGE, DISTRUST),
    NAMED(MESSAGE, VOUCH),  NAMED(MESSAGE, LIST_CHANGES), NAMED(MESSAGE, CHANGES),
    NAMED(MESSAGE, WANT),   NAMED(MESSAGE, SUPPLY),       NAMED(MESSAGE, PULL),
    NAMED(MESSAGE, PULLED), NAMED(MESSAGE, RENEW),        NAMED(MESSAGE, RENEWED),
    NAMED(MESSAGE, NOTE),
};

static const char *const note_names[] = {
    NAMED(NOTE, WANT_TURN), NAMED(NOTE, TURN_SOON), NAMED(NOTE, TURN),       NAMED(NOTE, ASK),
    NAMED(NOTE, PUT_OFF),   NAMED(NOTE, GRANT),     NAMED(NOTE, LOCKS_FREE),
};

static const char *const query_names[] = {
    NAMED(QUERY, ATTRIBUTES), NAMED(QUERY, LOOKUP), NAMED(QUERY, LIST),   NAMED(QUERY, READ),
    NAMED(QUERY, TARGET),     NAMED(QUERY, XATTRS), NAMED(QUERY, RANGES), NAMED(QUERY, ORPHANS),
};

static const char *const call_names[] = {
    NAMED(CALL, LOOKUP),    NAMED(CALL, MAKE),        NAMED(CALL, LINK),     NAMED(CALL, UNLINK),
    NAMED(CALL, RMDIR),     NAMED(CALL, RENAME),      NAMED(CALL, LIST),     NAMED(CALL, READLINK),
    NAMED(CALL, GETATTR),   NAMED(CALL, SETATTR),     NAMED(CALL, READ),     NAMED(CALL, WRITE),
    NAMED(CALL, FALLOCATE), NAMED(CALL, SEEK),        NAMED(CALL, GETXATTR), NAMED(CALL, LISTXATTR),
    NAMED(CALL, SETXATTR),  NAMED(CALL, REMOVEXATTR), NAMED(CALL, FLUSH),    NAMED(CALL, FSYNC),
    NAMED(CALL, SYNC),      NAMED(CALL, OPEN),        NAMED(CALL, LOCK),     NAMED(CALL, TEST_LOCK),
};

const char *record_type_name(RecordType type)
{
    return record_names[type];
}

// Leaves out what is zero.
static void add(GString *text, const char *label, uint64_t value)
{
    if (value != 0)
        g_string_append_printf(text, " %s=%" PRIu64, label, value);
}

static void add_hex(GString *text, const char *label, uint64_t value)
{
    if (value != 0)
        g_string_append_printf(text, " %s=0x%" PRIx64, label, value);
}

static void add_marks(GString *text, Marks marks)
{
    add(text, "committed", marks.committed);
    add(text, "released", marks.released);
}

static void add_health(GString *text, Health health)
{
    add(text, "doubted", health.doubted);
    add(text, "healing", health.healing);
    add(text, "wanted", health.wanted_bytes);
}

static void add_stream_fields(GString *text, const Message *message)
{
    switch (message->type) {
    case MESSAGE_BLOCK:
        add_hex(text, "duty", message->delivery.duty);
        add(text, "count", message->delivery.count);
        add(text, "stable", message->delivery.stable);
        add_marks(text, message->delivery.marks);
        break;
    case MESSAGE_CONFIRM:
        add(text, "block", message->confirm.number);
        add_hex(text, "holders", message->confirm.holders.bricks);
        break;
    case MESSAGE_COMMIT:
        add(text, "through", message->commit.through);
        add(text, "apply", message->commit.apply);
        add(text, "probe", message->commit.probe);
        add(text, "sent", message->commit.sent);
        add(text, "sole-turn", message->commit.sole_turn);
        add_marks(text, message->commit.marks);
        break;
    case MESSAGE_OPENED:
    case MESSAGE_PROGRESS:
        add(text, "held", message->progress.held);
        add(text, "durable", message->progress.durable);
        add(text, "applied", message->progress.applied);
        add_hex(text, "unreachable", message->progress.unreachable);
        add(text, "sole-turn", message->progress.sole_turn);
        add_health(text, message->progress.health);
        break;
    case MESSAGE_CATCH_UP:
        add_marks(text, message->catch_up.marks);
        break;
    case MESSAGE_NOTE:
        g_string_append_printf(text, " %s", note_names[message->note.kind]);
        add_hex(text, "to", message->note.to & UINT16_MAX);
        add_hex(text, "from", message->sender & UINT16_MAX);
        add(text, "serial", message->note.serial);
        add_hex(text, "key", message->note.key);
        add(text, "age", message->note.age);
        add(text, "exclusive", message->note.exclusive);
        add(text, "released", message->note.released);
        add(text, "open", message->note.is_open);
        break;
    case MESSAGE_RENEW:
        add(text, "since", message->renew.since);
        add(text, "leaves", message->renew.leaves);
        add_hex(text, "shuns", message->renew.shunned & UINT16_MAX);
        break;
    case MESSAGE_RENEWED:
        add(text, "granted", message->renewed.granted);
        add(text, "sole", message->renewed.sole);
        add_hex(text, "expired", message->renewed.roll.expired);
        break;
    case MESSAGE_OPEN:
        for (uint32_t i = 0; i < message->tenants.count; i++) {
            const Tenant *tenant = &message->tenants.list[i];
            add_hex(text, tenant->lease_ms ? "mount" : "left", tenant->token & UINT16_MAX);
            add(text, "since", tenant->since);
        }
        break;
    case MESSAGE_PULL:
        add(text, "number", message->pull.number);
        break;
    case MESSAGE_CHANGES:
        add(text, "in", message->changes.position.stream);
        add(text, "at", message->changes.position.block);
        add(text, "at-end", message->changes.at_end);
        add(text, "too-old", message->changes.too_old);
        break;
    case MESSAGE_PULLED:
        add(text, "committed", message->pulled.committed);
        add(text, "ended", message->pulled.ended);
        add(text, "forgotten", message->pulled.forgotten);
        break;
    case MESSAGE_QUERY:
        g_string_append_printf(text, " %s", query_names[message->question.query.type]);
        add_hex(text, "id", message->question.query.id);
        add(text, "from", message->question.query.from);
        add(text, "needs", message->question.needs);
        add(text, "tag", message->question.tag);
        break;
    case MESSAGE_ANSWER:
        add(text, "tag", message->answer.tag);
        add(text, "error", (uint64_t)message->answer.error);
        break;
    default:
        break;
    }
}

static void add_seal_fields(GString *text, const Message *message)
{
    switch (message->type) {
    case MESSAGE_WELCOME:
        add(text, "in", message->standing.stream);
        add(text, "committed", message->standing.committed);
        add(text, "held", message->standing.held);
        add(text, "applied", message->standing.applied);
        add(text, "ended", message->standing.ended);
        add(text, "finished", message->standing.finished);
        add(text, "sole", message->standing.sole);
        add(text, "no-index", !message->standing.has_index);
        add_health(text, message->standing.health);
        break;
    case MESSAGE_ACCEPT:
        add(text, "end", message->proposal.end);
        add(text, "changes", message->proposal.change.number);
        break;
    case MESSAGE_FENCED:
        add(text, "applied", message->fenced.applied);
        add(text, "accepted-end", message->fenced.state.accepted_end);
        add(text, "ended", message->fenced.state.ended);
        break;
    case MESSAGE_FETCH:
    case MESSAGE_FETCHED:
    case MESSAGE_COPIED:
    case MESSAGE_END:
        add(text, "number", message->number);
        break;
    case MESSAGE_REFUSED:
        add_hex(text, "fence", message->fence);
        break;
    default:
        break;
    }
}

char *describe_message(const Message *message)
{
    GString *text = g_string_new(message_names[message->type]);
    add(text, "stream", message->stream);
    add(text, "relay", message->relay);
    add_hex(text, "ballot", message->ballot);
    if (message->block) {
        add(text, "block", message->block->position.block);
        add(text, "bytes", message->block->size);
        add(text, "unfinished", !message->block->ends_call);
    }
    add_stream_fields(text, message);
    add_seal_fields(text, message);
    add(text, "payload", bytes_of(message->payload).size);
    return g_string_free(text, FALSE);
}

char *describe_call(const Call *call)
{
    GString *text = g_string_new(call_names[call->type]);
    add_hex(text, "id", call->id);
    if (call->name)
        g_string_append_printf(text, " name=%.20s", call->name);
    add_hex(text, "other", call->other);
    if (call->other_name)
        g_string_append_printf(text, " other-name=%.20s", call->other_name);
    add_hex(text, "flags", call->flags);
    add(text, "bytes", call->data.size);
    if (call->type == CALL_MAKE) {
        g_string_append_printf(text, " mode=%o", call->make.mode);
    } else if (call->type == CALL_SETATTR) {
        add_hex(text, "fields", call->change.fields);
        add(text, "size", call->change.size);
    } else if (call->type == CALL_LOCK || call->type == CALL_TEST_LOCK) {
        add(text, "type", call->lock.type);
        add(text, "flock", call->lock.is_flock);
        add(text, "first", call->lock.first);
        add(text, "last", call->lock.last);
        add(text, "owner", call->lock.owner);
        add(text, "waits", call->waits);
    } else if (call->type == CALL_LIST) {
        add_hex(text, "after", call->list.after);
        add(text, "limit", call->list.limit);
    } else {
        add(text, "offset", call->range.offset);
        add(text, "length", call->range.length);
    }
    return g_string_free(text, FALSE);
}
