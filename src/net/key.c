// The file is one line of hexadecimal digits. Its text is only ever on the stack, and is wiped.
#include "net/key.h"

#include "base/log.h"
#include "base/random.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEY_DIGITS (2 * (size_t)KEY_BYTES)
#define MAX_FILE_TEXT_BYTES 4096

struct Key {
    uint8_t bytes[KEY_BYTES];
    Key *spare;
};

typedef struct Text {
    size_t size;
    uint8_t bytes[MAX_FILE_TEXT_BYTES + 1];
} Text;

static bool read_text(int fd, Text *text)
{
    while (text->size < sizeof text->bytes) {
        ssize_t got = read(fd, text->bytes + text->size, sizeof text->bytes - text->size);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return false;
        text->size += (size_t)MAX(got, 0);
    }
    return true;
}

static bool has_prefix(const Text *text, const char *prefix)
{
    return text->size >= strlen(prefix) && memcmp(text->bytes, prefix, strlen(prefix)) == 0;
}

// Leaves one byte for each character of UTF-16, and a space for any byte order mark.
static void undo_encoding(Text *text)
{
    size_t big_endian = has_prefix(text, "\xfe\xff");
    if ((big_endian || has_prefix(text, "\xff\xfe")) && text->size % 2 == 0) {
        text->size /= 2;
        for (size_t i = 0; i < text->size; i++) {
            const uint8_t *unit = text->bytes + 2 * i;
            text->bytes[i] = unit[1 - big_endian] == 0 ? unit[big_endian] : '?';
        }
        text->bytes[0] = ' ';
    } else if (has_prefix(text, "\xef\xbb\xbf")) {
        memset(text->bytes, ' ', 3);
    }
}

// Returns what is wrong, or NULL.
static const char *parse(Text *text, Key *key)
{
    if (text->size > MAX_FILE_TEXT_BYTES)
        return "it is far too long";
    undo_encoding(text);
    const uint8_t *start = text->bytes;
    const uint8_t *end = start + text->size;
    while (start < end && g_ascii_isspace(*start))
        start++;
    while (start < end && g_ascii_isspace(end[-1]))
        end--;
    size_t size = (size_t)(end - start);
    if (size == 0)
        return "it is empty";
    if (memchr(start, '\n', size))
        return "it has more than one line";
    for (size_t i = 0; i < size; i++) {
        if (!g_ascii_isxdigit(start[i]))
            return "it has other characters than hexadecimal digits";
    }
    if (size != KEY_DIGITS)
        return size < KEY_DIGITS ? "it is too short" : "it is too long";
    for (size_t i = 0; i < KEY_BYTES; i++)
        key->bytes[i] = (uint8_t)(g_ascii_xdigit_value((char)start[2 * i]) * 16 +
                                  g_ascii_xdigit_value((char)start[2 * i + 1]));
    return NULL;
}

static bool load(const char *path, int fd, Text *text, Key *key, GError **error)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !read_text(fd, text))
        return fail_errno(error, "cannot read the key file %s", path);
    const char *problem = parse(text, key);
    if (problem)
        return fail(error, EINVAL,
                    "%s is not a key file: %s; a key is one line of %zu hexadecimal digits, as "
                    "'mwfsctl keygen FILE' writes",
                    path, problem, KEY_DIGITS);
    if (S_ISREG(status.st_mode) && (status.st_mode & (S_IRGRP | S_IROTH)))
        log_warning("other users can read the key file %s; run: chmod 600 %s", path, path);
    return true;
}

Key *key_load(const char *path, GError **error)
{
    g_autoptr(Key) key = g_new0(Key, 1);
    Text text = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    bool loaded = load(path, fd, &text, key, error);
    explicit_bzero(&text, sizeof text);
    if (fd >= 0)
        close(fd);
    return loaded ? g_steal_pointer(&key) : NULL;
}

void key_free(Key *key)
{
    if (!key)
        return;
    key_free(key->spare);
    explicit_bzero(key, sizeof *key);
    g_free(key);
}

const uint8_t *key_bytes(const Key *key)
{
    return key->bytes;
}

void key_replace(Key *key, const uint8_t bytes[KEY_BYTES])
{
    memcpy(key->bytes, bytes, KEY_BYTES);
}

void key_set_spare(Key *key, Key *spare)
{
    key->spare = spare;
}

KeyName key_name(const Key *key)
{
    static const char purpose[] = "mwfs key name";
    g_autofree char *digest =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, key->bytes, KEY_BYTES, purpose, -1);
    KeyName name;
    g_snprintf(name.text, sizeof name.text, "mwfs-%.16s", digest);
    return name;
}

const Key *key_choose(const Key *key, Bytes name)
{
    KeyName spare = key->spare ? key_name(key->spare) : (KeyName){0};
    bool is_spare = key->spare && name.size == strlen(spare.text) &&
                    memcmp(name.data, spare.text, name.size) == 0;
    return is_spare ? key->spare : key;
}

static bool write_new_key(int fd)
{
    Key key;
    char line[KEY_DIGITS + 1];
    random_fill(key.bytes, sizeof key.bytes);
    for (size_t i = 0; i < KEY_BYTES; i++)
        g_snprintf(line + 2 * i, 3, "%02x", key.bytes[i]);
    line[KEY_DIGITS] = '\n';
    errno = ENOSPC; // what a short write means
    bool written = write(fd, line, sizeof line) == sizeof line;
    explicit_bzero(&key, sizeof key);
    explicit_bzero(line, sizeof line);
    return written;
}

bool key_generate(const char *path, GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EEXIST)
        return fail(error, EEXIST, "%s exists already; remove it first, or give another name",
                    path);
    if (fd < 0)
        return fail_errno(error, "cannot make the key file %s", path);
    bool written = fchmod(fd, 0600) == 0 && write_new_key(fd) && fsync(fd) == 0;
    if (!written) {
        fail_errno(error, "cannot write the key file %s", path);
        unlink(path);
    }
    close(fd);
    return written;
}
