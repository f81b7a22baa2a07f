#pragma once

#include "opgrad/framework/graph/apply.h"
#include "opgrad/tools/onnx/model.h"

// Element types that a wider dtype carries.
namespace opgrad::onnx {

struct IntegerRange {
  int64_t min, max;
};

// Of an integer type of 8 or 16 bits.
std::optional<IntegerRange> NarrowRange(Element element);

// `x`, wrapped around into the range of a narrow integer type. Other types leave it as it is.
Var Wrapped(const Var& x, Element element);

// Cast, but no op if it has nothing to do.
Var As(const Var& x, DType dtype);

// `x` with the values that it would have as an `element`.
Var CastTo(const Var& x, Element element);

}  // namespace opgrad::onnx
