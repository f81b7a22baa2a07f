// Prints the worst error and the speed of each loop in vector_math.h, and fails if an error exceeds
// its bound. By default it tries all 2^32 float32 inputs of each function of one input, which takes
// about a minute a function; the rest are sampled.
//
//   ulp_sweep [--stride=N] [--samples=N] [FUNCTION...]

#include <fmt/format.h>
#include <gflags/gflags.h>

#include <chrono>
#include <cstdio>
#include <set>

#include "opgrad/framework/core/instruction_set.h"
#include "opgrad/tests/framework/kernel/ulp.h"

DEFINE_uint32(stride, 1, "Try every Nth float32 input");
DEFINE_uint32(samples, 1 << 22, "Random inputs for float64 and for functions of two inputs");

namespace opgrad::ulp {
namespace {

// The best of several runs on one tile in the first-level cache. Its values are in (0, 1), or in
// (1, 2) for a function that is not defined there.
template <typename T>
double NanosecondsPerElement(const Function& function) {
  constexpr int kTile = 1024;
  constexpr int kCalls = 16;
  alignas(64) T x[kTile];
  alignas(64) T result[kTile];
  const double low = std::isnan(function.in_double(0.5, 0.5)) ? 1 : 0;
  for (int i = 0; i < kTile; ++i) x[i] = static_cast<T>(low + (i + 0.5) / kTile);
  const void* const inputs[] = {x, x};
  const ElementLoop loop = function.loop(DTypeOf<T>());
  std::chrono::duration<double, std::nano> best = std::chrono::hours(1);
  for (int run = 0; run < 100; ++run) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) loop(inputs, result, kTile);
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count() / (kCalls * kTile);
}

template <typename T>
bool Report(const Function& function, const Worst<T>& worst) {
  const bool passed = worst.error <= function.bound;
  fmt::print("{:9} {} {:7.3f} ns {:6.3f} ULP {:6} f({}{}) = {}\n", function.name,
             ToString(DTypeOf<T>()), NanosecondsPerElement<T>(function), worst.error,
             passed ? "" : "FAILED", worst.x,
             function.arity == 1 ? "" : fmt::format(", {}", worst.y), worst.result);
  std::fflush(stdout);
  return passed;
}

bool ReportAll(std::set<std::string> names) {
  fmt::print("Instruction set: {}\n", InstructionSet());
  const bool every = names.empty();
  bool passed = true;
  for (const Function& function : Functions()) {
    if (!every && names.erase(function.name) == 0) continue;
    passed &= Report(function, function.arity == 1 ? Sweep(function, std::max(FLAGS_stride, 1U))
                                                   : Sample<float>(function, FLAGS_samples));
    passed &= Report(function, Sample<double>(function, FLAGS_samples));
  }
  for (const std::string& name : names) fmt::print(stderr, "There is no function {}.\n", name);
  return passed && names.empty();
}

}  // namespace
}  // namespace opgrad::ulp

int main(int argc, char** argv) try {
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  return opgrad::ulp::ReportAll({argv + 1, argv + argc}) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
