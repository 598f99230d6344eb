// mwfsctl's end of the control socket. Calls block, but never for long on a silent daemon.
#pragma once

#include "base/error.h"
#include "base/units.h"
#include "ctl/json.h"

#include <sys/types.h>

typedef struct ControlClient ControlClient;

// Good for one request. The error is ENOENT if there is no socket, and ECONNREFUSED if its daemon
// has died.
ControlClient *control_connect(uid_t owner, dev_t device, GError **error);
void control_client_free(ControlClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ControlClient, control_client_free)

// 0 if the daemon is in a PID namespace that this process cannot see into.
pid_t control_daemon_pid(const ControlClient *client);

// Each returns a result. The error is EREMOTE if the daemon refuses, ECONNRESET if it goes away,
// and ETIMEDOUT if it gives no sign of life.
json_t *control_ask(ControlClient *client, const char *command, GError **error);
// For the second answer to "wait", and the answer to control_send.
json_t *control_receive(ControlClient *client, Nanos patience, GError **error);

// `request` has the command and its arguments.
bool control_send(ControlClient *client, const json_t *request, GError **error);
// Whether the daemon has said its last within this time. A signal cuts the wait short.
bool control_has_hung_up(const ControlClient *client, Nanos patience);
