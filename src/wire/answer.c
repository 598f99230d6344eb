#include "wire/answer.h"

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

void answer_add_attributes(GByteArray *answer, Attributes attributes)
{
    codec_append(answer, attributes_item, &attributes);
}

void answer_add_entry(GByteArray *answer, Entry entry)
{
    codec_append(answer, entry_item, &entry);
}

void answer_add_xattr(GByteArray *answer, Xattr xattr)
{
    codec_append(answer, xattr_item, &xattr);
}

void answer_add_range(GByteArray *answer, Range range)
{
    codec_append(answer, range_item, &range);
}

bool answer_next_attributes(Codec *reader, Attributes *attributes)
{
    return codec_next(reader, attributes_item, attributes, sizeof *attributes);
}

bool answer_next_entry(Codec *reader, Entry *entry)
{
    return codec_next(reader, entry_item, entry, sizeof *entry);
}

bool answer_next_xattr(Codec *reader, Xattr *xattr)
{
    return codec_next(reader, xattr_item, xattr, sizeof *xattr);
}

bool answer_next_range(Codec *reader, Range *range)
{
    return codec_next(reader, range_item, range, sizeof *range);
}
