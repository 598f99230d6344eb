// The fake store's side of healing; brick/disk/store.h has the rules. Payloads never leave the
// process, so they hold pointers.
#pragma once

#include "brick/job.h"
#include "fake_store.h"

// Runs a job from JOB_LIST_CHANGES on. A page or a request has up to `batch` items.
void fake_heal_run(FakeStore *store, Job *job, unsigned batch);
