#include "net/acceptor.h"

#include "net/endpoint.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <unistd.h>

struct Acceptor {
    unsigned count;
    Intake intakes[MAX_ENDPOINTS];
    SocketFile file; // zero for TCP
};

// Sets errno if it is not.
static bool is_free_to_take(const Endpoint *endpoint)
{
    struct stat status;
    if (lstat(endpoint->local.sun_path, &status) != 0)
        return errno == ENOENT;
    if (!S_ISSOCK(status.st_mode)) {
        errno = EEXIST;
        return false;
    }
    int probe = endpoint_socket(endpoint);
    if (probe < 0)
        return false;
    int code = connect(probe, &endpoint->any, endpoint->size) == 0 ? EADDRINUSE : errno;
    close(probe);
    errno = code == EAGAIN ? EADDRINUSE : code;
    return code == ECONNREFUSED;
}

static bool listen_at(Acceptor *acceptor, int fd, const Endpoint *endpoint)
{
    if (endpoint->any.sa_family == AF_UNIX) {
        acceptor->file.address = endpoint->local;
        return is_free_to_take(endpoint) && socket_file_listen(&acceptor->file, fd);
    }
    // A brick that restarts need not wait for its old connections to time out.
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    // [::] means IPv4 too, whatever the system's default.
    if (endpoint->any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    return bind(fd, &endpoint->any, endpoint->size) == 0 && listen(fd, LISTEN_BACKLOG) == 0;
}

// Returns the socket, or -1 and errno.
static int open_socket(Acceptor *acceptor, const Endpoint *endpoint)
{
    int fd = endpoint_socket(endpoint);
    if (fd < 0 || listen_at(acceptor, fd, endpoint))
        return fd;
    int code = errno;
    close(fd);
    errno = code;
    return -1;
}

Acceptor *acceptor_new(Reactor *reactor, const Address *address, Accepted *accepted, void *context,
                       GError **error)
{
    Endpoints endpoints;
    if (!endpoints_resolve(address, &endpoints, error))
        return NULL;
    Acceptor *acceptor = g_new0(Acceptor, 1);
    int code = EADDRNOTAVAIL;
    bool failed = false;
    for (unsigned i = 0; i < endpoints.count && !failed; i++) {
        int fd = open_socket(acceptor, &endpoints.items[i]);
        if (fd >= 0) {
            intake_start(&acceptor->intakes[acceptor->count++], reactor->loop, fd, accepted,
                         context);
            continue;
        }
        // A name may have addresses that this host has not, as localhost does where IPv6 is off.
        code = errno;
        failed = code != EADDRNOTAVAIL && code != EAFNOSUPPORT;
    }
    if (!failed && acceptor->count > 0)
        return acceptor;
    g_autofree char *text = address_to_text(address);
    fail(error, code, "cannot listen at %s: %s", text, g_strerror(code));
    acceptor_free(acceptor);
    return NULL;
}

void acceptor_free(Acceptor *acceptor)
{
    if (acceptor->file.inode != 0)
        socket_file_remove(&acceptor->file);
    for (unsigned i = 0; i < acceptor->count; i++) {
        intake_stop(&acceptor->intakes[i]);
        close(acceptor->intakes[i].acceptable.fd);
    }
    g_free(acceptor);
}
