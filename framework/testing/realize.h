// From a case as a record writes it to tensors of a dtype.

#pragma once

#include <optional>
#include <vector>

#include "opgrad/framework/testing/op_use.h"

namespace opgrad::testing {

const SlotDef& SlotOf(const OpDef& def, const CaseTensor& tensor);

// The dtypes in which to run a case. The first is the one nearest to how it is written.
std::vector<DType> DTypesFor(const OpDef& def, const OpCase& written);

// `values` in `dtype`, if that holds them. A float may be rounded, but not to 0 or infinity.
std::optional<Tensor> Fitted(const Tensor& values, DType dtype);

// The case with `dtype` as the op's, and its random values drawn; nothing if a literal does not
// fit. A random op is given a key.
std::optional<OpUse> Realize(const OpDef& def, const OpCase& written, DType dtype, RandomKey key);

// The same, but each literal keeps the dtype that it is written in, even one that the op refuses.
OpUse RealizeAsWritten(const OpDef& def, const OpCase& written, RandomKey key);

}  // namespace opgrad::testing
