// Operators that carry a value along one axis.

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/core/wide.h"
#include "opgrad/operators/axis_attr.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/lines.h"
#include "opgrad/operators/reduce/plain_fold.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

void ScanAttrs(OpBuilder& record) {
  record.RequiredAttr("axis", AttrType::kInt, "The axis to go along.")
      .Attr("reverse", false, "Whether to start from the last element.");
}

// Walks each line with a State of its own, and calls step(state, offset, arrays...) at each
// element.
template <typename State, typename Step, typename... T>
void ScanRange(LineRange range, bool reverse, State initial, Step step, T*... arrays) {
  constexpr int64_t kWidest = 1024;
  const int64_t stride = reverse ? -range.lines.inner : range.lines.inner;
  // Each step waits for the one before, so contiguous lines go four at a time.
  for (; range.lines.inner == 1 && range.begin + 4 <= range.end; range.begin += 4) {
    const int64_t length = range.lines.length;
    State a = initial, b = initial, c = initial, d = initial;
    int64_t at = range.begin * length + (reverse ? length - 1 : 0);
    for (int64_t i = 0; i < length; ++i, at += stride) {
      step(a, at, arrays...);
      step(b, at + length, arrays...);
      step(c, at + 2 * length, arrays...);
      step(d, at + 3 * length, arrays...);
    }
  }
  for (BandWalk band(range, kWidest); band.Next();) {
    int64_t at = band.start - (reverse ? (range.length - 1) * stride : 0);
    if (band.width == 1) {  // The state then stays in a register.
      State state = initial;
      for (int64_t i = 0; i < range.length; ++i, at += stride) step(state, at, arrays...);
      continue;
    }
    RunWide([=, width = band.width, length = range.length] {
      State states[kWidest];
      std::fill_n(states, width, initial);
      for (int64_t i = 0, first = at; i < length; ++i, first += stride) {
#pragma omp simd
        for (int64_t j = 0; j < width; ++j) step(states[j], first + j, arrays...);
      }
    });
  }
}

template <typename State, typename Step, typename... T>
Call BindScan(const KernelContext& k, State initial, Step step, Buffer<T>... buffers) {
  return [=, lines = LinesAlongAxis(k), reverse = k.Bool("reverse")] {
    const int64_t grain = std::max(lines.Holding(kCheapGrain), lines.LeastToWrite());
    ParallelFor(lines.count(), grain, [&](int64_t begin, int64_t end) {
      ScanRange({lines, begin, end}, reverse, initial, step, buffers.data()...);
    });
  };
}

Attrs Reversed(const OpInfo& op) {
  return {{"axis", op.Int("axis")}, {"reverse", !op.Bool("reverse")}};
}

template <typename T>
using RunningOf = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;

TensorType TotalType(const OpInfo& op) {
  AxisOf(op);
  return {TotalDType(op), op.shape("X")};
}

void RunningTotal(OpBuilder& record) {
  record.Input("X")
      .Output("Out")
      .With(ScanAttrs)
      .Shape(TotalType)
      .Sample({{"X", Draw({2, 5, 3})}}, {{"axis", -2}, {"reverse", true}})
      .Invalid({{"X", Draw({3})}}, {{"axis", 1}}, "out of range");
}

// All the gradient that reaches each running total, if each is `slope` times the one before.
Var Carried(const OpInfo& op, const Var& dy, const Var& slope) {
  return dy + Apply("linear_recurrence", {slope, slope * dy}, Reversed(op));
}

}  // namespace

OPGRAD_REGISTER_OP(cumsum)
    .Doc(
        "The running sum along the axis, in X's shape. float32 is summed in float64. Integers and "
        "bools give int64.")
    .With(RunningTotal)
    .Kernel<kAnyDType>([]<typename T>(const KernelContext& k) {
      const auto step = [](RunningOf<T>& sum, int64_t at, const T* x, TotalOf<T>* out) {
        out[at] = static_cast<TotalOf<T>>(sum += x[at]);
      };
      return BindScan(k, RunningOf<T>{0}, step, k.Input<T>("X"), k.Output<TotalOf<T>>("Out"));
    })
    .Gradient([](const GradContext& op, Var dy) { return Apply("cumsum", {dy}, Reversed(op)); })
    .Example({{"X", {1.0, 2.0, 3.0}}}, {{"Out", {1.0, 3.0, 6.0}}}, {{"axis", 0}});

