#include "wire/lock.h"

static void lock_fields(Codec *codec, void *item)
{
    Lock *lock = item;
    lock->type = codec_small(codec, lock->type, LOCK_EXCLUSIVE);
    codec_bool(codec, &lock->is_flock);
    codec_u64(codec, &lock->first);
    codec_u64(codec, &lock->last);
}

void lock_list_add(GByteArray *list, Lock lock)
{
    codec_append(list, lock_fields, &lock);
}

bool lock_list_next(Codec *reader, Lock *lock)
{
    return codec_next(reader, lock_fields, lock, sizeof *lock);
}
