// A random legal configuration, with sizes small enough for a short run to reach their limits.
#pragma once

#include "cluster.h"

#define MOST_BRICKS 7
#define RETAINS_ALL 1000000

ClusterConfig random_config(World *world);
// Every brick is remote.
ClusterConfig random_shared_config(World *world);
MountConfig random_mount_config(World *world, const ClusterConfig *cluster);
LinkFaults random_link_faults(World *world);
