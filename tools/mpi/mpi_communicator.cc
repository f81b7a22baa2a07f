// Communicator over MPI. Every call is a non-blocking one that is polled, so that a wait can end
// when another rank fails.

#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>
#include <thread>

#include "opgrad/operators/collective/communicator.h"
#include "opgrad/tools/mpi/cores.h"
#include "opgrad/tools/mpi/farewells.h"
#include "opgrad/tools/mpi/sliced_sum.h"
#include "opgrad/tools/mpi/start.h"

namespace opgrad::mpi {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

// MPI counts in ints.
constexpr int64_t kMostElements = int64_t{1} << 28;

// Below this, the number of messages costs more than their bytes.
constexpr int64_t kLeastSliceBytes = 16 << 10;

// What a rank means to do. It travels beside the data, since MPI checks nothing.
struct Intent {
  enum Kind : int64_t { kSum, kGather, kBroadcast };
  bool operator==(const Intent&) const = default;

  Kind kind;
  int64_t dtype, count, detail;
};

std::string ToString(const Intent& intent) {
  const char* verbs[] = {"sums ", "gathers ", "broadcasts "};
  return StrCat(verbs[intent.kind], intent.count, " ", static_cast<DType>(intent.dtype), " values",
                intent.kind == Intent::kGather      ? StrCat(" in rows of ", intent.detail)
                : intent.kind == Intent::kBroadcast ? StrCat(" from rank ", intent.detail)
                                                    : "");
}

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

MPI_Comm CopyOfWorld() {
  MPI_Comm copy = MPI_COMM_NULL;
  Check(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
  MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
  return copy;
}

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(bool may_use_thread) : threads_(ShareOfCores(data_)) {
    MPI_Comm_rank(data_, &rank_);
    MPI_Comm_size(data_, &size_);
    if (may_use_thread) std::thread([this] { KeepTransfersMoving(); }).detach();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int threads() const override { return threads_; }

  void Sum(const Tensor& values) override { Finish(PostSum(values)); }

  Ticket StartSum(const Tensor& values) override {
    const Ticket ticket = PostSum(values);
    started_.notify_one();
    return ticket;
  }

  void Gather(const Tensor& mine, std::span<const int64_t> rows, const Tensor& all) override {
    const int64_t width = all.shape().Slice(1, all.rank()).count();
    OPGRAD_REQUIRE(all.count() <= INT32_MAX, "MPI cannot gather ", all.count(), " values at once.");
    std::vector<int> counts, starts(size_);
    for (int64_t count : rows) counts.push_back(static_cast<int>(count * width));
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    Finish(Post(Intent::kGather, all, width, [&](Transfer& transfer) {
      const MPI_Datatype type = TypeOf(all.dtype());
      Check(MPI_Iallgatherv(mine.raw_data(), counts[rank_], type, all.mutable_raw_data(),
                            counts.data(), starts.data(), type, data_,
                            &transfer.requests.emplace_back()));
    }));
  }

  void Broadcast(const Tensor& values, int root) override {
    Finish(Post(Intent::kBroadcast, values, root, [&](Transfer& transfer) {
      auto* data = static_cast<std::byte*>(values.mutable_raw_data());
      for (int64_t at = 0; at < values.count(); at += kMostElements) {
        Check(MPI_Ibcast(data + at * SizeOf(values.dtype()),
                         static_cast<int>(std::min(values.count() - at, kMostElements)),
                         TypeOf(values.dtype()), root, data_, &transfer.requests.emplace_back()));
      }
    }));
  }

  void Finish(Ticket ticket) override {
    const std::lock_guard lock(mutex_);
    Guarded([&] {
      const auto found = pending_.find(ticket);
      OPGRAD_REQUIRE(found != pending_.end(), "there is no transfer ", ticket, ".");
      Transfer& transfer = found->second;
      Await(ticket, [&] {
        Advance(ticket);  // Not this one, whose error would say less than the intents do.
        return Done({&transfer.intents_request, 1});
      });
      for (int other = 1; other < size_; ++other) {
        OPGRAD_REQUIRE(transfer.intents[other] == transfer.intents[0], "rank 0 ",
                       ToString(transfer.intents[0]), " where rank ", other, " ",
                       ToString(transfer.intents[other]),
                       ". Every rank must run the same collective ops in the same order.");
      }
      Await(ticket, [&] { return !Advance(calls_) || transfer.done; });
      if (transfer.sum) spare_scratch_.push_back(transfer.scratch);
      pending_.erase(found);
    });
  }

  void Abandon(const std::string& reason) noexcept override {
    const std::lock_guard lock(mutex_);
    Close(reason, reason);
  }

  void SayFarewell() {
    const std::lock_guard lock(mutex_);
    Close("MPI has ended.", "");
  }

  bool closed() {
    const std::lock_guard lock(mutex_);
    return !closed_.empty();
  }

 private:
  struct Transfer {
    Tensor values;
    std::vector<Intent> intents;
    MPI_Request intents_request = MPI_REQUEST_NULL;
    std::vector<MPI_Request> requests;
    Tensor scratch;
    std::optional<SlicedSum> sum;  // In place of the requests.
    bool done = false;
  };

  // After this no call reaches MPI, which therefore leaves the buffers of open transfers alone.
  void Close(const std::string& cause, const std::string& farewell) {
    if (!closed_.empty()) return;
    closed_ = cause;
    farewells_.Send(calls_, farewell);
  }

  template <typename Work>
  void Guarded(const Work& work) {
    OPGRAD_REQUIRE(closed_.empty(), "the ranks can no longer work together: ", closed_);
    try {
      work();
    } catch (const std::exception& error) {
      Close(error.what(), error.what());
      throw;
    }
  }

  template <typename Start>
  Ticket Post(Intent::Kind kind, const Tensor& values, int64_t detail, const Start& start) {
    OPGRAD_REQUIRE(values.packed() && values.writable(),
                   "a tensor that ranks exchange must be packed and writable.");
    const std::lock_guard lock(mutex_);
    Guarded([&] {
      Transfer& transfer = pending_[calls_];
      transfer.values = values;
      transfer.intents.resize(size_);
      transfer.intents[rank_] = {kind, static_cast<int64_t>(values.dtype()), values.count(),
                                 detail};
      Check(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, transfer.intents.data(), sizeof(Intent),
                           MPI_BYTE, intents_, &transfer.intents_request));
      start(transfer);
    });
    return calls_++;
  }

  Ticket PostSum(const Tensor& values) {
    OPGRAD_REQUIRE(values.dtype() != DType::kBool, "bools cannot be summed.");
    const MPI_Datatype type = TypeOf(values.dtype());
    return Post(Intent::kSum, values, 0, [&](Transfer& transfer) {
      if (values.bytes() < kLeastSliceBytes * size_) {
        return Check(MPI_Iallreduce(MPI_IN_PLACE, values.mutable_raw_data(),
                                    static_cast<int>(values.count()), type, MPI_SUM, data_,
                                    &transfer.requests.emplace_back()));
      }
      if (!spare_scratch_.empty()) {
        transfer.scratch = spare_scratch_.back();
        spare_scratch_.pop_back();
      }
      transfer.sum.emplace(data_, calls_, transfer.values, type, transfer.scratch);
    });
  }

  // Moves the open transfers before `end` on, and says whether any has yet to end.
  bool Advance(Ticket end) {
    bool moving = false;
    for (auto& [ticket, transfer] : pending_) {
      if (ticket >= end) break;
      if (!transfer.done)
        transfer.done = transfer.sum ? transfer.sum->Advance() : Done(transfer.requests);
      moving |= !transfer.done;
    }
    return moving;
  }

  template <typename Condition>
  void Await(Ticket ticket, const Condition& holds) {
    for (const Clock::time_point start = Clock::now(); !holds();) {
      const std::chrono::duration<double> waited = Clock::now() - start;
      if (waited < microseconds(20)) continue;
      farewells_.RequireAllPresent(ticket);
      OPGRAD_REQUIRE(waited.count() < patience_, "rank ", rank_, " has waited ", patience_,
                     " seconds for the others. OPGRAD_RANK_TIMEOUT sets that limit.");
      if (waited < std::chrono::milliseconds(100)) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(microseconds(100));
      }
    }
  }

