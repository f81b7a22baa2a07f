#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <string>
#include <type_traits>
#include <vector>

#include "opgrad/framework/kernel/vector_math.h"

// Measures the loops of vector_math.h against the standard library, computing in a wider type.
namespace opgrad::ulp {

template <typename T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

struct Function {
  double Reference(float x, float y) const { return in_double(x, y); }
  long double Reference(double x, double y) const { return in_long_double(x, y); }

  std::string name;
  ElementLoop (*loop)(DType);
  int arity;
  double bound;  // In ULP.
  double (*in_double)(double x, double y);
  long double (*in_long_double)(long double x, long double y);
};

template <int kArity, typename Formula>
Function Describe(const char* name, ElementLoop (*loop)(DType), double bound, Formula) {
  const auto reference = [](auto x, [[maybe_unused]] auto y) {
    if constexpr (kArity == 1) {
      return Formula()(x);
    } else {
      return Formula()(x, y);
    }
  };
  return {name, loop, kArity, bound, reference, reference};
}

// glibc's x86 powl(-inf, -2^63) is infinite instead of zero. An infinite base needs no extra
// digits.
template <typename Wide>
Wide Power(Wide x, Wide y) {
  return std::isinf(x) ? std::pow(static_cast<double>(x), static_cast<double>(y)) : std::pow(x, y);
}

inline std::vector<Function> Functions() {
  constexpr double kRounded = 0.5;
  constexpr double kClose = 4;
  return {
      Describe<2>("Add", vectorized::Add, kRounded, [](auto x, auto y) { return x + y; }),
      Describe<2>("Subtract", vectorized::Subtract, kRounded, [](auto x, auto y) { return x - y; }),
      Describe<2>("Multiply", vectorized::Multiply, kRounded, [](auto x, auto y) { return x * y; }),
      Describe<2>("Divide", vectorized::Divide, kRounded, [](auto x, auto y) { return x / y; }),
      Describe<2>("Maximum", vectorized::Maximum, kRounded,
                  [](auto x, auto y) { return x > y || std::isnan(x) ? x : y; }),
      Describe<2>("Minimum", vectorized::Minimum, kRounded,
                  [](auto x, auto y) { return x < y || std::isnan(x) ? x : y; }),
      Describe<1>("Negative", vectorized::Negative, kRounded, [](auto x) { return -x; }),
      Describe<1>("Abs", vectorized::Abs, kRounded, [](auto x) { return std::abs(x); }),
      Describe<1>("Sqrt", vectorized::Sqrt, kRounded, [](auto x) { return std::sqrt(x); }),
      Describe<1>("Floor", vectorized::Floor, kRounded, [](auto x) { return std::floor(x); }),
      Describe<1>("Ceil", vectorized::Ceil, kRounded, [](auto x) { return std::ceil(x); }),
      Describe<1>("Trunc", vectorized::Trunc, kRounded, [](auto x) { return std::trunc(x); }),
      Describe<1>("Round", vectorized::Round, kRounded, [](auto x) { return std::nearbyint(x); }),
      Describe<1>("Exp", vectorized::Exp, kClose, [](auto x) { return std::exp(x); }),
      Describe<1>("Expm1", vectorized::Expm1, kClose, [](auto x) { return std::expm1(x); }),
      Describe<1>("Log", vectorized::Log, kClose, [](auto x) { return std::log(x); }),
      Describe<1>("Log1p", vectorized::Log1p, kClose, [](auto x) { return std::log1p(x); }),
      Describe<1>("Tanh", vectorized::Tanh, kClose, [](auto x) { return std::tanh(x); }),
      Describe<1>("Sigmoid", vectorized::Sigmoid, kClose,
                  [](auto x) { return 1 / (1 + std::exp(-x)); }),
      Describe<1>("Softplus", vectorized::Softplus, kClose,
                  [](auto x) { return x > 50 ? x : std::log1p(std::exp(x)); }),
      Describe<1>("Erf", vectorized::Erf, kClose, [](auto x) { return std::erf(x); }),
      Describe<1>("Erfc", vectorized::Erfc, kClose, [](auto x) { return std::erfc(x); }),
      Describe<1>("Rsqrt", vectorized::Rsqrt, kClose, [](auto x) { return 1 / std::sqrt(x); }),
      Describe<1>("Sin", vectorized::Sin, kClose, [](auto x) { return std::sin(x); }),
      Describe<1>("Cos", vectorized::Cos, kClose, [](auto x) { return std::cos(x); }),
      Describe<1>("Tan", vectorized::Tan, kClose, [](auto x) { return std::tan(x); }),
      Describe<1>("Asin", vectorized::Asin, kClose, [](auto x) { return std::asin(x); }),
      Describe<1>("Acos", vectorized::Acos, kClose, [](auto x) { return std::acos(x); }),
      Describe<1>("Atan", vectorized::Atan, kClose, [](auto x) { return std::atan(x); }),
      Describe<1>("Sinh", vectorized::Sinh, kClose, [](auto x) { return std::sinh(x); }),
      Describe<1>("Cosh", vectorized::Cosh, kClose, [](auto x) { return std::cosh(x); }),
      Describe<1>("Asinh", vectorized::Asinh, kClose, [](auto x) { return std::asinh(x); }),
      Describe<1>("Acosh", vectorized::Acosh, kClose, [](auto x) { return std::acosh(x); }),
      Describe<1>("Atanh", vectorized::Atanh, kClose, [](auto x) { return std::atanh(x); }),
      Describe<2>("Pow", vectorized::Pow, kClose, [](auto x, auto y) { return Power(x, y); }),
      Describe<2>("Atan2", vectorized::Atan2, kClose,
                  [](auto x, auto y) { return std::atan2(x, y); }),
  };
}

// How far `actual` is from `exact`, in units of T's last place at `exact`. Infinite if they differ
// in sign, in being NaN, or in being infinite once rounded, or if only `exact` is zero.
template <typename T, typename Wide>
double Error(T actual, Wide exact) {
  using Limits = std::numeric_limits<T>;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  const T rounded = static_cast<T>(exact);
  if (std::isnan(rounded)) return std::isnan(actual) ? 0 : kWrong;
  if (std::signbit(actual) != std::signbit(rounded)) return kWrong;
  if (!std::isfinite(rounded) || !std::isfinite(actual) || exact == 0) {
    return actual == rounded ? 0 : kWrong;
  }
  // Rounding toward zero keeps the exponent, which is all that masking with infinity leaves.
  Bits<T> bits = std::bit_cast<Bits<T>>(rounded);
  if (std::abs(rounded) > std::abs(exact)) --bits;
  const T binade = std::bit_cast<T>(bits & std::bit_cast<Bits<T>>(Limits::infinity()));
  const Wide last_place = Wide{std::max(binade, Limits::min())} * Limits::epsilon();
  return static_cast<double>(std::abs(actual - exact) / last_place);
}

// The worst result of one function so far.
template <typename T>
struct Worst {
  // A function of one input ignores `ys`, which must be as long as `xs` all the same.
  void Measure(const Function& function, const std::vector<T>& xs, const std::vector<T>& ys) {
    std::vector<T> results(xs.size());
    const void* const inputs[] = {xs.data(), ys.data()};
    function.loop(DTypeOf<T>())(inputs, results.data(), std::ssize(xs));
    for (size_t i = 0; i < xs.size(); ++i) {
      const double here = Error(results[i], function.Reference(xs[i], ys[i]));
      if (here > error) *this = {here, xs[i], ys[i], results[i]};
    }
  }

