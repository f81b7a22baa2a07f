#pragma once

#include "opgrad/framework/graph/apply.h"
#include "opgrad/tools/onnx/model.h"

// Element types that a wider dtype carries.
namespace opgrad::onnx {

// `x`, wrapped around into the range of a narrow integer type. Other types leave it as it is.
Var Wrapped(const Var& x, Element element);

// Cast, but no op if it has nothing to do.
Var As(const Var& x, DType dtype);

// `x` with the values that it would have as an `element`. With `saturate`, a float of 8 bits takes
// its largest value for what is too large.
Var CastTo(const Var& x, Element element, bool saturate = true);

}  // namespace opgrad::onnx
