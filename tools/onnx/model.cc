#include "opgrad/tools/onnx/model.h"

#include "opgrad/framework/core/error.h"

namespace opgrad::onnx {
namespace {

struct ElementType {
  const char* name;
  std::optional<DType> carrier;
};

// By number.
constexpr ElementType kElementTypes[] = {
    {"undefined"},
    {"float32", DType::kFloat32},
    {"uint8", DType::kUint8},
    {"int8", DType::kInt32},
    {"uint16", DType::kInt32},
    {"int16", DType::kInt32},
    {"int32", DType::kInt32},
    {"int64", DType::kInt64},
    {"string"},
    {"bool", DType::kBool},
    {"float16", DType::kFloat32},
    {"float64", DType::kFloat64},
    {"uint32"},
    {"uint64"},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::kFloat32},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4"},
    {"int4"},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
};

const ElementType* Find(Element element) {
  const auto number = static_cast<size_t>(element);
  return number < std::size(kElementTypes) ? &kElementTypes[number] : nullptr;
}

}  // namespace

std::string ToString(Element element) {
  const ElementType* type = Find(element);
  return type != nullptr ? type->name : StrCat("number ", static_cast<int32_t>(element));
}

bool HasCarrier(Element element) { return Find(element) != nullptr && Find(element)->carrier; }

DType Carrier(Element element) {
  OPGRAD_REQUIRE(HasCarrier(element), "the element type ", element, " is not supported.");
  return *Find(element)->carrier;
}

Element ElementOf(DType dtype) {
  constexpr Element kByDType[] = {Element::kFloat32, Element::kFloat64, Element::kInt32,
                                  Element::kInt64,   Element::kUint8,   Element::kBool};
  return kByDType[static_cast<int>(dtype)];
}

}  // namespace opgrad::onnx
