// A change of members as mwfsctl asks for it: looking at the new brick, making it the recruit,
// following the core, and letting go of the brick that has left. There is one at a time.
#pragma once

#include "ctl/report.h"
#include "ctl/server.h"
#include "mount/volume.h"

typedef struct Changeover Changeover;

Changeover *changeover_new(Volume *volume, Fs *fs);
// Answers the request of one that is under way.
void changeover_free(Changeover *change);

// With no `number` it adds a brick, and with no `address` it removes one.
// The request is answered when the change is over.
void changeover_begin(Changeover *change, uint64_t number, const char *address,
                      ControlRequest *request);
bool changeover_cancel(Changeover *change, GError **error);
ChangeReport changeover_report(const Changeover *change);
