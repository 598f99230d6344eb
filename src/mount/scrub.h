// The daemon's part of a scrub. mwfsctl keeps its state, and asks for one step at a time.
#pragma once

#include "ctl/server.h"
#include "fs/fs.h"

// Each answers the request, as ctl/protocol.h says.
void scrub_weigh_volume(Fs *fs, const json_t *arguments, ControlRequest *request);
void scrub_step(Fs *fs, const json_t *arguments, ControlRequest *request);
