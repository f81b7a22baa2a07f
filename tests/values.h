#pragma once

#include <cmath>

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/runtime/executor.h"
#include "opgrad/tests/errors.h"

namespace opgrad {

struct TensorMatcher {
  using is_gtest_matcher = void;

  bool MatchAndExplain(const Tensor& actual, std::ostream*) const {
    if (actual.shape() != wanted.shape()) return false;
    const std::vector<double> a = actual.ToVector(), b = wanted.ToVector();
    for (size_t i = 0; i < a.size(); ++i) {
      const bool same = a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]));
      const bool close =
          std::isfinite(b[i]) && std::abs(a[i] - b[i]) <= tolerance * (1 + std::abs(b[i]));
      if (!same && !close) return false;
    }
    return true;
  }
  void DescribeTo(std::ostream* out) const { *out << "holds " << ToString(wanted); }
  void DescribeNegationTo(std::ostream* out) const { *out << "is not " << ToString(wanted); }

  Tensor wanted;
  double tolerance;
};

// Matches a Tensor with the shape of `expected` and, by default, five digits of its values.
inline TensorMatcher Holds(const Literal& expected, double tolerance = 1e-5) {
  return {expected.ToTensor(), tolerance};
}

inline void PrintTo(const Tensor& tensor, std::ostream* out) {
  *out << ToString(tensor.type()) << " " << ToString(tensor);
}
inline void PrintTo(const Shape& shape, std::ostream* out) { *out << ToString(shape); }
inline void PrintTo(Backend backend, std::ostream* out) { *out << ToString(backend); }

// A fixture for tests that must hold on both back ends. Instantiate it with ON_BOTH_BACKENDS.
class BackendTest : public ::testing::TestWithParam<Backend> {
 protected:
  // An input of the program that every Eval feeds with `values`.
  Var Input(const std::string& name, const Literal& values, DType dtype = DType::kFloat32,
            const std::optional<Shape>& declared = {}) {
    const Tensor tensor = Tensor::Of(values, dtype);
    feeds_.push_back({name, tensor});
    return program_.Input(name, declared.value_or(tensor.shape()), dtype);
  }

  Executor MakeExecutor() const { return Executor(program_, scope_, {.backend = GetParam()}); }

  // The value of `var`, without updates.
  Tensor Eval(const Var& var) const { return MakeExecutor().Run(feeds_, {var}, Updates({}))[0]; }

  Program program_;
  Scope scope_;
  std::vector<Feed> feeds_;
};

}  // namespace opgrad

#define ON_BOTH_BACKENDS(fixture)                                                           \
  INSTANTIATE_TEST_SUITE_P(                                                                 \
      , fixture, ::testing::Values(::opgrad::Backend::kReference, ::opgrad::Backend::kCpu), \
      [](const auto& test) { return ToString(test.param); })
