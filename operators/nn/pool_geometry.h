#pragma once

#include "opgrad/operators/nn/window.h"

namespace opgrad {

// Declares the attributes that every pooling over windows has.
void PoolAttrs(OpBuilder& record);

struct PoolGeometry {
  // Checks the op. Every window then holds an element of X.
  explicit PoolGeometry(const OpInfo& op, int axes = 0);

  // What an average divides by is the product of this over both axes.
  int64_t Counted(const WindowAxis& axis, int64_t output) const;

  // Calls visit(offset of a channel in X, offset in the result, output pixel) for each result.
  template <typename Visitor>
  void ForEachWindow(const Visitor& visit) const {
    for (int64_t plane = 0; plane < x.batch * x.channels; ++plane) {
      const int64_t image = plane / x.channels, channel = plane % x.channels;
      for (int64_t pixel = 0; pixel < window.outputs(); ++pixel) {
        visit(x.At(image, channel), y.At(image, channel) + pixel * y.pixel_stride(), pixel);
      }
    }
  }

  Images x, y;
  SlidingWindow window;
  bool counts_padding;
};

}  // namespace opgrad
