#pragma once

#include "opgrad/operators/math/math.h"

namespace opgrad {

// The weight of a pixel at a distance of 0 or more, in Keys' cubic convolution with the slope `a`
// at distance 1.
inline Var CubicWeight(const Var& distance, double a) {
  const Var d = Minimum(distance, 2);
  return Where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * Square(d - 2));
}

}  // namespace opgrad
