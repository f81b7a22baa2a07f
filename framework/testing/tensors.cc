#include "opgrad/framework/testing/tensors.h"

#include <atomic>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "opgrad/framework/core/error.h"

namespace opgrad::testing {
namespace {

uint64_t SeedFromEnvironment() {
  const char* const variable = std::getenv("OPGRAD_SEED");
  return variable == nullptr || *variable == '\0' ? 0 : ParseSeed(variable, "OPGRAD_SEED");
}

std::atomic<uint64_t>& Seed() {
  static std::atomic<uint64_t> seed = SeedFromEnvironment();
  return seed;
}

Interval DefaultRange(DType dtype) {
  if (IsFloat(dtype)) return {-2, 2};
  return dtype == DType::kBool ? Interval{0, 2} : Interval{1, 10};
}

double Allowed(const Tolerance& tolerance, double expected) {
  return tolerance.absolute + tolerance.relative * std::abs(expected);
}

template <typename T>
bool Close(T actual, T expected, const Tolerance& tolerance) {
  if (actual == expected) return true;
  if constexpr (std::is_floating_point_v<T>) {
    if (!std::isfinite(expected)) return std::isnan(expected) && std::isnan(actual);
    return std::abs(static_cast<double>(actual) - expected) <= Allowed(tolerance, expected);
  }
  return false;
}

template <typename T>
std::string ElementMismatch(const Tensor& actual, const Tensor& expected,
                            const Tolerance& tolerance) {
  const T* const a = actual.data<T>();
  const T* const b = expected.data<T>();
  int64_t first = 0, wrong = 0;
  for (int64_t i = 0; i < actual.count(); ++i) {
    if (!Close(a[i], b[i], tolerance) && wrong++ == 0) first = i;
  }
  if (wrong == 0) return "";
  const double allowed = IsFloat(actual.dtype()) ? Allowed(tolerance, b[first]) : 0;
  return StrCat(
      "is ", a[first], " at ", PositionOf(actual.shape(), first), ", but should be ", b[first],
      allowed > 0 && std::isfinite(allowed) ? StrCat(" within ", static_cast<float>(allowed)) : "",
      " (", wrong, " of ", actual.count(), " elements ", wrong == 1 ? "is" : "are", " wrong).");
}

}  // namespace

uint64_t DefaultSeed() { return Seed(); }
void SetDefaultSeed(uint64_t seed) { Seed() = seed; }

uint64_t ParseSeed(std::string_view text, std::string_view source) {
  uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  OPGRAD_REQUIRE(error == std::errc() && end == text.data() + text.size(), source, " is ",
                 Quoted(text), "; it must be a whole number from 0.");
  return seed;
}

RandomKey KeyOf(uint64_t seed) { return RandomKey{0, seed}.Fold("testing"); }

Tensor RandomTensor(const TensorType& type, RandomKey key, const std::optional<Interval>& range) {
  const auto [low, high] = range.value_or(DefaultRange(type.dtype));
  const Tensor drawn(DType::kFloat64, type.shape);
  double* const values = drawn.mutable_data<double>();
  DrawUniform(key, 0, drawn.count(), values);
  for (int64_t i = 0; i < drawn.count(); ++i) {
    const double value = low + values[i] * (high - low);
    values[i] = IsFloat(type.dtype) ? static_cast<float>(value) : std::floor(value);
  }
  return drawn.As(type.dtype);
}

Tolerance DefaultTolerance(DType dtype) {
  if (!IsFloat(dtype)) return {};
  const double limit = dtype == DType::kFloat32 ? 1e-5 : 1e-12;
  return {limit, limit};
}

std::string Mismatch(const Tensor& actual, const Tensor& expected,
                     const std::optional<Tolerance>& tolerance) {
  if (actual.type() != expected.type()) {
    return StrCat("is ", actual.type(), ", but should be ", expected.type(), ".");
  }
  std::string text;
  VisitDType(actual.dtype(), [&]<typename T>() {
    text = ElementMismatch<T>(actual.Packed(), expected.Packed(),
                              tolerance.value_or(DefaultTolerance(actual.dtype())));
  });
  return text;
}

std::string PositionOf(const Shape& shape, int64_t element) {
  Shape position = shape;
  for (int axis = shape.rank(); axis-- > 0; element /= shape[axis]) {
    position[axis] = element % shape[axis];
  }
  return ToString(position);
}

}  // namespace opgrad::testing
