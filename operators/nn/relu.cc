// The activations that pass positive values on unchanged.

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/nn/piecewise_loops.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

Loop LeakyLoop(const OpInfo& op) {
  return std::bind_front(vectorized::LeakyRelu(op.dtype()), op.Float("negative_slope"));
}

// Each run of elements that share a slope is a leaky_relu. Short runs are left to the body.
template <typename T>
Call BindPRelu(const KernelContext& k) {
  constexpr int64_t kShortestRun = 32;
  const Shape& shape = k.shape("X");
  const int64_t slopes = k.shape("Weight").count();
  const int64_t run = slopes == 1 ? shape.count() : shape.Slice(2, shape.rank()).count();
  if (run < kShortestRun) return {};
  return [=, loop = vectorized::LeakyRelu(k.dtype()), x = k.Input<T>("X"),
          weight = k.Input<T>("Weight"), out = k.Output<T>("Out")] {
    ParallelFor(x.size(), kCheapGrain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin / run; begin < end; begin = ++i * run) {
        const void* const from = &x[begin];
        loop(weight[i % slopes], &from, &out[begin], std::min(end, (i + 1) * run) - begin);
      }
    });
  };
}

}  // namespace

OPGRAD_REGISTER_OP(relu)
    .Doc("max(x, 0). NaN stays NaN, and the gradient at 0 is 0.")
    .Input("X")
    .Output("Out")
    .Accepts(kNumbers)
    .Body([](Var x) { return Maximum(x, 0); })
    // The next layer keeps the output anyway, so selecting on it lets the input be freed.
    .Gradient([](Var dy, Var y) { return Where(y <= 0, 0, dy); })
    .Example({{"X", {-1.0, 0.5, 2.0}}}, {{"Out", {0.0, 0.5, 2.0}}})
    .Sample({{"X", Draw({3, 37})}});

OPGRAD_REGISTER_OP(leaky_relu)
    .Doc("x where it is positive, and negative_slope * x elsewhere.")
    .Input("X")
    .Output("Out")
    .Attr("negative_slope", 0.01, "The slope at and below 0.")
    .Body([](const OpContext& op, Var x) {
      return Where(x > 0, x, op.Float("negative_slope") * x);
    })
    .ElementwiseLoop(kFloats, LeakyLoop, Backend::kCpu)
    .Gradient([](const GradContext& op, Var dy, Var, Var x) {
      return Where(x > 0, dy, op.Float("negative_slope") * dy);
    })
    .Example({{"X", {-1.0, 2.0}}}, {{"Out", {-0.01, 2.0}}})
    .Sample({{"X", Draw({3, 7})}}, {{"negative_slope", -1.5}});

OPGRAD_REGISTER_OP(prelu)
    .Doc(
        "x where it is positive, and weight * x elsewhere. Weight holds one slope, or one for each "
        "entry of X's second axis.")
    .Input("X")
    .Input("Weight")
    .Output("Out")
    .Shape([](const OpInfo& op) {
      const Shape &x = op.shape("X"), &weight = op.shape("Weight");
      OPGRAD_REQUIRE(weight.rank() <= 1 && (Compatible(weight.count(), 1) ||
                                            (x.rank() > 1 && Compatible(weight.count(), x[1]))),
                     op.Describe("X"), " and ", op.Describe("Weight"),
                     "; Weight must hold one slope, or one for each entry of X's second axis.");
      return x;
    })
    .Body([](Var x, Var weight) {
      Sizes along_channels(x.rank(), 1);
      if (x.rank() > 1) along_channels[1] = weight.count();
      // Selecting before the product keeps an infinite x out of the weight's gradient.
      const Var positive = x > 0;
      return Where(positive, x, Reshape(weight, along_channels) * Where(positive, 0, x));
    })
    .FastKernel([]<typename T>(const KernelContext& k) { return BindPRelu<T>(k); })
    .Example({{"X", {{-1.0, -2.0}, {3.0, -4.0}}}, {"Weight", {0.5, 0.25}}},
             {{"Out", {{-0.5, -0.5}, {3.0, -1.0}}}})
    .Sample({{"X", Draw({2, 3, 5})}, {"Weight", Draw({3})}})
    .Sample({{"X", Draw({2, 3, 37})}, {"Weight", Draw({3})}})
    .Sample({{"X", Draw({7})}, {"Weight", Draw({1})}})
    .Invalid({{"X", Draw({2, 3})}, {"Weight", Draw({2})}}, {}, "one slope");

OPGRAD_REGISTER_OP(elu)
    .Doc("x where it is positive, and alpha * (exp(x) - 1) elsewhere.")
    .Input("X")
    .Output("Out")
    .Attr("alpha", 1.0, "The result tends to -alpha as x falls.")
    .Body([](const OpContext& op, Var x) {
      // An exponential that overflowed in the unused branch would make the gradient NaN.
      const Var positive = x > 0;
      return Where(positive, x, op.Float("alpha") * Expm1(Where(positive, 0, x)));
    })
    .Example({{"X", {-1.0, 2.0}}}, {{"Out", {-0.6321206, 2.0}}})
    .Sample({{"X", Draw({3, 7})}}, {{"alpha", 0.5}});

}  // namespace opgrad
