#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "opgrad/framework/core/tensor.h"
#include "opgrad/tools/mpi/sliced_sum.h"

namespace opgrad::mpi {

// What all transfers of a communicator share.
struct Channels {
  MPI_Comm intents, data;
  int rank = 0, size = 1;
  std::vector<Tensor> spare_scratch = {};
};

// A collective call, as this rank makes it. The tensors are packed.
struct Collective {
  enum Kind : int64_t { kSum, kGather, kBroadcast };

  Kind kind;
  Tensor sent, result;           // The same, except in a gather.
  int64_t detail = 0;            // A broadcast's root, or the width of a gather's rows.
  std::vector<int> counts = {};  // The values that each rank gives to a gather.
};

// One collective call, from its post to its end. No method waits.
//
// MPI does not check that the ranks' calls match, and Open MPI can write a long message past the
// end of a shorter buffer. So the ranks first exchange envelopes of one fixed size, which say what
// each means to do, and MPI sees the tensors only once those agree. Short data travels inside the
// envelopes, so the calls whose time is all latency still take one exchange.
class Transfer {
 public:
  // Posts the envelope. `call` numbers it alike on all ranks. `channels` must outlive it.
  Transfer(Channels& channels, int64_t call, Collective collective);
  Transfer(const Transfer&) = delete;

  // Starts on the data if all envelopes are here, and says whether it has. Throws an Error if they
  // disagree. MPI matches calls by their order, so all earlier transfers must have started.
  bool Start();

  // Moves the data of a transfer that has started.
  void Advance();

  bool done() const { return done_; }

 private:
  static constexpr int64_t kEnclosedBytes = 256;

  struct Intent {
    bool operator==(const Intent&) const = default;
    std::string Describe() const;

    Collective::Kind kind;
    int64_t dtype, count, detail;
  };

  struct Envelope {
    Intent intent;
    int64_t sent_count;
    std::byte data[kEnclosedBytes];
  };

  void RequireMatchingCalls() const;
  bool DataIsEnclosed() const;
  void TakeEnclosedData();
  void StartSum();
  void StartGather();
  void StartBroadcast();

  Channels& channels_;
  const int64_t call_;
  const Collective collective_;
  std::vector<Envelope> envelopes_;
  std::vector<MPI_Request> requests_;  // For the envelopes, and then for the data.
  std::vector<int> starts_;            // MPI reads them until the gather ends.
  Tensor scratch_;
  std::optional<SlicedSum> sliced_sum_;  // In place of the requests.
  bool started_ = false, done_ = false;
};

}  // namespace opgrad::mpi
