#pragma once

#include "opgrad/operators/nn/conv.h"
#include "opgrad/operators/nn/window.h"

namespace opgrad {

// Declare and read the attributes that every convolution has.
void ConvAttrs(OpBuilder& record);
ConvOptions ConvOptionsOf(const OpInfo& op);

// A convolution ties three arrays together: images X, weights W and images Y. Each primitive reads
// two, from the slots of those names, and gives the third.
enum class ConvResult : uint8_t { kX, kW, kY };

struct ConvGeometry {
  // Checks the op, and works out the sizes of its result. They may be unknown.
  static ConvGeometry Of(const OpInfo& op, ConvResult result);

  Shape ResultShape() const;
  int64_t group_inputs() const { return w[1]; }
  int64_t group_outputs() const { return w[0] / groups; }

  ConvResult result;
  Images x, y;
  Shape w;
  int64_t groups;
  SlidingWindow window;
};

}  // namespace opgrad
