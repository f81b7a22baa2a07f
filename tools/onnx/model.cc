#include "opgrad/tools/onnx/model.h"

#include "opgrad/framework/core/error.h"

namespace opgrad::onnx {
namespace {

struct ElementType {
  const char* name;
  int bits;
  std::optional<DType> carrier;
};

// By number.
constexpr ElementType kElementTypes[] = {
    {"undefined", 0},
    {"float32", 32, DType::kFloat32},
    {"uint8", 8, DType::kUint8},
    {"int8", 8, DType::kInt32},
    {"uint16", 16, DType::kInt32},
    {"int16", 16, DType::kInt32},
    {"int32", 32, DType::kInt32},
    {"int64", 64, DType::kInt64},
    {"string", 0},
    {"bool", 8, DType::kBool},
    {"float16", 16, DType::kFloat32},
    {"float64", 64, DType::kFloat64},
    {"uint32", 32, DType::kInt64},
    {"uint64", 64},
    {"complex64", 64},
    {"complex128", 128},
    {"bfloat16", 16, DType::kFloat32},
    {"float8e4m3fn", 8, DType::kFloat32},
    {"float8e4m3fnuz", 8, DType::kFloat32},
    {"float8e5m2", 8, DType::kFloat32},
    {"float8e5m2fnuz", 8, DType::kFloat32},
    {"uint4", 4, DType::kInt32},
    {"int4", 4, DType::kInt32},
    {"float4e2m1", 4, DType::kFloat32},
    {"float8e8m0", 8},
    {"uint2", 2, DType::kInt32},
    {"int2", 2, DType::kInt32},
};

const ElementType* Find(Element element) {
  const auto number = static_cast<size_t>(element);
  return number < std::size(kElementTypes) ? &kElementTypes[number] : nullptr;
}

}  // namespace

NodeAttr NodeAttr::Float(double value) { return {.kind = kFloat, .floats = {value}}; }
NodeAttr NodeAttr::Int(int64_t value) { return {.kind = kInt, .ints = {value}}; }
NodeAttr NodeAttr::String(std::string value) {
  return {.kind = kString, .strings = {std::move(value)}};
}
NodeAttr NodeAttr::Ints(std::vector<int64_t> values) {
  return {.kind = kInts, .ints = std::move(values)};
}
NodeAttr NodeAttr::Values(const Tensor& values) {
  return {.kind = kTensor, .arrays = {{ElementOf(values.dtype()), values}}};
}

std::string ToString(Element element) {
  const ElementType* type = Find(element);
  return type != nullptr ? type->name : StrCat("number ", static_cast<int32_t>(element));
}

bool HasCarrier(Element element) { return Find(element) != nullptr && Find(element)->carrier; }

DType Carrier(Element element) {
  OPGRAD_REQUIRE(HasCarrier(element), "the element type ", element, " is not supported.");
  return *Find(element)->carrier;
}

int BitsOf(Element element) { return Find(element) != nullptr ? Find(element)->bits : 0; }

std::optional<IntegerRange> NarrowRange(Element element) {
  if (!HasCarrier(element)) return std::nullopt;
  const std::string_view name = Find(element)->name;
  const int bits = BitsOf(element);
  if (name.starts_with("uint")) return IntegerRange{0, (int64_t{1} << bits) - 1};
  if (!name.starts_with("int") || bits >= 32) return std::nullopt;
  return IntegerRange{-(1 << (bits - 1)), (1 << (bits - 1)) - 1};
}

Element ElementOf(DType dtype) {
  constexpr Element kByDType[] = {Element::kFloat32, Element::kFloat64, Element::kInt32,
                                  Element::kInt64,   Element::kUint8,   Element::kBool};
  return kByDType[static_cast<int>(dtype)];
}

}  // namespace opgrad::onnx
