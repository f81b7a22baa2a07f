#include "opgrad/tools/onnx/read_tensor.h"

#include <algorithm>

#include "opgrad/framework/core/error.h"
#include "opgrad/operators/math/float_formats.h"
#include "opgrad/tools/onnx/external_data.h"

namespace opgrad::onnx {
namespace {

using ::onnx::TensorProto;

template <typename Message>
Shape ShapeOf(const Message& proto) {
  const Shape shape(std::vector<int64_t>(proto.dims().begin(), proto.dims().end()));
  OPGRAD_REQUIRE(shape.known(), "its shape ", shape, " has a negative size.");
  return shape;
}

// Empty for a type that is read as bytes and then unpacked.
std::optional<StoredType> StoredAs(Element element) {
  if (ElementOf(Carrier(element)) == element) return StoredTypeOf(Carrier(element));
  if (element == Element::kFloat16) return StoredType{StoredType::kFloat, 2};
  if (element == Element::kBfloat16) return StoredType{StoredType::kBrain, 2};
  const std::optional<IntegerRange> range = NarrowRange(element);
  if (!range || BitsOf(element) < 8) return std::nullopt;
  return StoredType{range->min < 0 ? StoredType::kSigned : StoredType::kUnsigned,
                    BitsOf(element) / 8};
}

// The elements of a typed field as raw_data would hold them: the low `size` bytes of each.
template <typename Field>
std::string LowBytes(const Field& field, int64_t size) {
  std::string bytes;
  for (const auto& element : field) bytes.append(reinterpret_cast<const char*>(&element), size);
  return bytes;
}

std::string TypedData(const TensorProto& proto, int64_t size) {
  if (proto.data_type() == TensorProto::FLOAT) return LowBytes(proto.float_data(), size);
  if (proto.data_type() == TensorProto::DOUBLE) return LowBytes(proto.double_data(), size);
  if (proto.data_type() == TensorProto::INT64) return LowBytes(proto.int64_data(), size);
  if (proto.data_type() == TensorProto::UINT32) return LowBytes(proto.uint64_data(), size);
  return LowBytes(proto.int32_data(), size);
}

Tensor ReadStored(const TensorProto& proto, const StoredArray& stored, const std::string& path) {
  if (proto.data_location() == TensorProto::EXTERNAL) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    return ReadExternalData(path, entries, stored);
  }
  const std::string typed = proto.raw_data().empty() ? TypedData(proto, stored.type.size) : "";
  const std::string& data = typed.empty() ? proto.raw_data() : typed;
  OPGRAD_REQUIRE(data.size() == stored.bytes(), "it holds ", data.size(), " bytes, but ",
                 static_cast<Element>(proto.data_type()), " ", ShapeOf(proto), " takes ",
                 stored.bytes(), ".");
  return DecodeArray(stored, stored.bytes(), [&](int64_t at, int64_t count, void* to) {
    std::copy_n(data.data() + at, count, static_cast<char*>(to));
  });
}

// The number that the bits of an element of a byte or less stand for.
double Decode(int code, Element element) {
  const int sign = 1 << (BitsOf(element) - 1);
  if (const std::optional<IntegerRange> range = NarrowRange(element)) {
    return code > range->max ? code - 2 * sign : code;
  }
  const FloatFormat& format = *FindFloatFormat(ToString(element));
  if (code == sign && format.name.ends_with("uz")) return NAN;
  const int one = 1 << format.fraction_bits, fraction = code % one, exponent = code % sign / one;
  double size = exponent == 0 ? std::ldexp(fraction, format.least_exponent())
                              : std::ldexp(one + fraction, format.least_exponent() + exponent - 1);
  if (size > format.largest) size = fraction == 0 ? format.overflow : NAN;
  return code >= sign ? -size : size;
}

// Each byte holds its first element in its lowest bits.
Tensor ReadPacked(const TensorProto& proto, Element element, const std::string& path) {
  const Shape shape = ShapeOf(proto);
  const int bits = BitsOf(element), per_byte = 8 / bits;
  const int64_t bytes = shape.count() / per_byte + (shape.count() % per_byte > 0 ? 1 : 0);
  const Tensor packed = ReadStored(proto, {StoredTypeOf(DType::kUint8), {bytes}}, path);
  std::vector<float> numbers(1 << bits);
  for (int code = 0; code < numbers.size(); ++code) numbers[code] = float(Decode(code, element));
  const Tensor values(DType::kFloat32, shape);
  const auto* codes = packed.data<uint8_t>();
  auto* out = values.mutable_data<float>();
  for (int64_t i = 0; i < values.count(); ++i) {
    out[i] = numbers[(codes[i / per_byte] >> (i % per_byte * bits)) % numbers.size()];
  }
  return values.As(Carrier(element));
}

// `indices` holds a place in the flattened tensor for each value, or a row of coordinates.
Tensor Densified(const Shape& shape, const Tensor& values, const Tensor& indices) {
  const Shape sizes = indices.rank() == 2 ? shape : Shape{shape.count()};
  OPGRAD_REQUIRE(indices.count() == MultiplySizes(values.count(), sizes.rank()), "its indices are ",
                 indices.shape(), ", but it has ", values.count(), " values in ", shape, ".");
  const Tensor dense = Tensor::Full({shape.count()}, 0, values.dtype());
  const Tensor flat = values.Reshaped({values.count()});
  const std::vector<int64_t> coordinates = indices.ToVector<int64_t>();
  for (int64_t i = 0; i < flat.count(); ++i) {
    int64_t place = 0;
    for (int axis = 0; axis < sizes.rank(); ++axis) {
      const int64_t index = coordinates[i * sizes.rank() + axis];
      OPGRAD_REQUIRE(index >= 0 && index < sizes[axis], "its index ", index, " is out of range.");
      place = place * sizes[axis] + index;
    }
    dense.Rows(place, place + 1).CopyFrom(flat.Rows(i, i + 1));
  }
  return dense.Reshaped(shape);
}

}  // namespace

Array ReadTensor(const TensorProto& proto, const std::string& model_path) try {
  const auto element = static_cast<Element>(proto.data_type());
  if (!HasCarrier(element)) return {element};
  const std::optional<StoredType> type = StoredAs(element);
  return {element, type ? ReadStored(proto, {*type, ShapeOf(proto)}, model_path)
                        : ReadPacked(proto, element, model_path)};
} catch (...) {
  RethrowAt("the tensor " + Quoted(proto.name()));
}

Array ReadTensor(const ::onnx::SparseTensorProto& proto, const std::string& model_path) try {
  const auto [element, values] = ReadTensor(proto.values(), model_path);
  if (!HasCarrier(element)) return {element};
  const Array indices = ReadTensor(proto.indices(), model_path);
  OPGRAD_REQUIRE(indices.element == Element::kInt64, "its indices must be int64.");
  return {element, Densified(ShapeOf(proto), values, indices.values)};
} catch (...) {
  RethrowAt("the sparse tensor " + Quoted(proto.values().name()));
}

}  // namespace opgrad::onnx
