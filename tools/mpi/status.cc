#include "opgrad/tools/mpi/status.h"

#include "opgrad/framework/core/error.h"

namespace opgrad::mpi {

void Check(int status) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(status, text, &length);
  Fail("MPI failed: ", text, ".");
}

bool Done(std::span<MPI_Request> requests) {
  int done = 0;
  Check(
      MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE));
  return done != 0;
}

}  // namespace opgrad::mpi
