// How the cores of a cluster reach each other. They use member numbers, and the network hosts.
#pragma once

#include "cluster.h"

Links links_of_mount(Mount *mount);
Links links_of_host(Host *host);
MessageHook deliver_in_cluster;
// Each link of the brick loses what is on it, and its other end is told.
void reset_all_links(Cluster *cluster, HostId brick);

static inline bool is_inside_mount(const Cluster *cluster, HostId brick)
{
    return cluster->config.inside_mount & brick_bit(brick);
}
