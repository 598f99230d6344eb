// An administrator who adds, replaces and removes bricks at random times, and may think again.
#pragma once

#include "cluster.h"

typedef struct Operator Operator;

Operator *operator_start(Cluster *cluster);
// A change that is under way goes on.
void operator_stop(Operator *admin);

bool mount_is_changing_members(const Mount *mount);
