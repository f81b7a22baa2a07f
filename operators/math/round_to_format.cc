#include <algorithm>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/float_formats.h"
#include "opgrad/operators/math/math_loops.h"

namespace opgrad {
namespace {

double Rounded(double x, const FloatFormat& format) {
  if (std::isfinite(x) && x != 0) {
    const int step = std::max(std::ilogb(x) - format.fraction_bits, format.least_exponent());
    x = std::ldexp(std::nearbyint(std::ldexp(x, -step)), step);
  }
  return std::abs(x) > format.largest ? std::copysign(format.overflow, x) : x;
}

Loop Rounder(const OpInfo& op) {
  const FloatFormat format = *FindFloatFormat(op.String("format"));
  Loop loop;
  VisitDType<kFloats>(op.dtype(), [&]<typename T>() {
    loop = adapters::MakeScalarLoop<T>([format](T x) { return T(Rounded(x, format)); });
  });
  return loop;
}

Loop VectorRounder(const OpInfo& op) {
  return std::bind_front(vectorized::RoundToFormat(op.dtype()),
                         *FindFloatFormat(op.String("format")));
}

}  // namespace

OPGRAD_REGISTER_OP(round_to_format)
    .Doc(
        "The nearest value that a narrow float format holds, in x's own dtype. A tie goes to the "
        "even one. What is too large becomes infinite, or NaN in a format without infinities, or "
        "the largest value in one with neither.")
    .Input("X")
    .Output("Out")
    .Attr("format", "float16", "The format.")
    .OneOf({"float16", "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
            "float4e2m1"})
    .ElementwiseLoop(kFloats, Rounder)
    .ElementwiseLoop(kFloats, VectorRounder, Backend::kCpu)
    .NotDifferentiable()
    .Example({{"X", {2049.0, 2051.0, 0.1}}}, {{"Out", {2048.0, 2052.0, 0.0999756}}})
    .Example({{"X", {0.25, 2.5, -9.0}}}, {{"Out", {0.0, 2.0, -6.0}}}, {{"format", "float4e2m1"}})
    .Sample({{"X", Draw({3, 7})}}, {{"format", "bfloat16"}});

}  // namespace opgrad
