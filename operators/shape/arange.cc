#include <algorithm>
#include <cmath>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/core/wide.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/wrapping.h"

namespace opgrad {
namespace {

// Floats divide in their own precision, where 0.3 / 0.1 comes to 3, and not to just over it.
template <typename T>
int64_t CountSteps(T start, T stop, T step) {
  OPGRAD_REQUIRE(step != 0, "the step is 0.");
  if constexpr (std::is_floating_point_v<T>) {
    const T count = std::ceil((stop - start) / step);
    if (count < T{0x1p62}) {
      const bool moves_toward_stop = step > 0 ? start < stop : start > stop;
      return moves_toward_stop ? static_cast<int64_t>(std::max<T>(count, 1)) : 0;
    }
  } else {
    if (step > 0 ? stop <= start : stop >= start) return 0;
    const auto distance = [](int64_t a, int64_t b) {
      return Wrapping(std::max(a, b)) - Wrapping(std::min(a, b));
    };
    const uint64_t more = (distance(start, stop) - 1) / distance(step, 0);
    if (more < INT64_MAX) return static_cast<int64_t>(more) + 1;
  }
  Fail("the steps of ", +step, " from ", +start, " to ", +stop, " cannot be counted.");
}

Shape RangeShape(const OpInfo& op) {
  bool known = true;
  for (std::string_view slot : {"Start", "Stop", "Step"}) {
    OPGRAD_REQUIRE(op.shape(slot).rank() == 0, op.Describe(slot), "; it must be a scalar.");
    known &= op.StaticValue(slot) != nullptr;
  }
  int64_t count = kUnknown;
  if (known) {
    VisitDType<kNumbers>(op.dtype(), [&]<typename T>() {
      count = CountSteps(op.StaticValue("Start")->item<T>(), op.StaticValue("Stop")->item<T>(),
                         op.StaticValue("Step")->item<T>());
    });
  }
  return {count};
}

}  // namespace

OPGRAD_REGISTER_OP(arange)
    .Doc(
        "The vector Start, Start + Step, Start + 2 Step, ... that ends before Stop. The three are "
        "scalars that are read at planning, and get no gradient.")
    .Input("Start", kStatic)
    .Input("Stop", kStatic)
    .Input("Step", kStatic)
    .Output("Out")
    .Shape(&RangeShape)
    .Kernel<kNumbers>([]<typename T>(const KernelContext& k) -> Call {
      using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
      const auto read = [&](std::string_view slot) {
        return static_cast<Wide>(k.StaticValue(slot)->item<T>());
      };
      return [start = read("Start"), step = read("Step"), out = k.Output<T>("Out")] {
        ParallelFor(out.size(), kCheapGrain, [&](int64_t begin, int64_t end) {
          RunWide([=, values = out.data()] {
#pragma omp simd
            for (int64_t i = begin; i < end; ++i) {
              values[i] = static_cast<T>(start + static_cast<Wide>(i) * step);
            }
          });
        });
        out[0] = static_cast<T>(start);  // Apart, since the step may be infinite.
      };
    })
    .NotDifferentiable()
    .Example({{"Start", 1}, {"Stop", 8}, {"Step", 3}}, {{"Out", {1, 4, 7}}})
    .Sample({{"Start", 1.0}, {"Stop", -1.0}, {"Step", -0.25}})
    .Invalid({{"Start", 0}, {"Stop", 3}, {"Step", 0}}, {}, "the step is 0");

}  // namespace opgrad
