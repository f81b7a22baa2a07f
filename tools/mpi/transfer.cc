#include "opgrad/tools/mpi/transfer.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "opgrad/framework/core/error.h"
#include "opgrad/tools/mpi/status.h"

namespace opgrad::mpi {
namespace {

// MPI counts in ints.
constexpr int64_t kMostElements = int64_t{1} << 28;

// Below this, the number of messages costs more than their bytes.
constexpr int64_t kLeastSliceBytes = 16 << 10;

MPI_Datatype TypeOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return MPI_FLOAT;
    case DType::kFloat64:
      return MPI_DOUBLE;
    case DType::kInt32:
      return MPI_INT32_T;
    case DType::kInt64:
      return MPI_INT64_T;
    default:
      return MPI_UINT8_T;
  }
}

}  // namespace

std::string Transfer::Intent::Describe() const {
  const char* verbs[] = {"sums ", "gathers ", "broadcasts "};
  return StrCat(verbs[kind], count, " ", static_cast<DType>(dtype), " values",
                kind == Collective::kGather      ? StrCat(" in rows of ", detail)
                : kind == Collective::kBroadcast ? StrCat(" from rank ", detail)
                                                 : "");
}

Transfer::Transfer(Channels& channels, int64_t call, Collective collective)
    : channels_(channels),
      call_(call),
      collective_(std::move(collective)),
      envelopes_(channels.size) {
  const Tensor &sent = collective_.sent, &result = collective_.result;
  Envelope& mine = envelopes_[channels.rank];
  mine.intent = {collective_.kind, static_cast<int64_t>(result.dtype()), result.count(),
                 collective_.detail};
  mine.sent_count = sent.count();
  if (sent.bytes() <= kEnclosedBytes) {
    std::copy_n(static_cast<const std::byte*>(sent.raw_data()), sent.bytes(), mine.data);
  }
  Check(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, envelopes_.data(), sizeof(Envelope), MPI_BYTE,
                       channels.intents, &requests_.emplace_back()));
}

bool Transfer::Start() {
  if (started_) return true;
  if (!Done(requests_)) return false;
  RequireMatchingCalls();
  requests_.clear();
  started_ = true;
  if (DataIsEnclosed()) {
    TakeEnclosedData();
    done_ = true;
  } else if (collective_.kind == Collective::kSum) {
    StartSum();
  } else if (collective_.kind == Collective::kGather) {
    StartGather();
  } else {
    StartBroadcast();
  }
  return true;
}

void Transfer::Advance() {
  if (done_) return;
  done_ = sliced_sum_ ? sliced_sum_->Advance() : Done(requests_);
  if (done_ && sliced_sum_) channels_.spare_scratch.push_back(scratch_);
}

void Transfer::RequireMatchingCalls() const {
  const Intent& first = envelopes_[0].intent;
  for (int other = 1; other < channels_.size; ++other) {
    const Intent& theirs = envelopes_[other].intent;
    OPGRAD_REQUIRE(theirs == first, "rank 0 ", first.Describe(), " where rank ", other, " ",
                   theirs.Describe(),
                   ". Every rank must run the same collective ops in the same order.");
  }
  for (size_t other = 0; other < collective_.counts.size(); ++other) {
    OPGRAD_REQUIRE(envelopes_[other].sent_count == collective_.counts[other], "rank ", other,
                   " gives ", envelopes_[other].sent_count, " values to a gather where rank ",
                   channels_.rank, " expects ", collective_.counts[other], ".");
  }
}

bool Transfer::DataIsEnclosed() const {
  const int64_t most = kEnclosedBytes / SizeOf(collective_.result.dtype());
  return std::ranges::all_of(envelopes_, [&](const Envelope& e) { return e.sent_count <= most; });
}

void Transfer::TakeEnclosedData() {
  const Tensor& result = collective_.result;
  auto* next = static_cast<std::byte*>(result.mutable_raw_data());
  if (collective_.kind == Collective::kGather) {
    for (const Envelope& envelope : envelopes_) {
      next = std::copy_n(envelope.data, envelope.sent_count * SizeOf(result.dtype()), next);
    }
  } else if (collective_.kind == Collective::kBroadcast) {
    std::copy_n(envelopes_[collective_.detail].data, result.bytes(), next);
  } else if (result.count() > 0) {
    // Every rank adds in the same order, so all get the same bits.
    std::copy_n(envelopes_[0].data, result.bytes(), next);
    for (int other = 1; other < channels_.size; ++other) {
      Check(MPI_Reduce_local(envelopes_[other].data, next, static_cast<int>(result.count()),
                             TypeOf(result.dtype()), MPI_SUM));
    }
  }
}

void Transfer::StartSum() {
  const Tensor& values = collective_.result;
  const MPI_Datatype type = TypeOf(values.dtype());
  if (values.bytes() < kLeastSliceBytes * channels_.size) {
    return Check(MPI_Iallreduce(MPI_IN_PLACE, values.mutable_raw_data(),
                                static_cast<int>(values.count()), type, MPI_SUM, channels_.data,
                                &requests_.emplace_back()));
  }
  if (!channels_.spare_scratch.empty()) {
    scratch_ = channels_.spare_scratch.back();
    channels_.spare_scratch.pop_back();
  }
  sliced_sum_.emplace(channels_.data, call_, values, type, scratch_);
}

void Transfer::StartGather() {
  const std::vector<int>& counts = collective_.counts;
  const MPI_Datatype type = TypeOf(collective_.result.dtype());
  starts_.resize(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), starts_.begin(), 0);
  Check(MPI_Iallgatherv(collective_.sent.raw_data(), counts[channels_.rank], type,
                        collective_.result.mutable_raw_data(), counts.data(), starts_.data(), type,
                        channels_.data, &requests_.emplace_back()));
}

void Transfer::StartBroadcast() {
  const Tensor& values = collective_.result;
  auto* data = static_cast<std::byte*>(values.mutable_raw_data());
  for (int64_t at = 0; at < values.count(); at += kMostElements) {
    Check(MPI_Ibcast(data + at * SizeOf(values.dtype()),
                     static_cast<int>(std::min(values.count() - at, kMostElements)),
                     TypeOf(values.dtype()), static_cast<int>(collective_.detail), channels_.data,
                     &requests_.emplace_back()));
  }
}

}  // namespace opgrad::mpi
