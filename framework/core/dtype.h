#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace opgrad {

enum class DType : uint8_t { kFloat32, kFloat64, kInt32, kInt64, kUint8, kBool };

inline constexpr DType kEveryDType[] = {DType::kFloat32, DType::kFloat64, DType::kInt32,
                                        DType::kInt64,   DType::kUint8,   DType::kBool};

// A set of dtypes. Its member is public so that a set can be a template argument.
struct DTypes {
  constexpr DTypes() = default;
  constexpr DTypes(DType dtype) : bits(1U << static_cast<int>(dtype)) {}

  constexpr bool contains(DType dtype) const { return (bits & DTypes(dtype).bits) != 0; }
  constexpr bool empty() const { return bits == 0; }
  bool operator==(const DTypes&) const = default;

  unsigned bits = 0;
};

constexpr DTypes operator|(DTypes a, DTypes b) {
  a.bits |= b.bits;
  return a;
}

inline constexpr DTypes kFloats = DTypes(DType::kFloat32) | DType::kFloat64;
inline constexpr DTypes kIndices = DTypes(DType::kInt32) | DType::kInt64;
inline constexpr DTypes kIntegers = kIndices | DType::kUint8;
inline constexpr DTypes kNumbers = kFloats | kIntegers;
inline constexpr DTypes kAnyDType = kNumbers | DType::kBool;

constexpr bool IsFloat(DType dtype) { return kFloats.contains(dtype); }

template <typename T>
consteval DType DTypeOf() {
  using U = std::remove_const_t<T>;
  if (std::is_same_v<U, float>) return DType::kFloat32;
  if (std::is_same_v<U, double>) return DType::kFloat64;
  if (std::is_same_v<U, int32_t>) return DType::kInt32;
  if (std::is_same_v<U, int64_t>) return DType::kInt64;
  if (std::is_same_v<U, uint8_t>) return DType::kUint8;
  if (std::is_same_v<U, bool>) return DType::kBool;
  throw "T must be float, double, int32_t, int64_t, uint8_t or bool";
}

// Calls `visit.operator()<T>()` for the element type of each dtype in `kSet`, and compiles it for
// no other.
template <DTypes kSet, typename Visitor>
constexpr void ForEachDType(Visitor&& visit) {
  if constexpr (kSet.contains(DType::kFloat32)) visit.template operator()<float>();
  if constexpr (kSet.contains(DType::kFloat64)) visit.template operator()<double>();
  if constexpr (kSet.contains(DType::kInt32)) visit.template operator()<int32_t>();
  if constexpr (kSet.contains(DType::kInt64)) visit.template operator()<int64_t>();
  if constexpr (kSet.contains(DType::kUint8)) visit.template operator()<uint8_t>();
  if constexpr (kSet.contains(DType::kBool)) visit.template operator()<bool>();
}

[[noreturn]] void FailOnDType(DType dtype, DTypes expected);

// Calls `visit.operator()<T>()` for the element type of `dtype`, which must be in `kSet`.
template <DTypes kSet = kAnyDType, typename Visitor>
void VisitDType(DType dtype, Visitor&& visit) {
  if (!kSet.contains(dtype)) FailOnDType(dtype, kSet);
  ForEachDType<kSet>([&]<typename T>() {
    if (dtype == DTypeOf<T>()) visit.template operator()<T>();
  });
}

// Bytes an element.
constexpr int64_t SizeOf(DType dtype) {
  int64_t size = 0;
  ForEachDType<kAnyDType>([&]<typename T>() {
    if (dtype == DTypeOf<T>()) size = sizeof(T);
  });
  return size;
}

std::string ToString(DType dtype);    // "float32"
std::string ToString(DTypes dtypes);  // "float32 or float64"
DType ParseDType(std::string_view name);

}  // namespace opgrad
