// The daemon's end of the control socket. Only the mount's owner and root are heard.
#pragma once

#include "base/error.h"

#include <ev.h>
#include <jansson.h>
#include <sys/types.h>

typedef struct ControlServer ControlServer;
typedef struct ControlRequest ControlRequest;

// Must lead to one control_reply or control_refuse, now or later, before the server is freed.
// `arguments` is the whole request, and is only borrowed.
typedef void ControlHandler(void *context, const char *command, const json_t *arguments,
                            ControlRequest *request);

// `device` is the mount's st_dev, by which mwfsctl finds the socket.
ControlServer *control_server_new(struct ev_loop *loop, dev_t device, ControlHandler *handler,
                                  void *context, GError **error);
// Tells each client of "wait" how the daemon ended: `failure` is NULL if it drained, and it
// `lingers` if a hung disk keeps its process from ending.
void control_server_free(ControlServer *server, const char *failure, bool lingers);

// Each ends the request, also if its client has gone. control_reply takes the reference.
void control_reply(ControlRequest *request, json_t *result);
void control_refuse(ControlRequest *request, const char *reason);
