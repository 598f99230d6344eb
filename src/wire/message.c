#include "wire/message.h"

Message *message_copy(const Message *message)
{
    if (message->block)
        block_ref(message->block);
    if (message->payload)
        g_bytes_ref(message->payload);
    return g_memdup2(message, sizeof *message);
}

void message_free(Message *message)
{
    block_unref(message->block);
    g_bytes_unref(message->payload);
    g_free(message);
}

static void codec_held_block(Codec *codec, HeldBlock *block)
{
    codec_u64(codec, &block->number);
    codec_bool(codec, &block->ends_call);
}

void block_list_add(GByteArray *list, HeldBlock block)
{
    uint8_t item[sizeof block];
    Codec writer = codec_writer(item, sizeof item);
    codec_held_block(&writer, &block);
    g_byte_array_append(list, item, (guint)writer.at);
}

bool block_list_next(Codec *reader, HeldBlock *block)
{
    if (!codec_has_more(reader))
        return false;
    *block = (HeldBlock){0};
    codec_held_block(reader, block);
    return !reader->failed;
}

bool message_is_for_fellows(MessageType type)
{
    return type == MESSAGE_HELLO || type == MESSAGE_WELCOME || type == MESSAGE_BLOCK ||
           type == MESSAGE_CONFIRM || (type >= MESSAGE_PULL && type <= MESSAGE_SUPPLY);
}