OPGRAD_REGISTER_OP(cumprod)
    .Doc(
        "The running product along the axis, in X's shape. Derivatives of every order hold at "
        "zeros too. Integers and bools give int64.")
    .With(RunningTotal)
    .Kernel<kAnyDType>([]<typename T>(const KernelContext& k) {
      const auto step = [](RunningOf<T>& product, int64_t at, const T* x, TotalOf<T>* out) {
        out[at] = static_cast<TotalOf<T>>(product *= x[at]);
      };
      return BindScan(k, RunningOf<T>{1}, step, k.Input<T>("X"), k.Output<TotalOf<T>>("Out"));
    })
    .Gradient([](const GradContext& op, Var dy, Var, Var x) {
      const Attrs from_one = Attrs(op.attrs()).Set("initial", 1.0);
      return Apply("linear_recurrence", {x, ZerosLike(x)}, from_one) * Carried(op, dy, x);
    })
    .Example({{"X", {2.0, 3.0, 4.0}}}, {{"Out", {2.0, 6.0, 24.0}}}, {{"axis", 0}})
    .Sample({{"X", {2.0, 0.0, -3.0, 0.0}}}, {{"axis", 0}});

OPGRAD_REGISTER_OP(logcumsumexp)
    .Doc("The logarithm of the running sum of exp(x) along the axis, without overflow.")
    .With(RunningTotal)
    .Kernel([]<typename T>(const KernelContext& k) {
      const auto step = [](double& total, int64_t at, const T* x, T* out) {
        const double gap = total == x[at] ? 0 : std::abs(total - x[at]);
        total = std::max<double>(total, x[at]) + std::log1p(std::exp(-gap));
        out[at] = static_cast<T>(total);
      };
      return BindScan(k, double{-INFINITY}, step, k.Input<T>("X"), k.Output<T>("Out"));
    })
    .Gradient([](const GradContext& op, Var dy, Var y, Var x) {
      // An element has this share of its running sum, and the sum before it has the rest.
      const Var absent = Equal(x, -INFINITY);
      const Var share = Where(absent, 0, Exp(Where(absent, 0, x - y)));
      return share * Carried(op, dy, 1 - share);
    })
    .Example({{"X", {0.0, 0.0, 1000.0}}}, {{"Out", {0.0, 0.693147, 1000.0}}}, {{"axis", 0}});

OPGRAD_REGISTER_OP(linear_recurrence)
    .Doc(
        "Along the axis, out[0] = initial and out[i + 1] = x[i] * out[i] + addend[i]. All three "
        "have one shape. Its gradient is the same recurrence in reverse, which gives prod "
        "derivatives of every order without a division.")
    .Input("X")
    .Input("Addend")
    .Output("Out")
    .With(ScanAttrs)
    .Attr("initial", 0.0, "The first result.")
    .Shape([](const OpInfo& op) {
      AxisOf(op);
      OPGRAD_REQUIRE(Compatible(op.shape("X"), op.shape("Addend")), op.Describe("X"), " and ",
                     op.Describe("Addend"), "; they must have the same shape.");
      return op.shape("X");
    })
    .Kernel([]<typename T>(const KernelContext& k) {
      const auto step = [](double& state, int64_t at, const T* x, const T* addend, T* out) {
        out[at] = static_cast<T>(state);
        state = x[at] * state + addend[at];
      };
      return BindScan(k, k.Float("initial"), step, k.Input<T>("X"), k.Input<T>("Addend"),
                      k.Output<T>("Out"));
    })
    .Gradient([](const GradContext& op, Var dy, Var y, Var x) {
      const Var dnext = Apply("linear_recurrence", {x, dy}, Reversed(op));
      return Vars{dnext * y, dnext};
    })
    .Example({{"X", {2.0, 3.0, 4.0}}, {"Addend", {1.0, 1.0, 1.0}}}, {{"Out", {0.0, 1.0, 4.0}}},
             {{"axis", 0}})
    .Sample({{"X", Draw({2, 5, 3})}, {"Addend", Draw({2, 5, 3})}},
            {{"axis", 1}, {"reverse", true}, {"initial", 0.5}})
    .Invalid({{"X", Draw({3})}, {"Addend", Draw({2})}}, {{"axis", 0}}, "same shape");

}  // namespace opgrad
