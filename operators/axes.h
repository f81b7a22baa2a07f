#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "opgrad/framework/registry/attribute.h"

namespace opgrad {

// An `axis` argument as in NumPy: one axis, a list, or by default all. Negative ones count from the
// end.
class Axes {
 public:
  Axes() = default;
  Axes(int64_t axis) : Axes({axis}) {}
  Axes(std::initializer_list<int64_t> axes) : axes_(axes) {}
  Axes(const std::vector<int64_t>& axes) : axes_(axes) {}

  // `attrs`, and "axis" unless this stands for all axes.
  Attrs With(Attrs attrs = {}) const { return axes_ ? attrs.Set("axis", *axes_) : attrs; }

 private:
  std::optional<std::vector<int64_t>> axes_;
};

}  // namespace opgrad
