#pragma once

#include <string>
#include <vector>

#include "opgrad/framework/testing/op_use.h"

namespace opgrad::testing {

inline constexpr ExecutorOptions kReference{.backend = Backend::kReference, .threads = 1};

// What the reference back end gives for some variables of a program, which must outlive this.
class Expected {
 public:
  Expected(const OpUse& use, const UseProgram& program, Vars fetches);

  const std::vector<Tensor>& values() const { return values_; }

  // How `actual` differs from value `index` by more than rounding explains, or nothing.
  std::string Mismatch(size_t index, const Tensor& actual);

 private:
  double Noise(size_t index, double most);

  const UseProgram& program_;
  Vars fetches_;
  std::vector<Tensor> values_;
  std::vector<std::vector<Tensor>> jittered_;
  double relative_;
  bool repeats_ = true;  // Whether another run gives the same values.
};

}  // namespace opgrad::testing
