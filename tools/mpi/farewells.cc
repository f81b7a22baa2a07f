#include "opgrad/tools/mpi/farewells.h"

#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "opgrad/framework/core/error.h"
#include "opgrad/tools/mpi/status.h"

namespace opgrad::mpi {

Farewells::Farewells(MPI_Comm channel) : channel_(channel) {}

void Farewells::Send(int64_t calls, const std::string& reason) {
  if (std::exchange(sent_, true)) return;
  mine_.calls = calls;
  reason.copy(mine_.reason, sizeof mine_.reason - 1);
  int rank = 0, size = 0;
  MPI_Comm_rank(channel_, &rank);
  MPI_Comm_size(channel_, &size);
  std::vector<MPI_Request> sends(size, MPI_REQUEST_NULL);
  for (int other = 0; other < size; ++other) {
    if (other != rank) MPI_Isend(&mine_, sizeof mine_, MPI_BYTE, other, 0, channel_, &sends[other]);
  }
  // Not for long, since a receiver may be dead.
  constexpr int kMostTries = 1000;
  for (int tries = 0, done = 0; tries < kMostTries; ++tries) {
    if (MPI_Testall(size, sends.data(), &done, MPI_STATUSES_IGNORE) != MPI_SUCCESS || done != 0) {
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void Farewells::RequireAllPresent(int64_t call) {
  int arrived = 0;
  MPI_Status status;
  Check(MPI_Iprobe(MPI_ANY_SOURCE, 0, channel_, &arrived, &status));
  if (arrived != 0) {
    Message message = {};
    const int sender = status.MPI_SOURCE;
    Check(MPI_Recv(&message, sizeof message, MPI_BYTE, sender, 0, channel_, MPI_STATUS_IGNORE));
    OPGRAD_REQUIRE(message.reason[0] == '\0', "rank ", sender, " failed: ", message.reason);
    if (message.calls < fewest_calls_) {
      fewest_calls_ = message.calls;
      first_to_leave_ = sender;
    }
  }
  OPGRAD_REQUIRE(call < fewest_calls_, "rank ", first_to_leave_,
                 " has ended while the others still need it.");
}

}  // namespace opgrad::mpi
