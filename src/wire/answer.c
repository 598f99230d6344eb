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

static void piece_item(Codec *codec, void *item)
{
    Piece *piece = item;
    codec_u64(codec, &piece->at.id);
    codec_u64(codec, &piece->at.within);
    codec_u64(codec, &piece->next.id);
    codec_u64(codec, &piece->next.within);
    codec_require(codec, scrub_cursor_is_before(piece->at, piece->next));
    codec_position(codec, &piece->changed);
    codec_u64(codec, &piece->digest);
    codec_u64(codec, &piece->weight);
    piece->flaw = codec_small(codec, piece->flaw, FLAW_NAMES);
    codec_bytes(codec, &piece->path);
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

void answer_add_piece(GByteArray *answer, Piece piece)
{
    codec_append(answer, piece_item, &piece);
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

bool answer_next_piece(Codec *reader, Piece *piece)
{
    return codec_next(reader, piece_item, piece, sizeof *piece);
}
