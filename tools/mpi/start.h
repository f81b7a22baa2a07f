#pragma once

namespace opgrad::mpi {

// How long a rank waits for the others, from OPGRAD_RANK_TIMEOUT.
double SecondsOfPatience();

// Returns the level of thread support. MPI's start waits for all ranks, even one that has already
// ended, and cannot be called off. So after `patience` seconds this ends the process.
int StartMpi(double patience);

}  // namespace opgrad::mpi
