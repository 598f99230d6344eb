// Passing troubles of single bricks, one after another at random times. Each heals by itself.
#pragma once

#include "cluster.h"

typedef struct Faults Faults;

Faults *faults_start(Cluster *cluster);
// Heals the present one, if any.
void faults_stop(Faults *faults);