  double error = 0;
  T x = 0;
  T y = 0;
  T result = 0;
};

// Where functions have a special case, change their method, overflow or underflow, in either type:
// with both signs and the nearest neighbours.
template <typename T>
std::vector<T> SpecialValues() {
  using Limits = std::numeric_limits<T>;
  constexpr T kInfinity = Limits::infinity();
  const T overflow = std::log(Limits::max());
  const T whole = 1 / Limits::epsilon();
  std::vector<T> values = {Limits::quiet_NaN(), -Limits::quiet_NaN()};
  for (const T value : std::initializer_list<T>{0,
                                                Limits::min(),
                                                0.5,
                                                1,
                                                1.5,
                                                std::numbers::pi_v<T> / 2,
                                                2,
                                                2.5,
                                                3,
                                                4,
                                                10,
                                                87,
                                                104,
                                                overflow,
                                                overflow + std::numbers::ln2_v<T>,
                                                std::log(Limits::min()),
                                                std::log(Limits::denorm_min()),
                                                whole / 2,
                                                whole,
                                                2 * whole,
                                                0x1p31,
                                                0x1p63,
                                                std::sqrt(Limits::max()),
                                                Limits::max()}) {
    for (const T near :
         {std::nextafter(value, -kInfinity), value, std::nextafter(value, kInfinity)}) {
      values.insert(values.end(), {near, -near});
    }
  }
  return values;
}

// A quarter each of arbitrary bits, of magnitudes from 2^-30 to 2^30, of the range in which exp is
// finite and not zero with a margin, and of [-2, 2].
template <typename T>
std::vector<T> RandomValues(int64_t count, std::mt19937_64& random) {
  std::uniform_real_distribution<double> unit(-1, 1);
  const double wide = 1.25 * std::log(std::numeric_limits<T>::max());
  std::vector<T> values(count);
  for (T& value : values) {
    const double u = unit(random);
    switch (random() % 4) {
      case 0:
        value = std::bit_cast<T>(static_cast<Bits<T>>(random()));
        break;
      case 1:
        value = static_cast<T>(std::ldexp(u, static_cast<int>(random() % 61) - 30));
        break;
      case 2:
        value = static_cast<T>(u * wide);
        break;
      default:
        value = static_cast<T>(u * 2);
    }
  }
  return values;
}

// Tries every special value, or pair of them, and then about `count` seeded random ones.
template <typename T>
Worst<T> Sample(const Function& function, int64_t count) {
  constexpr int64_t kBatch = 4096;
  Worst<T> worst;
  const std::vector<T> specials = SpecialValues<T>();
  for (const T y : specials) {
    worst.Measure(function, specials, std::vector<T>(specials.size(), y));
    if (function.arity == 1) break;
  }
  std::mt19937_64 random(1);
  for (int64_t done = 0; done < count; done += kBatch) {
    const std::vector<T> xs = RandomValues<T>(kBatch, random);
    worst.Measure(function, xs, function.arity == 1 ? xs : RandomValues<T>(kBatch, random));
  }
  return worst;
}

// Tries a function of one input on every `stride`th of the 2^32 floats.
inline Worst<float> Sweep(const Function& function, int64_t stride) {
  constexpr int64_t kEnd = int64_t{1} << 32;
  Worst<float> worst;
  std::vector<float> xs(4096);
  for (int64_t bits = 0; bits < kEnd;) {
    for (float& x : xs) {
      x = std::bit_cast<float>(static_cast<uint32_t>(bits));
      bits += stride;
    }
    worst.Measure(function, xs, xs);
  }
  return worst;
}

}  // namespace opgrad::ulp
