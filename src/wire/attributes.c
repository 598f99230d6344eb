#include "wire/attributes.h"

#include <string.h>

void codec_attributes(Codec *codec, Attributes *attributes)
{
    codec_u64(codec, &attributes->id);
    codec_u64(codec, &attributes->parent);
    codec_u64(codec, &attributes->size);
    codec_u64(codec, &attributes->allocated);
    codec_timestamp(codec, &attributes->atime);
    codec_timestamp(codec, &attributes->mtime);
    codec_timestamp(codec, &attributes->ctime);
    codec_u32(codec, &attributes->mode);
    codec_u32(codec, &attributes->uid);
    codec_u32(codec, &attributes->gid);
    codec_u32(codec, &attributes->links);
    codec_u32(codec, &attributes->device);
    codec_bool(codec, &attributes->sparse);
    codec_bool(codec, &attributes->has_xattrs);
    codec_require(codec, attributes->id != 0 && attributes->size <= MAX_FILE_BYTES);
}

void codec_entry_name(Codec *codec, const char **name)
{
    codec_name(codec, name);
    codec_require(codec,
                  !strchr(*name, '/') && strcmp(*name, ".") != 0 && strcmp(*name, "..") != 0);
}
