// Agreeing on features with the kernel.
//
// libfuse 3.14 cannot ask for three that matter, and hides some flags of READ and WRITE. So its
// INIT reply passes through a hook that adds their bits, and those flags are read from the request.
#include "fuse/state.h"

#include "base/process.h"

#include <linux/fuse.h>
#include <sys/uio.h>
#include <unistd.h>

#ifndef FUSE_DIRECT_IO_ALLOW_MMAP
#define FUSE_DIRECT_IO_ALLOW_MMAP (1ULL << 36)
#endif
#ifndef FUSE_INIT_EXT
#define FUSE_INIT_EXT (1 << 30)
#endif

// Without the first, each cached write costs a second request, for security.capability.
#define EXTRA_FLAGS                                                                                \
    (FUSE_HANDLE_KILLPRIV_V2 | FUSE_PARALLEL_DIROPS | FUSE_INIT_EXT | FUSE_DIRECT_IO_ALLOW_MMAP)

static const void *request_body(const Session *session)
{
    return (const struct fuse_in_header *)session->buffer.mem + 1;
}

static uint64_t offered_flags(const Session *session)
{
    const struct fuse_init_in *offer = request_body(session);
    return offer->flags | (offer->flags & FUSE_INIT_EXT ? (uint64_t)offer->flags2 << 32 : 0);
}

void negotiate(void *context, struct fuse_conn_info *connection)
{
    Session *session = context;
    session->offered_flags = offered_flags(session);
    if (g_getenv("MWFS_NO_DIRECT_MMAP"))
        session->offered_flags &= ~FUSE_DIRECT_IO_ALLOW_MMAP;
    session->awaits_init_reply = true;
    session->state = SESSION_SERVING;

    connection->want |=
        connection->capable & (FUSE_CAP_POSIX_ACL | FUSE_CAP_DONT_MASK | FUSE_CAP_CACHE_SYMLINKS);
    // O_TRUNC then comes as a SETATTR, which carries the rules for set-id bits.
    connection->want &= ~(FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_HANDLE_KILLPRIV);
    // The kernel would send O_DIRECT in the background, where no signal can interrupt it.
    connection->want &= ~FUSE_CAP_ASYNC_DIO;
    // Older kernels may keep cached pages that a direct write has made stale.
    if (kernel_is_at_least("7.3"))
        connection->want &= ~FUSE_CAP_AUTO_INVAL_DATA;
    connection->time_gran = 1;
    connection->max_background = MAX_BACKGROUND_REQUESTS;
}

static ssize_t write_to_kernel(int device, struct iovec *parts, int count, void *context)
{
    Session *session = context;
    // The notifier's thread comes here too, but only after the handshake.
    if (session->awaits_init_reply) {
        session->awaits_init_reply = false;
        if (count == 2 && parts[1].iov_len == sizeof(struct fuse_init_out)) {
            struct fuse_init_out *reply = parts[1].iov_base;
            uint64_t extra = session->offered_flags & EXTRA_FLAGS;
            reply->flags |= (uint32_t)extra;
            reply->flags2 |= (uint32_t)(extra >> 32);
        }
    }
    return writev(device, parts, count);
}

static ssize_t read_from_kernel(int device, void *bytes, size_t size, void *context G_GNUC_UNUSED)
{
    return read(device, bytes, size);
}

bool install_handshake_hook(Session *session)
{
    static const struct fuse_custom_io hook = {.writev = write_to_kernel, .read = read_from_kernel};
    return fuse_session_custom_io(session->fuse, &hook, fuse_session_fd(session->fuse)) == 0;
}

bool write_drops_set_id(const Session *session)
{
    const struct fuse_write_in *write = request_body(session);
    return write->write_flags & FUSE_WRITE_KILL_SUIDGID;
}

// Only a request that goes past the cache names the caller's lock owner.
bool is_for_page_cache(const Session *session)
{
    const struct fuse_in_header *header = session->buffer.mem;
    const struct fuse_read_in *read = request_body(session);
    const struct fuse_write_in *write = request_body(session);
    return header->opcode == FUSE_READ ? !(read->read_flags & FUSE_READ_LOCKOWNER)
                                       : !(write->write_flags & FUSE_WRITE_LOCKOWNER);
}

bool can_map_direct_files(const Session *session)
{
    return session->offered_flags & FUSE_DIRECT_IO_ALLOW_MMAP;
}

// Both came with Linux 6.6.
bool direct_writes_drop_pages(const Session *session)
{
    return can_map_direct_files(session);
}
