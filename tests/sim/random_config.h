// A random legal configuration, with sizes small enough for a short run to reach their limits.
#pragma once

#include "cluster.h"

#define MOST_BRICKS 7
#define RETAINS_ALL 1000000

ClusterConfig random_config(World *world);
LinkFaults random_link_faults(World *world);
