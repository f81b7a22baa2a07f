#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/tensor.h"

namespace opgrad {

// The processes of one job, which are called ranks. Every rank must make the same calls in the same
// order, on packed tensors. A call that the others do not match, or that waits for a rank that has
// failed or ended, is an Error, and so is every later one.
class Communicator {
 public:
  using Ticket = int64_t;

  virtual ~Communicator();

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // This rank's share of its machine's cores, for ExecutorOptions.
  virtual int threads() const = 0;

  // Replaces `values` by their sums over the ranks.
  virtual void Sum(const Tensor& values) = 0;

  // Sum, in the background. Leave `values` alone until Finish has returned.
  virtual Ticket StartSum(const Tensor& values) = 0;
  virtual void Finish(Ticket ticket) = 0;

  // Joins each rank's `mine` along the first axis into `all`. `rows` says how many each has.
  virtual void Gather(const Tensor& mine, std::span<const int64_t> rows, const Tensor& all) = 0;

  // Replaces `values` by those of the rank `root`.
  virtual void Broadcast(const Tensor& values, int root) = 0;

  // Tells the others that this rank will make no more calls, so that they need not wait for it.
  virtual void Abandon(const std::string& reason) noexcept = 0;
};

// The ranks that mpirun started; otherwise this process alone. Under mpirun the first call loads
// opgrad's MPI module, and starts MPI unless the host has.
Communicator& World();

// This process as a job of its own.
Communicator& Alone();

// While it lives, World() on this thread is `communicator`. A plan keeps the one it was made with.
class UseCommunicator {
 public:
  explicit UseCommunicator(Communicator& communicator);
  UseCommunicator(const UseCommunicator&) = delete;
  ~UseCommunicator();

 private:
  Communicator* outer_;
};

// An Error that every rank throws at the same point, so that the communicator still works.
class SharedError : public Error {
 public:
  using Error::Error;
};

// Each rank's `value`, in order.
std::vector<int64_t> GatherIntegers(Communicator& ranks, int64_t value);

// The `text` of the rank `root`.
std::string BroadcastText(Communicator& ranks, std::string text, int root = 0);

// Throws a SharedError that says "ranks 0 and 2 have different `what`" unless all `text` is equal.
void RequireAgreement(Communicator& ranks, std::string_view what, std::string_view text);

}  // namespace opgrad
