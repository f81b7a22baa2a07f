// Prints the machine's float32 multiply-add peak in GFLOP/s, on all threads: the median of nine
// windows, as peers.py takes its times.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/kernel/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/tools/bench/peak.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Returns how many operations it did. The chains are enough to hide the instruction's latency.
double MultiplyAndAdd(int64_t rounds) {
  constexpr int kChains = 12;
  constexpr hn::ScalableTag<float> d;
  volatile float opaque = 0.5;
  const auto factor = hn::Set(d, opaque);
  std::array<hn::Vec<decltype(d)>, kChains> sums;
  for (auto& sum : sums) sum = hn::Set(d, opaque);
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (int i = 0; i < kChains; ++i) sums[i] = hn::MulAdd(sums[i], factor, factor);
  }
  for (const auto& sum : sums) opaque = hn::GetLane(hn::SumOfLanes(d, sum));
  return 2.0 * rounds * kChains * hn::Lanes(d);
}

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {
namespace {

HWY_EXPORT(MultiplyAndAdd);

double Gigaflops() {
  constexpr int64_t kRounds = 20'000'000;
  const auto work = OPGRAD_DISPATCH(MultiplyAndAdd);
  const auto start = std::chrono::steady_clock::now();
  ParallelParts(ThreadCount(), [&](int) { work(kRounds); });
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return work(1) * kRounds * ThreadCount() / time.count();
}

}  // namespace
}  // namespace opgrad

int main() {
  std::array<double, 9> windows;
  std::ranges::generate(windows, opgrad::Gigaflops);
  std::ranges::sort(windows);
  std::printf("%.0f\n", windows[windows.size() / 2]);
}
#endif
