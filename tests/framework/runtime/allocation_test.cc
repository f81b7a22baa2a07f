#include <atomic>
#include <cstdlib>

#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"

namespace {

std::atomic<int64_t> allocations = 0;

}  // namespace

// Every Tensor and every container comes through here. The array form calls it.
void* operator new(size_t bytes) {
  ++allocations;
  return std::malloc(std::max<size_t>(bytes, 1));
}
// ASan's own would not match the delete below.
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return operator new(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace opgrad {
namespace {

TEST(Executor, ATrainingStepAllocatesNothingAfterTheFirst) {
  const Program program;
  const Var ids = program.Input("ids", {-1, 6}, DType::kInt64);
  const Var label = program.Input("label", {-1}, DType::kInt64);
  Var x = Embedding(ids, 50, 8);
  const Var heads = Reshape(LayerNorm(x), {-1, 6, 2, 4});
  x = x + Reshape(Attention(heads, heads, heads, {.length_axis = -3}), x.sizes());
  const Var loss = CrossEntropy(Linear(Flatten(Dropout(Gelu(Linear(x, 16))), 1), 3), label);
  Minimize(loss, Adam{}, {.max_gradient_norm = 1});

  const std::vector<Feed> feeds = {{ids, Tensor::Full({64, 6}, 7, DType::kInt64)},
                                   {label, Tensor::Full({64}, 2, DType::kInt64)}};
  const std::vector<Fetch> fetches = {{loss, Tensor::Of(0)}};
  Executor executor(program, {}, {.threads = 2});
  executor.RunInto(feeds, fetches);
  const double first_loss = fetches[0].place.item();
  const int64_t before = allocations;
  for (int step = 0; step < 10; ++step) executor.RunInto(feeds, fetches);
  const int64_t during = allocations - before;
  EXPECT_GT(before, 0);
  EXPECT_EQ(during, 0);
  EXPECT_LT(fetches[0].place.item(), first_loss);
}

}  // namespace
}  // namespace opgrad
