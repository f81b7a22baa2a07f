#include "opgrad/framework/graph/attr_descs.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/non_finite.h"

namespace opgrad {
namespace {

static_assert(std::endian::native == std::endian::little, "TensorDesc.data is copied as it is");

// Larger tensors are written as bytes.
constexpr int64_t kMostElementsAsText = 64;

Attribute ValueOf(const OpDesc::Attr& desc) {
  OPGRAD_REQUIRE(desc.arguments().empty(), "only in an operator's body can it have arguments.");
  const int filled = (desc.value_case() != OpDesc::Attr::VALUE_NOT_SET) + !desc.bools().empty() +
                     !desc.ints().empty() + !desc.floats().empty() + !desc.strings().empty() +
                     !desc.dtypes().empty();
  OPGRAD_REQUIRE(filled <= 1, "it has values in more than one field.");
  if (desc.has_b()) return desc.b();
  if (desc.has_i()) return desc.i();
  if (desc.has_f()) return desc.f();
  if (desc.has_s()) return desc.s();
  if (desc.has_dtype()) return opgrad::FromDesc(desc.dtype());
  if (desc.has_tensor()) return opgrad::FromDesc(desc.tensor());
  Attribute::Values list;
  list.ints.assign(desc.ints().begin(), desc.ints().end());
  list.floats.assign(desc.floats().begin(), desc.floats().end());
  list.strings.assign(desc.strings().begin(), desc.strings().end());
  for (bool value : desc.bools()) list.ints.push_back(value ? 1 : 0);
  for (int i = 0; i < desc.dtypes_size(); ++i) {
    list.ints.push_back(static_cast<int64_t>(opgrad::FromDesc(desc.dtypes(i))));
  }
  list.type.element = !desc.bools().empty()     ? AttrType::kBool
                      : !desc.floats().empty()  ? AttrType::kFloat
                      : !desc.strings().empty() ? AttrType::kString
                      : !desc.dtypes().empty()  ? AttrType::kDType
                                                : AttrType::kInt;
  return Attribute(std::move(list));
}

}  // namespace

TensorDesc::DType ToDesc(DType dtype) { return static_cast<TensorDesc::DType>(dtype); }

DType FromDesc(TensorDesc::DType dtype) {
  OPGRAD_REQUIRE(TensorDesc::DType_IsValid(dtype), static_cast<int>(dtype), " is not a dtype.");
  return static_cast<DType>(dtype);
}

Shape FromDesc(const google::protobuf::RepeatedField<int64_t>& sizes) {
  return Shape(std::span(sizes.data(), sizes.size()));
}

TensorDesc ToDesc(const Tensor& tensor) {
  TensorDesc desc;
  desc.set_dtype(ToDesc(tensor.dtype()));
  desc.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
  // Text has one spelling for all NaNs, so their signs and payloads survive only as bytes.
  if (tensor.count() > kMostElementsAsText || HasNan(tensor)) {
    desc.set_data(static_cast<const char*>(tensor.Packed().raw_data()), tensor.bytes());
  } else if (IsFloat(tensor.dtype())) {
    for (double value : tensor.ToVector()) desc.add_floats(value);
  } else {
    for (int64_t value : tensor.ToVector<int64_t>()) desc.add_ints(value);
  }
  return desc;
}

Tensor FromDesc(const TensorDesc& desc) {
  const TensorType type{FromDesc(desc.dtype()), FromDesc(desc.shape())};
  OPGRAD_REQUIRE(!desc.floats().empty() + !desc.ints().empty() + !desc.data().empty() <= 1,
                 "a tensor's elements must stand in only one of floats, ints and data.");
  const int64_t bytes = type.bytes();
  if (!desc.data().empty()) {
    OPGRAD_REQUIRE(desc.data().size() == bytes, "a ", type, " tensor has ", bytes, " bytes, not ",
                   desc.data().size(), ".");
    const DType stored = type.dtype == DType::kBool ? DType::kUint8 : type.dtype;
    return Tensor::Wrap({stored, type.shape}, desc.data().data(), {}, false).Clone().As(type.dtype);
  }
  const int given = desc.floats_size() + desc.ints_size();
  OPGRAD_REQUIRE(given == type.shape.count(), "a tensor of shape ", type.shape, " has ",
                 type.shape.count(), " elements, not ", given, ".");
  if (given == 0) return Tensor(type);
  const Tensor written = desc.ints().empty() ? Tensor::Borrow(desc.floats().data(), type.shape)
                                             : Tensor::Borrow(desc.ints().data(), type.shape);
  return written.Exactly(type.dtype).Clone();
}

OpDesc::Attr ToDesc(std::string_view name, const Attribute& attribute) {
  OpDesc::Attr desc;
  desc.set_name(std::string(name));
  const auto& [type, ints, floats, strings, tensor] = attribute.values();
  if (tensor) *desc.mutable_tensor() = ToDesc(*tensor);
  for (double value : floats) type.list ? desc.add_floats(value) : desc.set_f(value);
  for (const std::string& value : strings) type.list ? desc.add_strings(value) : desc.set_s(value);
  for (int64_t value : ints) {
    if (type.element == AttrType::kBool) {
      type.list ? desc.add_bools(value != 0) : desc.set_b(value != 0);
    } else if (type.element == AttrType::kDType) {
      const TensorDesc::DType dtype = ToDesc(static_cast<DType>(value));
      type.list ? desc.add_dtypes(dtype) : desc.set_dtype(dtype);
    } else {
      type.list ? desc.add_ints(value) : desc.set_i(value);
    }
  }
  return desc;
}

Attrs FromDesc(const google::protobuf::RepeatedPtrField<OpDesc::Attr>& descs) {
  Attrs attrs;
  for (const OpDesc::Attr& desc : descs) {
    try {
      OPGRAD_REQUIRE(attrs.Find(desc.name()) == nullptr, "it is given twice.");
      attrs.Set(desc.name(), ValueOf(desc));
    } catch (...) {
      RethrowAt(StrCat("attribute ", Quoted(desc.name())));
    }
  }
  return attrs;
}

void SortSlots(const google::protobuf::RepeatedPtrField<OpDesc::Slot>& descs,
               const std::vector<SlotDef>& slots, std::string_view side,
               std::vector<const OpDesc::Slot*>& sorted) {
  sorted.resize(slots.size());
  for (const OpDesc::Slot& desc : descs) {
    const auto slot = std::ranges::find(slots, desc.parameter(), &SlotDef::name);
    OPGRAD_REQUIRE(slot != slots.end(), "there is no ", side, " slot ", Quoted(desc.parameter()),
                   ".", Suggest(desc.parameter(), NamesOf(slots)));
    OPGRAD_REQUIRE(!std::exchange(sorted[slot - slots.begin()], &desc), "the ", side, " slot ",
                   slot->name, " is given twice. List all its variables in one.");
  }
}

}  // namespace opgrad
