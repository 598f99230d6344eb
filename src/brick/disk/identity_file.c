#include "brick/disk/identity_file.h"

#include "brick/disk/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>

#define BRICK_FORMAT 1
#define MAX_IDENTITY_BYTES (16 * KIB)
#define SHOWN_PATH PRIVATE_NAME "/" IDENTITY_NAME

static bool parse_uuid(const char *text, Uuid *uuid)
{
    if (!text || !g_uuid_string_is_valid(text))
        return false;
    g_strlcpy(uuid->text, text, sizeof uuid->text);
    return true;
}

static bool parse_members(const json_t *members, Identity *identity)
{
    if (json_array_size(members) > MAX_BRICKS)
        return false;
    for (unsigned i = 0; i < json_array_size(members); i++) {
        if (!parse_uuid(json_string_value(json_array_get(members, i)), &identity->members.ids[i]))
            return false;
    }
    return true;
}

static bool parse_identity(json_t *document, Identity *identity)
{
    const char *volume = NULL;
    const char *brick = NULL;
    json_int_t number = 0;
    json_t *members = NULL;
    if (json_unpack(document, "{s:s, s:s, s:I, s:o}", "volume", &volume, "brick", &brick, "number",
                    &number, "members", &members) != 0)
        return false;
    *identity = (Identity){.number = (BrickNumber)number};
    return parse_uuid(volume, &identity->volume) && parse_members(members, identity) &&
           parse_uuid(brick, &identity->id) && number >= 1 &&
           number == members_find(&identity->members, &identity->id);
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
    if (format != BRICK_FORMAT || !parse_identity(document, identity))
        return fail(error, EUCLEAN,
                    "has a damaged " SHOWN_PATH "; restore that file from a backup");
    return true;
}

bool identity_file_write(Descriptor private_directory, const Identity *identity, GError **error)
{
    json_t *members = json_array();
    for (unsigned i = 0; i < members_count(&identity->members); i++)
        json_array_append_new(members, json_string(identity->members.ids[i].text));
    json_auto_t *document = json_pack("{s:i, s:s, s:s, s:i, s:o}", "format", BRICK_FORMAT, "volume",
                                      identity->volume.text, "brick", identity->id.text, "number",
                                      (int)identity->number, "members", members);

    char text[MAX_IDENTITY_BYTES];
    size_t size = json_dumpb(document, text, sizeof text, JSON_INDENT(2));
    g_assert(size > 0 && size < sizeof text);
    text[size++] = '\n';
    return publish_file(private_directory, IDENTITY_NAME, (Bytes){(uint8_t *)text, size}) ||
           fail_errno(error, "cannot write " SHOWN_PATH);
}
