#pragma once

#include <mpi.h>

namespace opgrad::mpi {

// How many threads this rank should use: the cores that it may run on, divided by the ranks that
// may run there too. 0, for OpenMP's own setting, if OMP_NUM_THREADS is set. Every rank must call
// it.
int ShareOfCores(MPI_Comm ranks);

// Undoes mpirun's default binding, which leaves a rank of a small job one core of the machine. A
// binding that the user asked for stays. Threads that start later inherit the change.
void Unbind();

}  // namespace opgrad::mpi
