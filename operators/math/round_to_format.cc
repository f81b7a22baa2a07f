#include <algorithm>

#include "opgrad/framework/graph/op.h"

namespace opgrad {
namespace {

struct Format {
  int digits;          // Bits of precision.
  int least_exponent;  // Of the smallest step.
  double overflow;     // The first power of 2 that it cannot hold.
};

Loop Rounder(const OpInfo& op) {
  const Format format =
      op.String("format") == "float16" ? Format{11, -24, 0x1p16} : Format{8, -133, 0x1p128};
  Loop loop;
  VisitDType<kFloats>(op.dtype(), [&]<typename T>() {
    loop = adapters::MakeScalarLoop<T>([format](T x) {
      if (!std::isfinite(x) || x == 0) return x;
      const int step = std::max(std::ilogb(x) + 1 - format.digits, format.least_exponent);
      const double rounded = std::ldexp(std::nearbyint(std::ldexp(double{x}, -step)), step);
      return static_cast<T>(std::abs(rounded) < format.overflow ? rounded : x * INFINITY);
    });
  });
  return loop;
}

}  // namespace

OPGRAD_REGISTER_OP(round_to_format)
    .Doc(
        "The nearest value that a 16-bit float format holds, in x's own dtype. A tie goes to the "
        "even one, and what is too large becomes infinite.")
    .Input("X")
    .Output("Out")
    .Attr("format", "float16", "The format.")
    .OneOf({"float16", "bfloat16"})
    .ElementwiseLoop(kFloats, Rounder)
    .NotDifferentiable()
    .Example({{"X", {2049.0, 2051.0, 0.1}}}, {{"Out", {2048.0, 2052.0, 0.0999756}}})
    .Sample({{"X", Draw({3, 7})}}, {{"format", "bfloat16"}});

}  // namespace opgrad
