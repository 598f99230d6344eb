#include "brick/disk/change.h"

#include "brick/disk/index.h"

#include <sys/stat.h>

void codec_key(Codec *codec, uint64_t *id_or_cookie)
{
    codec_u64(codec, id_or_cookie);
    codec_require(codec, *id_or_cookie > 0 && *id_or_cookie <= MAX_INDEX_KEY);
}

void codec_stamp(Codec *codec, Position *position)
{
    codec_position(codec, position);
    codec_require(codec, position->stream < MAX_INDEX_KEY && position->block < MAX_INDEX_KEY);
}

static bool is_type(uint32_t type)
{
    return type == S_IFREG || type == S_IFDIR || type == S_IFLNK || type == S_IFIFO ||
           type == S_IFSOCK || type == S_IFCHR || type == S_IFBLK;
}

static void removal_fields(Codec *codec, Change *change)
{
    Removal *removal = &change->removal;
    removal->id = change->id;
    removal->kind = codec_small(codec, removal->kind, REMOVAL_OF_CHUNKS);
    if (removal->kind == REMOVAL_OF_ENTRY) {
        codec_key(codec, &removal->first);
    } else if (removal->kind == REMOVAL_OF_CHUNKS) {
        codec_u64(codec, &removal->first);
        codec_u64(codec, &removal->beyond);
        codec_stamp(codec, &removal->position);
        codec_require(codec, removal->first < removal->beyond && removal->beyond <= MAX_CHUNKS);
    } else {
        codec_require(codec, removal->kind == REMOVAL_OF_OBJECT && removal->id != ROOT_ID);
    }
}

static void object_fields(Codec *codec, Change *change)
{
    codec_stamp(codec, &change->position);
    codec_attributes(codec, &change->attributes);
    uint32_t type = change->attributes.mode & S_IFMT;
    codec_require(codec, change->attributes.id == change->id &&
                             (change->id == ROOT_ID ? type == S_IFDIR : is_type(type)));
}

static void entry_fields(Codec *codec, Change *change)
{
    codec_stamp(codec, &change->position);
    codec_entry_name(codec, &change->name);
    codec_key(codec, &change->entry.cookie);
    codec_key(codec, &change->entry.child);
    codec_u32(codec, &change->entry.type);
    codec_require(codec, is_type(change->entry.type) && change->entry.child != ROOT_ID &&
                             change->entry.child != change->id &&
                             !(change->id == ROOT_ID && g_str_equal(change->name, RESERVED_NAME)));
}

static void chunk_fields(Codec *codec, Change *change)
{
    Chunk *chunk = &change->chunk;
    chunk->id = change->id;
    codec_stamp(codec, &chunk->changed);
    codec_u64(codec, &chunk->number);
    codec_u32(codec, &chunk->pages);
    PackedSums room;
    Bytes sums = chunk_pack_sums(chunk, &room);
    codec_bytes(codec, &sums);
    codec_require(codec, chunk->number < MAX_CHUNKS && chunk_unpack_sums(chunk, sums));
}

static void change_fields(Codec *codec, void *value)
{
    Change *change = value;
    change->kind = codec_small(codec, change->kind, CHANGE_CHUNK);
    codec_key(codec, &change->id);
    switch (change->kind) {
    case CHANGE_REMOVAL:
        removal_fields(codec, change);
        break;
    case CHANGE_OBJECT:
        object_fields(codec, change);
        break;
    case CHANGE_TARGET:
        codec_bytes(codec, &change->data);
        codec_require(codec, change->data.size > 0 && change->data.size <= MAX_TARGET_BYTES &&
                                 !memchr(change->data.data, 0, change->data.size));
        break;
    case CHANGE_XATTR:
        codec_name(codec, &change->name);
        codec_bytes(codec, &change->data);
        codec_require(codec, change->data.size <= MAX_XATTR_VALUE_BYTES);
        break;
    case CHANGE_ENTRY:
        entry_fields(codec, change);
        break;
    case CHANGE_CHUNK:
        chunk_fields(codec, change);
        break;
    default:
        codec_require(codec, false);
    }
}

void change_append(GByteArray *page, Change change)
{
    codec_append(page, change_fields, &change);
}

bool change_next(Codec *reader, Change *change)
{
    return codec_next(reader, change_fields, change, sizeof *change);
}
