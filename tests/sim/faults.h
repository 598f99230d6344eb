// Passing troubles at random times, up to three at once. Each ends by itself.
#pragma once

#include "cluster.h"

typedef struct Faults Faults;

Faults *faults_start(Cluster *cluster);
// Ends the present ones, if any.
void faults_stop(Faults *faults);
