#include "opgrad/framework/testing/expected.h"

#include <algorithm>
#include <cmath>

namespace opgrad::testing {
namespace {

// About the median of the magnitudes that are finite and not 0.
double TypicalMagnitude(const Tensor& tensor) {
  constexpr size_t kEnough = 1024;
  const std::vector<double> all = tensor.ToVector();
  std::vector<double> values;
  for (size_t i = 0; i < all.size(); i += (all.size() / kEnough) | 1) {
    if (all[i] != 0 && std::isfinite(all[i])) values.push_back(std::abs(all[i]));
  }
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

Expected::Expected(const OpUse& use, const UseProgram& program, Vars fetches)
    : program_(program), fetches_(std::move(fetches)), values_(program.Run(fetches_, kReference)) {
  const bool single =
      use.Has(DType::kFloat32) || std::ranges::count(values_, DType::kFloat32, &Tensor::dtype) > 0;
  const OpDef& record = use.def->forward != nullptr ? *use.def->forward : *use.def;
  relative_ = std::max(DefaultTolerance(single ? DType::kFloat32 : DType::kFloat64).relative,
                       record.tolerance.value_or(0));
  if (use.def->impure) {
    repeats_ = std::ranges::equal(values_, program.Run(fetches_, kReference, {}, 1), Identical);
  }
}

// Stricter and cheaper tests come first.
std::string Expected::Mismatch(size_t index, const Tensor& actual) {
  const Tensor& expected = values_[index];
  if (actual.type() != expected.type()) return testing::Mismatch(actual, expected);
  if (!repeats_ || Identical(actual, expected)) return "";
  std::string strict = testing::Mismatch(actual, expected, Tolerance{relative_});
  if (strict.empty() || !IsFloat(expected.dtype())) return strict;
  const double typical = TypicalMagnitude(expected);
  Tolerance tolerance{relative_, relative_ * typical};
  if (testing::Mismatch(actual, expected, tolerance).empty()) return "";
  tolerance.absolute += 16 * Noise(index, 100 * relative_ * std::max(1.0, typical));
  return testing::Mismatch(actual, expected, tolerance);
}

// How far the value moves with the last bits of the inputs. A move beyond `most` is a jump.
double Expected::Noise(size_t index, double most) {
  for (size_t i = jittered_.size(); i < 4; ++i) {
    jittered_.push_back(program_.Run(fetches_, kReference, RandomKey().Fold(i)));
  }
  const std::vector<double> centre = values_[index].ToVector();
  double noise = 0;
  for (const std::vector<Tensor>& run : jittered_) {
    if (run[index].count() != centre.size()) continue;
    const std::vector<double> moved = run[index].ToVector();
    for (size_t i = 0; i < centre.size(); ++i) {
      const double distance = std::abs(moved[i] - centre[i]);
      if (distance <= most) noise = std::max(noise, distance);
    }
  }
  return noise;
}

}  // namespace opgrad::testing
