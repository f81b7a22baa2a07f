#pragma once

#include <mpi.h>

#include <cstdint>
#include <vector>

#include "opgrad/framework/core/tensor.h"

namespace opgrad::mpi {

// A large sum over the ranks, in place. Each rank adds up one slice and sends it to all, so it
// sends less than twice the data however many ranks there are. Open MPI's non-blocking sum in place
// sends all of it up a tree and down again, and on two ranks takes twice as long.
class SlicedSum {
 public:
  // Starts it. `call` and the type of `values` must be alike on all ranks. It receives into
  // `scratch`, which it enlarges if need be. That and `values` must outlive it.
  SlicedSum(MPI_Comm ranks, int64_t call, const Tensor& values, MPI_Datatype type, Tensor& scratch);

  // Does what can be done without waiting, and says whether the sum is complete.
  bool Advance();

 private:
  struct Slice {
    std::byte* data;
    int count;
  };

  Slice SliceOf(int rank) const;
  Slice ReceivedFrom(int distance) const;
  void Exchange(int distance, const Slice& sent, const Slice& received);

  MPI_Comm ranks_;
  MPI_Datatype type_;
  int rank_ = 0, size_ = 1;
  int tag_;
  const Tensor& values_;
  const Tensor& scratch_;
  std::vector<MPI_Request> requests_;
  bool added_ = false;
};

}  // namespace opgrad::mpi
