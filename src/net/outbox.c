#include "net/outbox.h"

#include "net/link_speed.h"

#include <string.h>

typedef struct Parcel {
    GList link;
    Block *block;
    GBytes *payload;
    Bytes bulk;
    bool is_receipt;
    size_t head_size;
    uint8_t head[];
} Parcel;

static size_t wire_size(const Parcel *parcel)
{
    return parcel->head_size + parcel->bulk.size;
}

static size_t memory_size(const Parcel *parcel)
{
    return sizeof *parcel + wire_size(parcel);
}

static size_t bare_size(const Parcel *parcel)
{
    return parcel->block || parcel->payload ? 0 : memory_size(parcel);
}

static Parcel *parcel_new(const Frame *frame)
{
    uint8_t head[MAX_FRAME_HEAD_BYTES];
    size_t head_size = frame_encode_head(frame, head);
    const Message *message = &frame->message;
    Parcel *parcel = g_malloc(sizeof *parcel + head_size);
    *parcel = (Parcel){.link.data = parcel,
                       .block = message->block ? block_ref(message->block) : NULL,
                       .payload = message->payload ? g_bytes_ref(message->payload) : NULL,
                       .bulk = frame_bulk(frame),
                       .is_receipt = frame->kind == FRAME_RECEIPT,
                       .head_size = head_size};
    memcpy(parcel->head, head, head_size);
    return parcel;
}

static bool keeps_lease(const Frame *frame)
{
    MessageType type = frame->message.type;
    return frame->kind == FRAME_MESSAGE &&
           (type == MESSAGE_RENEW || type == MESSAGE_RENEWED || type == MESSAGE_NOTE);
}

// The first that has not begun to leave, or NULL.
static GList *first_large_parcel(const Outbox *outbox)
{
    GList *link = g_list_nth(outbox->parcels.head, outbox->written > 0);
    while (link && ((const Parcel *)link->data)->bulk.size < LARGE_BULK_BYTES)
        link = link->next;
    return link;
}

void outbox_add(Outbox *outbox, const Frame *frame)
{
    Parcel *parcel = parcel_new(frame);
    outbox->bytes += memory_size(parcel);
    outbox->bare_bytes += bare_size(parcel);
    if (parcel->is_receipt) {
        g_assert(!outbox->has_receipt);
        outbox->has_receipt = true;
        g_queue_push_nth_link(&outbox->parcels, outbox->written > 0, &parcel->link);
    } else if (keeps_lease(frame) && parcel->bulk.size < LARGE_BULK_BYTES) {
        g_queue_insert_before_link(&outbox->parcels, first_large_parcel(outbox), &parcel->link);
    } else {
        g_queue_push_tail_link(&outbox->parcels, &parcel->link);
    }
}

static void drop_first(Outbox *outbox)
{
    Parcel *parcel = g_queue_pop_head_link(&outbox->parcels)->data;
    outbox->bytes -= memory_size(parcel);
    outbox->bare_bytes -= bare_size(parcel);
    outbox->has_receipt &= !parcel->is_receipt;
    block_unref(parcel->block);
    g_bytes_unref(parcel->payload);
    g_free(parcel);
}

void outbox_clear(Outbox *outbox)
{
    while (!outbox_is_empty(outbox))
        drop_first(outbox);
    outbox->written = 0;
}

size_t outbox_peek(const Outbox *outbox, struct iovec *pieces, size_t capacity)
{
    size_t count = 0;
    size_t skip = outbox->written;
    for (const GList *link = outbox->parcels.head; link && count < capacity; link = link->next) {
        const Parcel *parcel = link->data;
        const Bytes parts[] = {{parcel->head, parcel->head_size}, parcel->bulk};
        for (size_t i = 0; i < G_N_ELEMENTS(parts) && count < capacity; i++) {
            if (skip < parts[i].size)
                pieces[count++] =
                    (struct iovec){(void *)(parts[i].data + skip), parts[i].size - skip};
            skip -= MIN(skip, parts[i].size);
        }
    }
    return count;
}

void outbox_consume(Outbox *outbox, size_t size)
{
    outbox->written += size;
    while (outbox->written > 0) {
        size_t first_size = wire_size(g_queue_peek_head(&outbox->parcels));
        if (outbox->written < first_size)
            return;
        outbox->written -= first_size;
        drop_first(outbox);
    }
}
