#pragma once

#include <mpi.h>

#include <cstdint>
#include <string>

namespace opgrad::mpi {

// MPI lets a collective call wait for ever for a rank that will never make it. So each rank tells
// the others when it leaves, and after how many calls.
class Farewells {
 public:
  // Takes over `channel`, which carries nothing else.
  explicit Farewells(MPI_Comm channel);

  // Sends this rank's one farewell. An empty `reason` is a regular end.
  void Send(int64_t calls, const std::string& reason);

  // Throws an Error if a rank has failed, or has left before the call of this number.
  void RequireAllPresent(int64_t call);

 private:
  // Short enough for MPI to deliver it without the receiver's help.
  struct Message {
    int64_t calls;
    char reason[1000];
  };

  MPI_Comm channel_;
  Message mine_ = {};
  bool sent_ = false;
  int64_t fewest_calls_ = INT64_MAX;
  int first_to_leave_ = -1;
};

}  // namespace opgrad::mpi
