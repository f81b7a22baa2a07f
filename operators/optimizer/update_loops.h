#pragma once

#include <cstdint>

#include "opgrad/framework/core/dtype.h"

// The optimizers' vector loops. An update is bound by memory, so each reads and writes every array
// once.
namespace opgrad {

// With p the parameter and g its gradient plus weight_decay * p:
enum class UpdateRule : uint8_t {
  kPlain,     // p -= rate * g
  kMomentum,  // m = mean.keep * m + g;  p -= rate * m
  kNesterov,  // m likewise;  p -= rate * (g + mean.keep * m)
  kAdaptive,  // v = square(v, g^2);  p -= rate * g / (sqrt(v) + epsilon)
  kAdam,      // m = mean(m, g);  v likewise;  p = shrink * p - rate * m / (sqrt(v) + epsilon)
};

struct UpdateCoefficients {
  // keep * old + gain * new
  struct Blend {
    double keep = 1;
    double gain = 1;
  };

  double rate = 0;
  double weight_decay = 0;
  Blend mean;
  Blend square;
  double epsilon = 0;
  double shrink = 1;
};

// The parameter and up to two moments.
inline constexpr int kMostUpdated = 3;

// Each array of `to` may be the same array of `from`.
struct UpdateArrays {
  const void* gradient;
  const void* from[kMostUpdated];
  void* to[kMostUpdated];
};

using UpdateLoop = void (*)(const UpdateCoefficients&, const UpdateArrays&, int64_t begin,
                            int64_t end);

// `dtype` is float32 or float64.
UpdateLoop FindUpdateLoop(UpdateRule rule, DType dtype);

}  // namespace opgrad
