#include "wire/record.h"

#include <string.h>

void codec_range(Codec *codec, Range *range)
{
    codec_u64(codec, &range->offset);
    codec_u64(codec, &range->length);
    codec_require(codec, range->offset <= MAX_FILE_BYTES &&
                             range->length <= MAX_FILE_BYTES - range->offset);
}

static void codec_write(Codec *codec, WriteRecord *write, Bytes *data)
{
    codec_u64(codec, &write->offset);
    codec_u64(codec, &write->size);
    codec_u64(codec, &write->allocated);
    codec_timestamp(codec, &write->time);
    codec_bool(codec, &write->sparse);
    codec_bool(codec, &write->fresh);
    codec_bytes(codec, data);
    codec_require(codec, write->size <= MAX_FILE_BYTES && write->offset <= write->size &&
                             data->size <= write->size - write->offset);
}

static void codec_move(Codec *codec, MoveRecord *move)
{
    codec_entry_name(codec, &move->name);
    codec_u64(codec, &move->new_directory);
    codec_entry_name(codec, &move->new_name);
    codec_u64(codec, &move->cookie);
    codec_bool(codec, &move->exchange);
}

static void codec_fields(Codec *codec, Record *record)
{
    switch (record->type) {
    case RECORD_TARGET:
        codec_bytes(codec, &record->data);
        codec_require(codec, record->data.size > 0 && record->data.size <= MAX_TARGET_BYTES &&
                                 !memchr(record->data.data, 0, record->data.size));
        break;
    case RECORD_DESTROY:
        break;
    case RECORD_WRITE:
        codec_write(codec, &record->write, &record->data);
        break;
    case RECORD_TRUNCATE:
    case RECORD_PUNCH:
    case RECORD_ALLOCATE:
        codec_range(codec, &record->range);
        break;
    case RECORD_LINK:
        codec_entry_name(codec, &record->link.name);
        codec_u64(codec, &record->link.child);
        codec_u64(codec, &record->link.cookie);
        break;
    case RECORD_UNLINK:
        codec_entry_name(codec, &record->link.name);
        break;
    case RECORD_MOVE:
        codec_move(codec, &record->move);
        break;
    case RECORD_SET_XATTR:
        codec_name(codec, &record->xattr_name);
        codec_bytes(codec, &record->data);
        codec_require(codec, record->data.size <= MAX_XATTR_VALUE_BYTES);
        break;
    case RECORD_REMOVE_XATTR:
        codec_name(codec, &record->xattr_name);
        break;
    default:
        codec_require(codec, false);
    }
}

void codec_record(Codec *codec, Record *record)
{
    uint8_t type = (uint8_t)record->type;
    codec_u8(codec, &type);
    record->type = type;
    if (record->type == RECORD_ATTRIBUTES) {
        codec_attributes(codec, &record->attributes);
        record->id = record->attributes.id;
    } else {
        codec_u64(codec, &record->id);
        codec_fields(codec, record);
    }
}

size_t record_size(const Record *record)
{
    Codec measurer = codec_measurer();
    Record copy = *record;
    codec_record(&measurer, &copy);
    return measurer.at;
}

bool record_next(Codec *reader, Record *record)
{
    if (!codec_has_more(reader))
        return false;
    memset(record, 0, sizeof *record);
    codec_record(reader, record);
    return !reader->failed;
}
