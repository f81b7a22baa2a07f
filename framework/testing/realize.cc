#include "opgrad/framework/testing/realize.h"

#include <algorithm>
#include <cmath>

#include "opgrad/framework/graph/builtin_ops.h"

namespace opgrad::testing {
namespace {

constexpr DType kWidestFirst[] = {DType::kFloat64, DType::kFloat32, DType::kInt64,
                                  DType::kInt32,   DType::kUint8,   DType::kBool};

DType WrittenDType(const CaseTensor& tensor) {
  return tensor.values.defined() ? tensor.values.dtype() : DType::kFloat64;
}

// `dtype` if the set has it, else the set's widest; for an integer, its widest integer.
DType Nearest(DType dtype, DTypes set) {
  if (set.contains(dtype)) return dtype;
  for (DType other : kWidestFirst) {
    if (set.contains(other) && IsFloat(other) == IsFloat(dtype)) return other;
  }
  return *std::ranges::find_if(kWidestFirst, [&](DType other) { return set.contains(other); });
}

// A slot with dtypes of its own follows the op's width where it can, so that both widths are run.
DType DTypeIn(const SlotDef& slot, const CaseTensor& tensor, DType op) {
  if (slot.dtypes.empty()) return op;
  const DType written = Nearest(WrittenDType(tensor), slot.dtypes);
  if (IsFloat(written)) return IsFloat(op) ? Nearest(op, slot.dtypes) : written;
  const bool narrow = written == DType::kInt64 && SizeOf(op) < SizeOf(written) &&
                      (!tensor.values.defined() || Fitted(tensor.values, DType::kInt32));
  return narrow ? Nearest(DType::kInt32, slot.dtypes) : written;
}

Tensor Drawn(const SlotDef& slot, const CaseTensor& tensor, DType dtype, RandomKey key) {
  std::optional<Interval> range = tensor.range ? tensor.range : slot.domain;
  if (dtype == DType::kBool) return RandomTensor({dtype, tensor.shape}, key);
  if (!IsFloat(dtype)) {
    // With a dtype of its own it is likely an index, of which only 0 is sure to be valid.
    if (!range) range = slot.dtypes.empty() ? Interval{-9, 10} : Interval{0, 1};
    const double low = std::max(std::ceil(range->low), dtype == DType::kUint8 ? 0.0 : -HUGE_VAL);
    range = {low, std::max(std::ceil(range->high), low + 1)};
  }
  return RandomTensor({dtype, tensor.shape}, key, range);
}

}  // namespace

const SlotDef& SlotOf(const OpDef& def, const CaseTensor& tensor) {
  const int index = def.InputIndex(tensor.slot);
  OPGRAD_REQUIRE(index >= 0, "a sample names the input ", Quoted(tensor.slot), ".",
                 Suggest(tensor.slot, NamesOf(def.inputs)));
  return def.inputs[index];
}

std::vector<DType> DTypesFor(const OpDef& def, const OpCase& written) {
  std::optional<DType> shared;
  bool own_floats = false;
  for (const CaseTensor& tensor : written.inputs) {
    const DTypes own = SlotOf(def, tensor).dtypes;
    own_floats |= !own.empty() && IsFloat(Nearest(WrittenDType(tensor), own));
    if (own.empty() && (!shared || IsFloat(WrittenDType(tensor)))) shared = WrittenDType(tensor);
  }
  const DTypes set = shared ? def.dtypes : own_floats ? kFloats : DTypes(DType::kFloat64);
  std::vector<DType> dtypes = {Nearest(shared.value_or(DType::kFloat64), set)};
  for (DType dtype : kWidestFirst) {
    if (set.contains(dtype) && dtype != dtypes[0]) dtypes.push_back(dtype);
  }
  return dtypes;
}

std::optional<Tensor> Fitted(const Tensor& values, DType dtype) {
  Tensor converted = values.As(dtype);
  if (IsFloat(values.dtype()) && IsFloat(dtype)) {
    const auto alike = [](double a, double b) {
      return (a == 0) == (b == 0) && std::isinf(a) == std::isinf(b);
    };
    if (std::ranges::equal(values.ToVector(), converted.ToVector(), alike)) return converted;
    return {};
  }
  if (values.ToVector() != converted.ToVector()) return {};
  if (!Mismatch(converted.As(values.dtype()), values, Tolerance()).empty()) return {};
  return converted;
}

std::optional<OpUse> Realize(const OpDef& def, const OpCase& written, DType dtype, RandomKey key) {
  OpUse use{&def, written.attrs};
  for (const CaseTensor& tensor : written.inputs) {
    const SlotDef& slot = SlotOf(def, tensor);
    const DType own = DTypeIn(slot, tensor, dtype);
    const std::optional<Tensor> value = tensor.values.defined()
                                            ? Fitted(tensor.values, own)
                                            : Drawn(slot, tensor, own, key.Fold(use.inputs.size()));
    if (!value) return {};
    use.Add(slot, *value);
  }
  if (def.random && std::ranges::count(written.inputs, builtin::kKeySlot, &CaseTensor::slot) == 0) {
    use.Add(def.inputs[def.InputIndex(builtin::kKeySlot)],
            RandomTensor({DType::kInt64, {2}}, key.Fold("key"), Interval{0, 0x1p62}));
  }
  return use;
}

OpUse RealizeAsWritten(const OpDef& def, const OpCase& written, RandomKey key) {
  const DType dtype = DTypesFor(def, written)[0];
  OpUse use{&def, written.attrs};
  for (const CaseTensor& tensor : written.inputs) {
    const SlotDef& slot = SlotOf(def, tensor);
    use.Add(slot, tensor.values.defined() ? tensor.values
                                          : Drawn(slot, tensor, DTypeIn(slot, tensor, dtype),
                                                  key.Fold(use.inputs.size())));
  }
  return use;
}

}  // namespace opgrad::testing
