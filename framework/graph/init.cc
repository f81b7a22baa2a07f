#include "opgrad/framework/graph/init.h"

#include <cmath>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/threads.h"

namespace opgrad {

void Init::Check(const TensorType& type) const {
  OPGRAD_REQUIRE(type.shape.known(), "state needs a known shape, not ", type.shape, ".");
  type.bytes();
  if (kind == kConstant) {
    Tensor::Of(a, type.dtype);
  } else if (kind == kValues) {
    OPGRAD_REQUIRE(values.defined() && values.type() == type, "it is ", type,
                   ", but its initial values are ", values.type(), ".");
  } else {
    OPGRAD_REQUIRE(IsFloat(type.dtype), "random initial values need a float dtype, not ",
                   type.dtype, ".");
    OPGRAD_REQUIRE(std::isfinite(a) && std::isfinite(b) && b >= (kind == kUniform ? a : 0),
                   kind == kUniform ? "uniform" : "normal", "(", a, ", ", b,
                   ") is not a distribution.");
  }
}

Tensor Init::Make(const TensorType& type, RandomKey key) const {
  if (kind == kConstant) return Tensor::Full(type.shape, a, type.dtype);
  if (kind == kValues) return values.Clone();
  Tensor tensor(type);
  VisitDType<kFloats>(type.dtype, [&]<typename T>() {
    T* data = tensor.mutable_data<T>();
    const double scale = kind == kUniform ? b - a : b;
    ParallelFor(tensor.count(), kCheapGrain, [&](int64_t begin, int64_t end) {
      (kind == kUniform ? DrawUniform<T> : DrawNormal<T>)(key, begin, end - begin, data + begin);
      for (int64_t i = begin; i < end; ++i) data[i] = static_cast<T>(a + scale * data[i]);
    });
  });
  return tensor;
}

}  // namespace opgrad
