#include "net/address.h"

#include "base/path.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <sys/un.h>

#define UNIX_PREFIX "unix:"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_"

// Each of these returns what is wrong, or NULL.

static const char *parse_path(const char *path, Address *address)
{
    if (path[0] != '/')
        return "the path must be absolute";
    if (strlen(path) >= G_SIZEOF_MEMBER(struct sockaddr_un, sun_path))
        return "a socket's path may have at most 107 bytes";
    address->is_unix = true;
    g_strlcpy(address->host, path, sizeof address->host);
    return NULL;
}

static const char *parse_port(const char *text, Address *address)
{
    guint64 port = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT16, &port, NULL))
        return "the port must be a number from 1 to 65535";
    g_snprintf(address->port, sizeof address->port, "%u", (unsigned)port);
    return NULL;
}

static bool is_name(const char *text)
{
    return text[0] != '\0' && text[strspn(text, NAME_CHARACTERS)] == '\0';
}

static bool is_ipv6(const char *text)
{
    const char *zone = strchrnul(text, '%');
    g_autofree char *number = g_strndup(text, (size_t)(zone - text));
    struct in6_addr parsed;
    return inet_pton(AF_INET6, number, &parsed) == 1 && (*zone == '\0' || is_name(zone + 1));
}

static const char *parse_host_and_port(const char *text, Address *address)
{
    const char *colon = strrchr(text, ':');
    if (!colon || strchr(colon, ']'))
        return "it has no port";
    if (colon == text)
        return "it has no host";
    size_t brackets = text[0] == '[' && colon[-1] == ']';
    size_t length = (size_t)(colon - text) - 2 * brackets;
    if (length >= sizeof address->host)
        return "the host's name is too long";
    memcpy(address->host, text + brackets, length);
    if (brackets && !is_ipv6(address->host))
        return "only an IPv6 address goes in brackets";
    if (!brackets && (is_ipv6(address->host) || is_ipv6(text)))
        return "an IPv6 address needs brackets";
    if (!brackets && !is_name(address->host))
        return "a host's name has only letters, digits, dots, hyphens and underscores";
    return parse_port(colon + 1, address);
}

const char *brick_name_socket(const char *name)
{
    return g_str_has_prefix(name, UNIX_PREFIX) ? name + strlen(UNIX_PREFIX) : NULL;
}

bool address_parse(const char *text, Address *address, GError **error)
{
    *address = (Address){0};
    const char *problem = g_str_has_prefix(text, UNIX_PREFIX)
                              ? parse_path(text + strlen(UNIX_PREFIX), address)
                              : parse_host_and_port(text, address);
    return !problem || fail(error, EINVAL,
                            "'%s' is not an address: %s; give host:port, [v6]:port or unix:/path",
                            text, problem);
}

char *address_to_text(const Address *address)
{
    if (address->is_unix)
        return g_strconcat(UNIX_PREFIX, address->host, NULL);
    return g_strdup_printf(strchr(address->host, ':') ? "[%s]:%s" : "%s:%s", address->host,
                           address->port);
}

char *brick_name_parse(const char *typed, GError **error)
{
    g_autofree char *name = g_strchug(g_strdup(typed));
    if (*name == '/' || *name == '.' || !strchr(name, ':'))
        return path_absolute(name);
    return address_parse(g_strchomp(name), &(Address){0}, error) ? g_steal_pointer(&name) : NULL;
}
