#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opgrad {

// A value over the steps, in a few hundred points however long the run.
struct Series {
  using Point = std::array<double, 2>;  // A step and a value.

  void Add(int64_t step, double value);

  std::vector<Point> points;  // Each is the mean of `stride` values, but the last, of `filled`.
  int64_t stride = 1;
  int64_t filled = 0;
};

// An SVG picture. Values that are not finite are left out.
std::string DrawLossCurve(std::string_view loss_name, const Series& training,
                          const Series& validation);

}  // namespace opgrad
