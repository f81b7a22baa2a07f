#pragma once

#include <mpi.h>

#include <span>

namespace opgrad::mpi {

// Throws an Error unless `status` is MPI_SUCCESS.
void Check(int status);

// Whether all `requests` are complete. It does not wait.
bool Done(std::span<MPI_Request> requests);

}  // namespace opgrad::mpi
