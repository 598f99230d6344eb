// The file is JSON, for people to read. Its checksum is of the values, so white space may change.
#include "brick/disk/identity_file.h"

#include "brick/disk/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <xxhash.h>

#define BRICK_FORMAT 1
#define MAX_IDENTITY_BYTES (16 * KIB)
#define SHOWN_PATH PRIVATE_NAME "/" IDENTITY_NAME

static void identity_fields(Codec *codec, void *value)
{
    codec_identity(codec, value);
}

// NULL if the identity breaks a rule.
static char *checksum_of(Identity identity)
{
    g_autoptr(GBytes) encoding = codec_encode(identity_fields, &identity);
    if (!codec_decode(encoding, identity_fields, &identity, sizeof identity))
        return NULL;
    Bytes bytes = bytes_of(encoding);
    return g_strdup_printf("%016" PRIx64, XXH3_64bits(bytes.data, bytes.size));
}

static bool parse_uuid(const json_t *value, Uuid *uuid)
{
    const char *text = json_string_value(value);
    if (!text || !g_uuid_string_is_valid(text))
        return json_is_null(value);
    g_strlcpy(uuid->text, text, sizeof uuid->text);
    return true;
}

static bool parse_members(const json_t *ids, Members *members)
{
    if (json_array_size(ids) > MAX_BRICKS)
        return false;
    for (unsigned i = 0; i < json_array_size(ids); i++) {
        if (!parse_uuid(json_array_get(ids, i), &members->ids[i]))
            return false;
    }
    return true;
}

static bool parse_identity(json_t *document, Identity *identity)
{
    json_t *volume = NULL;
    json_t *former_volume = NULL;
    json_t *brick = NULL;
    json_t *members = NULL;
    json_int_t number = 0;
    json_int_t stream = 0;
    json_int_t block = 0;
    const char *saved_checksum = NULL;
    if (json_unpack(document, "{s:o, s:o, s:o, s:I, s:o, s:[II], s:s}", "volume", &volume,
                    "former_volume", &former_volume, "brick", &brick, "number", &number, "members",
                    &members, "members_after", &stream, &block, "checksum", &saved_checksum) != 0)
        return false;
    *identity =
        (Identity){.number = (BrickNumber)number, .members.after = {(StreamId)stream, block}};
    if (number < 1 || number > RECRUIT || !parse_uuid(volume, &identity->volume) ||
        !parse_uuid(former_volume, &identity->former_volume) || !parse_uuid(brick, &identity->id) ||
        !parse_members(members, &identity->members))
        return false;
    g_autofree char *checksum = checksum_of(*identity);
    return g_strcmp0(checksum, saved_checksum) == 0;
}

bool identity_file_read(Descriptor private_directory, Identity *identity, GError **error)
{
    char text[MAX_IDENTITY_BYTES];
    g_auto(Descriptor) file = open_file(private_directory, IDENTITY_NAME, O_RDONLY, 0);
    ssize_t size = file < 0 ? -1 : read_at(file, text, sizeof text, 0);
    if (size < 0)
        return fail(error, errno,
                    "cannot read its " SHOWN_PATH " (%s); check the file and the disk",
                    g_strerror(errno));

    json_auto_t *document = json_loadb(text, (size_t)size, JSON_REJECT_DUPLICATES, NULL);
    json_int_t format = json_integer_value(json_object_get(document, "format"));
    if (format > BRICK_FORMAT)
        return fail(error, ENOTSUP,
                    "has format %lld, and this mwfs reads only format %d; use a newer mwfs",
                    (long long)format, BRICK_FORMAT);
    Identity found;
    if (format != BRICK_FORMAT || !parse_identity(document, &found))
        return fail(error, EUCLEAN, "has a damaged " SHOWN_PATH "; " CURE_FOR_LOST_IDENTITY);
    *identity = found;
    return true;
}

static json_t *uuid_json(const Uuid *uuid)
{
    return *uuid->text ? json_string(uuid->text) : json_null();
}

bool identity_file_write(Descriptor private_directory, const Identity *identity, GError **error)
{
    g_autofree char *checksum = checksum_of(*identity);
    if (!checksum)
        return fail(error, EINVAL, "cannot be given an identity that makes no sense");
    const Members *members = &identity->members;
    json_t *ids = json_array();
    for (unsigned i = 0; members_numbers(members) >> i != 0; i++)
        json_array_append_new(ids, uuid_json(&members->ids[i]));
    json_auto_t *document = json_pack(
        "{s:i, s:s, s:o, s:s, s:i, s:o, s:[II], s:s}", "format", BRICK_FORMAT, "volume",
        identity->volume.text, "former_volume", uuid_json(&identity->former_volume), "brick",
        identity->id.text, "number", (int)identity->number, "members", ids, "members_after",
        (json_int_t)members->after.stream, (json_int_t)members->after.block, "checksum", checksum);

    char text[MAX_IDENTITY_BYTES];
    size_t size = json_dumpb(document, text, sizeof text, JSON_INDENT(2));
    g_assert(size > 0 && size < sizeof text);
    text[size++] = '\n';
    return publish_file(private_directory, IDENTITY_NAME, (Bytes){(uint8_t *)text, size}) ||
           fail_errno(error, "cannot write " SHOWN_PATH);
}
