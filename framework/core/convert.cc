#include "opgrad/framework/core/convert.h"

namespace opgrad {

Converter ConverterFor(DType from, DType to) {
  Converter converter = nullptr;
  VisitDType(from, [&]<typename From>() {
    VisitDType(to, [&]<typename To>() {
      converter = [](const void* source, void* target, int64_t count) {
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) {
          static_cast<To*>(target)[i] = Convert<To>(static_cast<const From*>(source)[i]);
        }
      };
    });
  });
  return converter;
}

}  // namespace opgrad
