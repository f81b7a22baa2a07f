// An all_reduce of many tensors in two halves, so that the ops between them overlap its transfer.

#include <algorithm>
#include <map>
#include <mutex>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/collective/collective.h"
#include "opgrad/operators/collective/communicator.h"
#include "opgrad/operators/math/math.h"

namespace opgrad {
namespace {

// The memory of transfers. It is not the arena's, which a run that fails would hand on while other
// ranks still write to it. All plans share it, and it goes with the last of them.
class Buckets {
 public:
  static std::shared_ptr<Buckets> Shared() {
    static std::mutex mutex;
    static std::weak_ptr<Buckets> last;
    const std::lock_guard lock(mutex);
    std::shared_ptr<Buckets> buckets = last.lock();
    if (!buckets) last = buckets = std::make_shared<Buckets>();
    return buckets;
  }

  template <typename Fill>
  Communicator::Ticket Start(Communicator& ranks, const TensorType& type, const Fill& fill) {
    const std::lock_guard lock(mutex_);
    auto spare = std::ranges::find(spare_, type, &Tensor::type);
    if (spare == spare_.end()) spare = spare_.emplace(spare, type);
    fill(*spare);
    const Communicator::Ticket ticket = ranks.StartSum(*spare);
    busy_[{&ranks, ticket}] = *spare;
    spare_.erase(spare);
    return ticket;
  }

  template <typename Read>
  void Finish(Communicator& ranks, Communicator::Ticket ticket, const TensorType& type,
              const Read& read) {
    std::unique_lock lock(mutex_);
    const auto bucket = busy_.extract({&ranks, ticket});
    lock.unlock();
    OPGRAD_REQUIRE(bucket && bucket.mapped().type() == type,
                   "Ticket must come from an all_reduce_start of the same X, and be used once.");
    ranks.Finish(ticket);
    read(bucket.mapped());
    lock.lock();
    spare_.push_back(bucket.mapped());
  }

 private:
  std::mutex mutex_;
  std::vector<Tensor> spare_;
  std::map<std::pair<Communicator*, Communicator::Ticket>, Tensor> busy_;
};

template <typename T>
void Weigh(const T* from, int64_t count, T weight, T* to) {
  ParallelFor(count, kCheapGrain, [=](int64_t begin, int64_t end) {
    if (weight == 0) {
      std::fill(to + begin, to + end, 0);
    } else if (weight == 1) {
      std::copy(from + begin, from + end, to + begin);
    } else {
      for (int64_t i = begin; i < end; ++i) to[i] = from[i] * weight;
    }
  });
}

TensorType BucketType(const KernelContext& k) {
  int64_t count = 0;
  for (int i = 0; i < k.Count("X"); ++i) count = AddSizes(count, k.shape("X", i).count());
  return {k.dtype(), {count}};
}

template <typename T>
std::vector<Buffer<const T>> Parts(const KernelContext& k) {
  std::vector<Buffer<const T>> parts;
  for (int i = 0; i < k.Count("X"); ++i) parts.push_back(k.Input<T>("X", i));
  return parts;
}

template <typename T>
Call BindStart(const KernelContext& k) {
  const auto ticket = k.Output<int64_t>("Ticket");
  if (World().size() == 1) return [ticket] { ticket[0] = 0; };
  return [ticket, &ranks = World(), buckets = Buckets::Shared(), type = BucketType(k),
          parts = Parts<T>(k), weight = k.Input<T>("Weight")] {
    ticket[0] = buckets->Start(ranks, type, [&](const Tensor& bucket) {
      T* next = bucket.mutable_data<T>();
      for (const Buffer<const T>& part : parts) {
        Weigh(part.data(), part.size(), weight[0], next);
        next += part.size();
      }
    });
  };
}

template <typename T>
Call BindFinish(const KernelContext& k) {
  std::vector<Buffer<T>> outs;
  for (int i = 0; i < k.Count("X"); ++i) outs.push_back(k.Output<T>("Out", i));
  if (World().size() == 1) {
    return [outs, parts = Parts<T>(k), weight = k.Input<T>("Weight")] {
      for (size_t i = 0; i < outs.size(); ++i) {
        Weigh(parts[i].data(), parts[i].size(), weight[0], outs[i].data());
      }
    };
  }
  return [outs, &ranks = World(), buckets = Buckets::Shared(), type = BucketType(k),
          ticket = k.Input<int64_t>("Ticket")] {
    buckets->Finish(ranks, ticket[0], type, [&](const Tensor& bucket) {
      const T* next = bucket.data<T>();
      for (const Buffer<T>& out : outs) {
        Weigh<T>(next, out.size(), 1, out.data());
        next += out.size();
      }
    });
  };
}

void BucketInputs(OpBuilder& record) {
  record.Input("X", kDuplicable).Input("Weight", kNoGradient).Impure();
}

void CheckWeight(const OpInfo& op) {
  OPGRAD_REQUIRE(op.shape("Weight").rank() == 0, op.Describe("Weight"), "; it must be a scalar.");
}

}  // namespace

OPGRAD_REGISTER_OP(all_reduce_start)
    .Doc(
        "Starts to sum Weight * X over the ranks, for all of X in one transfer, and returns at "
        "once. A rank whose scalar Weight is 0 adds zeros, whatever its X holds. Ticket is an "
        "int64 scalar for `all_reduce_finish`.")
    .With(BucketInputs)
    .Output("Ticket")
    .Shape([](const OpInfo& op) {
      CheckWeight(op);
      return TensorType{DType::kInt64, {}};
    })
    .Kernel([]<typename T>(const KernelContext& k) { return BindStart<T>(k); })
    .NotDifferentiable()
    .Example({{"X", {1.0, 2.0}}, {"Weight", 0.5}}, {{"Ticket", 0}});

OPGRAD_REGISTER_OP(all_reduce_finish)
    .Doc(
        "Waits for the `all_reduce_start` of the same X and Weight that gave Ticket. Out has a sum "
        "for each X.")
    .With(BucketInputs)
    .Input("Ticket", DType::kInt64)
    .Output("Out", kDuplicable)
    .Shape([](const OpInfo& op) {
      CheckWeight(op);
      OPGRAD_REQUIRE(op.shape("Ticket").rank() == 0, op.Describe("Ticket"),
                     "; it must be a scalar.");
      std::vector<Shape> shapes;
      for (int i = 0; i < op.Count("X"); ++i) shapes.push_back(op.shape("X", i));
      return shapes;
    })
    .Kernel([]<typename T>(const KernelContext& k) { return BindFinish<T>(k); })
    .Gradient([](const GradContext& op) {
      Vars gradients = op.Grads("Out");
      for (Var& gradient : gradients) gradient = AllReduce(gradient) * op.Input("Weight");
      return gradients;
    })
    .Example({{"X", {1.0, 2.0}}, {"Weight", 0.5}, {"Ticket", 0}}, {{"Out", {0.5, 1.0}}})
    .Sample({{"X", Draw({2, 3})}, {"X", Draw({4})}, {"Weight", 1.0}, {"Ticket", 0}});

}  // namespace opgrad
