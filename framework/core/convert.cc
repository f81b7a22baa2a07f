#include "opgrad/framework/core/convert.h"

#include "opgrad/framework/core/wide.h"

namespace opgrad {
namespace {

template <typename From, typename To>
void ConvertAll(const From* from, To* to, int64_t count) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    // Convert's branches would keep a loop from being vectorised, and few numbers need them.
    using Limits = std::numeric_limits<To>;
    int unusual = 0;
#pragma omp simd reduction(| : unusual)
    for (int64_t i = 0; i < count; ++i) {
      unusual |= static_cast<int>(!(from[i] >= static_cast<From>(Limits::min()))) |
                 static_cast<int>(from[i] >= static_cast<From>(Limits::max()));
    }
    if (unusual != 0) {
      for (int64_t i = 0; i < count; ++i) to[i] = Convert<To>(from[i]);
      return;
    }
  }
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<To>(from[i]);
}

}  // namespace

Converter ConverterFor(DType from, DType to) {
  Converter converter = nullptr;
  VisitDType(from, [&]<typename Given>() {
    // Compilers vectorise loops over bytes, but not over bools.
    using From = std::conditional_t<std::is_same_v<Given, bool>, uint8_t, Given>;
    VisitDType(to, [&]<typename To>() {
      converter = [](const void* source, void* target, int64_t count) {
        const auto convert = [=] {
          ConvertAll(static_cast<const From*>(source), static_cast<To*>(target), count);
        };
        count < kFewestForWide ? convert() : RunWide(convert);
      };
    });
  });
  return converter;
}

}  // namespace opgrad
