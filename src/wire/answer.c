#include "wire/answer.h"

#include <string.h>

typedef void ItemCodec(Codec *codec, void *item);

static void attributes_item(Codec *codec, void *item)
{
    codec_attributes(codec, item);
}

static void entry_item(Codec *codec, void *item)
{
    Entry *entry = item;
    codec_entry_name(codec, &entry->name);
    codec_u64(codec, &entry->cookie);
    codec_attributes(codec, &entry->attributes);
}

static void xattr_item(Codec *codec, void *item)
{
    Xattr *xattr = item;
    codec_name(codec, &xattr->name);
    codec_bytes(codec, &xattr->value);
}

static void range_item(Codec *codec, void *item)
{
    codec_range(codec, item);
}

static void add(GByteArray *answer, ItemCodec *fields, void *item)
{
    Codec measurer = codec_measurer();
    fields(&measurer, item);
    size_t at = answer->len;
    g_byte_array_set_size(answer, (guint)(at + measurer.at));
    Codec writer = codec_writer(answer->data + at, measurer.at);
    fields(&writer, item);
}

static bool next(Codec *reader, ItemCodec *fields, void *item, size_t item_size)
{
    if (!codec_has_more(reader))
        return false;
    memset(item, 0, item_size);
    fields(reader, item);
    return !reader->failed;
}

void answer_add_attributes(GByteArray *answer, Attributes attributes)
{
    add(answer, attributes_item, &attributes);
}

void answer_add_entry(GByteArray *answer, Entry entry)
{
    add(answer, entry_item, &entry);
}

void answer_add_xattr(GByteArray *answer, Xattr xattr)
{
    add(answer, xattr_item, &xattr);
}

void answer_add_range(GByteArray *answer, Range range)
{
    add(answer, range_item, &range);
}

bool answer_next_attributes(Codec *reader, Attributes *attributes)
{
    return next(reader, attributes_item, attributes, sizeof *attributes);
}

bool answer_next_entry(Codec *reader, Entry *entry)
{
    return next(reader, entry_item, entry, sizeof *entry);
}

bool answer_next_xattr(Codec *reader, Xattr *xattr)
{
    return next(reader, xattr_item, xattr, sizeof *xattr);
}

bool answer_next_range(Codec *reader, Range *range)
{
    return next(reader, range_item, range, sizeof *range);
}
