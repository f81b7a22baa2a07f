#include "opgrad/framework/kernel/tile_sum.h"

#include <algorithm>
#include <cstring>

#include "opgrad/framework/core/convert.h"
#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/core/tensor.h"
#include "opgrad/framework/kernel/vector_math.h"

namespace opgrad {
namespace {

constexpr int64_t kLeastWidth = 256;
constexpr int64_t kTermsBetweenFlushes = 32;

void AddDoubles(const double* from, double* to, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] += from[i];
}

}  // namespace

struct TileSum::State {
  int64_t& pending;  // Elements added since the last flush.
  std::byte* recent;
  double* totals;
};

TileSum::TileSum(DType dtype, SumLayout layout)
    : dtype_(dtype),
      period_(layout.period),
      run_(layout.run),
      width_(run_ > 1 ? period_ : RoundUp(kLeastWidth, period_)),
      add_(vectorized::Add(dtype)),
      add_runs_(FindRunSumLoop(dtype)) {}

int64_t TileSum::state_bytes() const { return kAlignment + 2 * width_ * int64_t{sizeof(double)}; }

TileSum::State TileSum::Open(std::byte* state) const {
  std::byte* const recent = state + kAlignment;
  return {*reinterpret_cast<int64_t*>(state), recent, reinterpret_cast<double*>(recent) + width_};
}

void TileSum::Start(std::byte* state) const { std::memset(state, 0, state_bytes()); }

void TileSum::Add(std::byte* state, const void* values, int64_t first, int64_t count) const {
  const State sums = Open(state);
  if (run_ > 1) {
    return add_runs_(values, {count, run_, first % run_}, sums.totals, first / run_ % period_,
                     period_);
  }
  const int64_t size = SizeOf(dtype_);
  for (int64_t done = 0, place = first % width_; done < count; place = 0) {
    const int64_t length = std::min(count - done, width_ - place);
    std::byte* const recent = sums.recent + place * size;
    const void* const inputs[] = {recent, static_cast<const std::byte*>(values) + done * size};
    add_(inputs, recent, length);
    done += length;
    if ((sums.pending += length) >= kTermsBetweenFlushes * width_) Flush(sums);
  }
}

void TileSum::AddRecent(const State& from, double* totals) const {
  VisitDType<kFloats>(dtype_, [&]<typename T>() {
    const T* const recent = reinterpret_cast<const T*>(from.recent);
#pragma omp simd
    for (int64_t i = 0; i < width_; ++i) totals[i] += recent[i];
  });
}

void TileSum::Flush(const State& state) const {
  AddRecent(state, state.totals);
  std::memset(state.recent, 0, width_ * SizeOf(dtype_));
  state.pending = 0;
}

void TileSum::Merge(std::byte* state, std::byte* other) const {
  double* const totals = Open(state).totals;
  AddRecent(Open(other), totals);
  AddDoubles(Open(other).totals, totals, width_);
}

void TileSum::Finish(std::byte* state, void* out) const {
  double* const result = Open(state).totals;
  AddRecent(Open(state), result);
  for (int64_t periods = width_ / period_; periods > 1; periods -= periods / 2) {
    AddDoubles(result + (periods - periods / 2) * period_, result, periods / 2 * period_);
  }
  ConverterFor(DType::kFloat64, dtype_)(result, out, period_);
}

}  // namespace opgrad
