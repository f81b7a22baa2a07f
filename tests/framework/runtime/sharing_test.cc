// What the headers promise of executors on several threads, with one program and one scope.

#include <condition_variable>
#include <latch>
#include <thread>

#include "opgrad/framework/graph/op.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/framework/io/temporary_folder.h"
#include "opgrad/tests/values.h"

namespace opgrad {

OPGRAD_REGISTER_OP(visit_host)
    .Output("Out")
    .Shape([](const OpInfo&) { return TensorType{DType::kInt64}; })
    .Kernel<DType::kInt64>([](const KernelContext& k) {
      k.Output<int64_t>("Out")[0] = k.Host<std::function<int64_t()>>("visit")();
    })
    .Impure();

namespace {

using namespace std::chrono_literals;

constexpr int kThreads = 4;

// Starts work(0) to work(kThreads - 1) together, and waits for them.
void OnThreads(const std::function<void(int)>& work) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      work(i);
    });
  }
}

// Keeps each thread that arrives until the next one does.
class Relay {
 public:
  // False if nobody came in time.
  bool Pass(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    const int64_t mine = ++arrivals_;
    arrived_.notify_all();
    return arrived_.wait_for(lock, patience, [&] { return arrivals_ > mine; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  int64_t arrivals_ = 0;
};

// Reaches the kernels that keep buffers of their own, and each kind of state.
class Sharing : public ::testing::Test {
 protected:
  Sharing() {
    const Var x = program_.Input("x", {-1, 8, 6, 6});
    const Var maps = Relu(BatchNorm(Conv2d(x, 16, "conv", {.kernel_size = {3}})));
    const Var tokens = MultiHeadAttention(LayerNorm(Reshape(maps, {-1, 16, 16})), 2);
    const Var scores = Softmax(Linear(Dropout(Flatten(tokens, 1)), 40)).Named("scores");
    Minimize(Sum(Square(scores - 1)), Adam{.learning_rate = 0.01});
  }

  static std::vector<Feed> Batch(int64_t rows) {
    const Shape shape = {rows, 8, 6, 6};
    std::vector<float> values(shape.count());
    for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i * rows));
    return {{"x", Tensor::FromVector(values, shape)}};
  }

  Scope Trained(int steps) const {
    Executor executor(program_, {}, {.threads = 1});
    for (int step = 0; step < steps; ++step) executor.Run(Batch(3));
    return executor.scope();
  }

  Tensor Predicted(const Scope& scope, int64_t rows, int threads = 1) const {
    return Executor(program_.ForInference(), scope, {.threads = threads})
        .Run(Batch(rows), {"scores"})[0];
  }

  Program program_;
  TemporaryFolder folder_;
};

TEST_F(Sharing, ThreadsThatPlanAndRunTogetherGetTheBitsOfOneAlone) {
  constexpr int kSizes = 5;
  const Program inference = program_.ForInference();
  const Scope scope;  // They also race to initialise it.
  std::vector<Tensor> results[kThreads];
  OnThreads([&](int i) {
    Executor executor(inference, scope, {.threads = 1 + i % 2});
    for (int run = 0; run < 4 * kSizes; ++run) {
      results[i].push_back(executor.Run(Batch(1 + (run + i) % kSizes), {"scores"})[0]);
    }
  });
  EXPECT_EQ(scope.step(), kThreads * 4 * kSizes);
  for (int i = 0; i < kThreads; ++i) {
    for (int first = 0; first < kSizes; ++first) {
      const Tensor alone = Predicted({}, 1 + (first + i) % kSizes, 1 + i % 2);
      for (size_t run = first; run < results[i].size(); run += kSizes) {
        EXPECT_TRUE(Identical(results[i][run], alone)) << "thread " << i << ", run " << run;
      }
    }
  }
}

TEST_F(Sharing, NoStepIsLostAndEachCheckpointIsOfOneStep) {
  constexpr int kSteps = 4;
  const Scope scope = Trained(0);
  const auto path = [&](int thread, int step) { return folder_ / StrCat(thread, ".", step); };
  OnThreads([&](int i) {
    Executor executor(program_, scope, {.threads = 1});
    for (int step = 0; step < kSteps; ++step) {
      executor.Run(Batch(3));
      SaveCheckpoint(path(i, step), scope);
    }
  });
  EXPECT_EQ(scope.step(), kThreads * kSteps);
  for (int saved = 0; saved < kThreads * kSteps; ++saved) {
    const Scope loaded;
    LoadCheckpoint(path(saved / kSteps, saved % kSteps), program_, loaded);
    for (const auto& [name, value] : Trained(static_cast<int>(loaded.step())).GetAll()) {
      ASSERT_TRUE(Identical(loaded.Get(name), value)) << name << " at step " << loaded.step();
    }
  }
}

TEST_F(Sharing, ARunSeesAllOfALoadedCheckpointOrNoneOfIt) {
  const Program inference = program_.ForInference();
  std::vector<Tensor> answers;
  for (int which : {0, 1}) {
    const Scope trained = Trained(1 + which);
    SaveCheckpoint(folder_ / StrCat(which), trained);
    answers.push_back(Predicted(trained, 2));
  }
  ASSERT_FALSE(Identical(answers[0], answers[1]));
  const Scope scope = Trained(1);
  OnThreads([&](int i) {
    Executor executor(inference, scope, {.threads = 1});
    for (int run = 0; run < 40; ++run) {
      if (i == 0) LoadCheckpoint(folder_ / StrCat(run % 2), program_, scope);
      const Tensor scores = executor.Run(Batch(2), {"scores"})[0];
      // The thread that loads knows which it must be.
      EXPECT_TRUE(Identical(scores, answers[run % 2]) ||
                  (i != 0 && Identical(scores, answers[1 - run % 2])));
    }
  });
}

TEST(SharedScope, ReadersOverlapButDoNotKeepAWriterOut) {
  const Program program;
  const Var stop = program.State("stop", {});
  const Var visit = Apply(program, "visit_host", {});
  const Scope scope;
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  Relay relay;
  std::atomic<int> overlaps = 0;
  std::function<int64_t()> pass = [&] { return relay.Pass(100ms); };
  std::vector<Executor> executors;
  for (int i = 0; i < kThreads; ++i) executors.emplace_back(program, scope).Bind("visit", pass);
  OnThreads([&](int i) {
    if (i == 0) {
      while (overlaps < 10 && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(1ms);
      }
      return scope.Set("stop", Tensor::Of(1));
    }
    // Through the relay, some run always holds the scope.
    while (true) {
      const std::vector<Tensor> seen = executors[i].Run({}, {stop, visit});
      overlaps += static_cast<int>(seen[1].item());
      if (seen[0].item() == 1) return;
      ASSERT_LT(std::chrono::steady_clock::now(), deadline) << "the writer never got its turn";
    }
  });
  EXPECT_GE(overlaps, 10);
}

}  // namespace
}  // namespace opgrad
