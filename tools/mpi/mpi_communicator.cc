// Communicator over MPI. Every call is a non-blocking one that is polled, so that a wait can end
// when another rank fails.

#include <mpi.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <map>
#include <mutex>
#include <numeric>
#include <thread>
#include <utility>

#include "opgrad/operators/collective/communicator.h"
#include "opgrad/tools/mpi/cores.h"
#include "opgrad/tools/mpi/farewells.h"
#include "opgrad/tools/mpi/start.h"
#include "opgrad/tools/mpi/status.h"
#include "opgrad/tools/mpi/transfer.h"

namespace opgrad::mpi {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;

MPI_Comm CopyOfWorld() {
  MPI_Comm copy = MPI_COMM_NULL;
  Check(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
  MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
  return copy;
}

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(bool may_use_thread) : threads_(ShareOfCores(channels_.data)) {
    MPI_Comm_rank(channels_.data, &channels_.rank);
    MPI_Comm_size(channels_.data, &channels_.size);
    if (may_use_thread) std::thread([this] { KeepTransfersMoving(); }).detach();
  }

  int rank() const override { return channels_.rank; }
  int size() const override { return channels_.size; }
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
    OPGRAD_REQUIRE(
        std::ssize(rows) == size() && mine.dtype() == all.dtype() &&
            std::reduce(rows.begin(), rows.end()) * width == all.count(),
        "a gather needs a number of rows for each rank, and a result of their sum and dtype.");
    std::vector<int> counts;
    for (int64_t count : rows) counts.push_back(static_cast<int>(count * width));
    Finish(Post({Collective::kGather, mine, all, width, std::move(counts)}));
  }

  void Broadcast(const Tensor& values, int root) override {
    OPGRAD_REQUIRE(root >= 0 && root < size(), "root is ", root, ", but the ranks are 0 to ",
                   size() - 1, ".");
    Finish(Post({Collective::kBroadcast, values, values, root}));
  }

  void Finish(Ticket ticket) override {
    const std::lock_guard lock(mutex_);
    Guarded([&] {
      const auto found = pending_.find(ticket);
      OPGRAD_REQUIRE(found != pending_.end(), "there is no transfer ", ticket, ".");
      Await(ticket, [&] { return !Advance() || found->second.done(); });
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

  Ticket Post(Collective collective) {
    OPGRAD_REQUIRE(
        collective.sent.packed() && collective.result.packed() && collective.result.writable(),
        "a tensor that ranks exchange must be packed and writable.");
    const std::lock_guard lock(mutex_);
    Guarded([&] { pending_.try_emplace(calls_, channels_, calls_, std::move(collective)); });
    return calls_++;
  }

  Ticket PostSum(const Tensor& values) {
    OPGRAD_REQUIRE(values.dtype() != DType::kBool, "bools cannot be summed.");
    return Post({Collective::kSum, values, values});
  }

  // Moves the open transfers on, and says whether any has yet to end.
  bool Advance() {
    bool moving = false;
    for (auto& [ticket, transfer] : pending_) {
      if (!transfer.Start()) return true;
      transfer.Advance();
      moving |= !transfer.done();
    }
    return moving;
  }

  template <typename Condition>
  void Await(Ticket ticket, const Condition& holds) {
    for (const Clock::time_point start = Clock::now(); !holds();) {
      const std::chrono::duration<double> waited = Clock::now() - start;
      if (waited < microseconds(20)) continue;
      farewells_.RequireAllPresent(ticket);
      OPGRAD_REQUIRE(waited.count() < patience_, "rank ", rank(), " has waited ", patience_,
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
        if (Advance()) {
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
  Channels channels_ = {.intents = CopyOfWorld(), .data = CopyOfWorld()};
  Farewells farewells_{CopyOfWorld()};
  const int threads_;

  std::mutex mutex_;  // Guards the rest, the spare scratch, and every call of MPI.
  std::condition_variable started_;
  std::map<Ticket, Transfer> pending_;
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