  // MPI moves data only inside its calls, so without this a transfer would wait for Finish.
  void KeepTransfersMoving() {
    std::unique_lock lock(mutex_);
    try {
      while (closed_.empty()) {
        if (Advance(calls_)) {
          started_.wait_for(lock, microseconds(200));
        } else {
          started_.wait(lock);
        }
      }
    } catch (const std::exception& error) {
      Close(error.what(), error.what());
    }
  }

  const double patience_ = SecondsOfPatience();
  MPI_Comm data_ = CopyOfWorld(), intents_ = CopyOfWorld();
  Farewells farewells_{CopyOfWorld()};
  int rank_ = 0, size_ = 1;
  const int threads_;

  std::mutex mutex_;  // Guards the rest, and every call of MPI.
  std::condition_variable started_;
  std::map<Ticket, Transfer> pending_;
  std::vector<Tensor> spare_scratch_;
  int64_t calls_ = 0;
  std::string closed_;  // Why there can be no more calls.
};

MpiCommunicator* world = nullptr;  // Never destroyed: plans and its own thread may outlive main.
pid_t owner = 0;

// MPI_Finalize waits for all ranks. After a failure it is skipped, and mpirun then ends the others.
void EndMpi(int status, void*) {
  if (getpid() != owner) return;
  if (status != 0) world->Abandon(StrCat("it exited with status ", status, "."));
  int ended = 0;
  MPI_Finalized(&ended);
  if (ended == 0 && !world->closed()) MPI_Finalize();
}

// Whoever calls MPI_Finalize, it deletes the attributes of MPI_COMM_SELF first.
void SayFarewellAtTheEnd() {
  const auto farewell = [](MPI_Comm, int, void*, void*) {
    world->SayFarewell();
    return MPI_SUCCESS;
  };
  int key = 0;
  Check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, farewell, &key, nullptr));
  Check(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
}

Communicator* Connect() {
  const double patience = SecondsOfPatience();
  int by_host = 0, ended = 0, level = MPI_THREAD_SINGLE;
  MPI_Initialized(&by_host);
  MPI_Finalized(&ended);
  OPGRAD_REQUIRE(ended == 0, "the host has already ended MPI.");
  if (by_host != 0) {
    MPI_Query_thread(&level);
  } else {
    Unbind();
    level = StartMpi(patience);
  }
  world =
      new MpiCommunicator(level >= (by_host != 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED));
  SayFarewellAtTheEnd();
  owner = getpid();
  if (by_host == 0) on_exit(EndMpi, nullptr);
  return world;
}

}  // namespace
}  // namespace opgrad::mpi

extern "C" opgrad::Communicator* OpgradConnect() { return opgrad::mpi::Connect(); }
