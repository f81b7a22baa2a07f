#include "opgrad/tools/mpi/sliced_sum.h"

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/tools/mpi/status.h"

namespace opgrad::mpi {
namespace {

// MPI promises tags up to 32767, and a sum takes one for each of its halves.
constexpr int kSumsWithOwnTags = 16384;

}  // namespace

SlicedSum::SlicedSum(MPI_Comm ranks, int64_t call, const Tensor& values, MPI_Datatype type,
                     Tensor& scratch)
    : ranks_(ranks),
      type_(type),
      tag_(static_cast<int>(call % kSumsWithOwnTags) * 2),
      values_(values),
      scratch_(scratch) {
  MPI_Comm_rank(ranks, &rank_);
  MPI_Comm_size(ranks, &size_);
  OPGRAD_REQUIRE(values.count() / size_ < INT32_MAX, "MPI cannot sum ", values.count(),
                 " values at once.");
  const int64_t bytes = int64_t{SliceOf(rank_).count} * SizeOf(values.dtype()) * (size_ - 1);
  if (!scratch.defined() || scratch.bytes() < bytes) scratch = Tensor(DType::kUint8, {bytes});
  for (int distance = 1; distance < size_; ++distance) {
    Exchange(distance, SliceOf((rank_ + distance) % size_), ReceivedFrom(distance));
  }
}

SlicedSum::Slice SlicedSum::SliceOf(int rank) const {
  const int64_t begin = PartBegin(values_.count(), size_, rank);
  return {static_cast<std::byte*>(values_.mutable_raw_data()) + begin * SizeOf(values_.dtype()),
          static_cast<int>(PartBegin(values_.count(), size_, rank + 1) - begin)};
}

SlicedSum::Slice SlicedSum::ReceivedFrom(int distance) const {
  const int count = SliceOf(rank_).count;
  return {static_cast<std::byte*>(scratch_.mutable_raw_data()) +
              int64_t{count} * SizeOf(values_.dtype()) * (distance - 1),
          count};
}

// Going by distance, the ranks do not all send to the same one first.
void SlicedSum::Exchange(int distance, const Slice& sent, const Slice& received) {
  const int tag = tag_ + (added_ ? 1 : 0);
  Check(MPI_Irecv(received.data, received.count, type_, (rank_ + size_ - distance) % size_, tag,
                  ranks_, &requests_.emplace_back()));
  Check(MPI_Isend(sent.data, sent.count, type_, (rank_ + distance) % size_, tag, ranks_,
                  &requests_.emplace_back()));
}

bool SlicedSum::Advance() {
  if (!Done(requests_)) return false;
  if (added_) return true;
  const Slice mine = SliceOf(rank_);
  for (int distance = 1; distance < size_; ++distance) {
    Check(MPI_Reduce_local(ReceivedFrom(distance).data, mine.data, mine.count, type_, MPI_SUM));
  }
  added_ = true;
  requests_.clear();
  for (int distance = 1; distance < size_; ++distance) {
    Exchange(distance, mine, SliceOf((rank_ + size_ - distance) % size_));
  }
  return Done(requests_);
}

}  // namespace opgrad::mpi
