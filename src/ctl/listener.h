// The listening control socket and its name.
//
// The kernel gives a device number out again as soon as a mount is gone, while its daemon may still
// be draining. So a new listener takes over the name, and an old one removes the name only if it
// still leads to its own socket. A lock on the directory keeps the two steps apart.
#pragma once

#include "base/error.h"
#include "net/listening.h"

typedef struct ControlListener {
    int fd; // does not block
    int directory_fd;
    SocketFile file;
} ControlListener;

bool control_listener_open(ControlListener *listener, dev_t device, GError **error);
void control_listener_close(ControlListener *listener);
