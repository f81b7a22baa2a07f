#include "opgrad/tools/onnx/write_model.h"

#include <onnx/onnx_pb.h>

#include <array>
#include <filesystem>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/framework/io/stored_array.h"
#include "opgrad/version.h"

namespace opgrad::onnx {
namespace {

// Its tensors are written from where they lie.
struct DataFile {
  // Returns the offset, which starts a page so that a runtime can map the tensor into memory.
  size_t Append(const Tensor& packed) {
    static constexpr std::array<char, 4096> kPage = {};
    const size_t offset = RoundUp(size, kPage.size());
    pieces.emplace_back(kPage.data(), offset - size);
    pieces.push_back(BytesOf(owners.emplace_back(packed)));
    size = offset + packed.bytes();
    return offset;
  }

  std::string name;
  std::vector<Tensor> owners;
  std::vector<std::string_view> pieces;
  size_t size = 0;
};

void Store(const Array& array, ::onnx::TensorProto& proto, DataFile* data = nullptr) {
  const Tensor values = array.values.Packed();
  proto.set_data_type(static_cast<int32_t>(array.element));
  for (int64_t size : values.shape()) proto.add_dims(size);
  if (data == nullptr) {
    proto.mutable_raw_data()->assign(BytesOf(values));
    return;
  }
  proto.set_data_location(::onnx::TensorProto::EXTERNAL);
  const auto note = [&](const char* key, const std::string& value) {
    ::onnx::StringStringEntryProto& entry = *proto.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  note("location", data->name);
  note("offset", StrCat(data->Append(values)));
  note("length", StrCat(values.bytes()));
}

void Store(const NodeAttr& attr, ::onnx::AttributeProto& proto) {
  proto.set_type(static_cast<::onnx::AttributeProto::AttributeType>(attr.kind));
  switch (attr.kind) {
    case NodeAttr::kFloat:
      return proto.set_f(static_cast<float>(attr.floats[0]));
    case NodeAttr::kInt:
      return proto.set_i(attr.ints[0]);
    case NodeAttr::kString:
      return proto.set_s(attr.strings[0]);
    case NodeAttr::kTensor:
      return Store(attr.arrays[0], *proto.mutable_t());
    case NodeAttr::kInts:
      return proto.mutable_ints()->Add(attr.ints.begin(), attr.ints.end());
    default:
      Fail("the attribute ", Quoted(proto.name()), " is of a kind that cannot be written.");
  }
}

void Store(const Node& node, ::onnx::NodeProto& proto) {
  proto.set_op_type(node.type);
  for (const std::string& name : node.inputs) proto.add_input(name);
  for (const std::string& name : node.outputs) proto.add_output(name);
  for (const auto& [name, attr] : node.attrs) {
    ::onnx::AttributeProto& stored = *proto.add_attribute();
    stored.set_name(name);
    Store(attr, stored);
  }
}

void Store(const ValueInfo& value, ::onnx::ValueInfoProto& proto) {
  proto.set_name(value.name);
  ::onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int32_t>(value.element));
  if (!value.shape) return;
  ::onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const Dimension& dimension : *value.shape) {
    ::onnx::TensorShapeProto::Dimension& stored = *shape.add_dim();
    if (dimension.size != kUnknown) stored.set_dim_value(dimension.size);
    if (!dimension.name.empty()) stored.set_dim_param(dimension.name);
  }
}

std::string Serialize(const Model& model, DataFile* data) {
  ::onnx::ModelProto proto;
  proto.set_ir_version(model.ir_version);
  proto.set_producer_name("opgrad");
  proto.set_producer_version(OPGRAD_VERSION);
  for (const auto& [domain, version] : model.opsets) {
    ::onnx::OperatorSetIdProto& opset = *proto.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  ::onnx::GraphProto& graph = *proto.mutable_graph();
  graph.set_name(model.graph.name);
  for (const ValueInfo& input : model.graph.inputs) Store(input, *graph.add_input());
  for (const ValueInfo& output : model.graph.outputs) Store(output, *graph.add_output());
  for (const Node& node : model.graph.nodes) Store(node, *graph.add_node());
  for (const auto& [name, array] : model.graph.initializers) {
    ::onnx::TensorProto& stored = *graph.add_initializer();
    stored.set_name(name);
    Store(array, stored, array.values.count() > 0 ? data : nullptr);
  }
  OPGRAD_REQUIRE(proto.ByteSizeLong() <= INT32_MAX, "the model takes ", proto.ByteSizeLong(),
                 " bytes, and ONNX allows 2 GB. Only the state of a model that is exported to a ",
                 "file can lie outside it.");
  return proto.SerializeAsString();
}

}  // namespace

std::string SerializeModel(const Model& model) { return Serialize(model, nullptr); }

void WriteModel(const Model& model, const std::string& path, int64_t most_inline) {
  int64_t weights = 0;
  for (const Initializer& each : model.graph.initializers) weights += each.array.values.bytes();
  if (weights <= most_inline) return WriteFile(path, SerializeModel(model));
  DataFile data{.name = std::filesystem::path(path + ".data").filename()};
  const std::string bytes = Serialize(model, &data);
  WriteFileInPieces(path + ".data", data.pieces);
  WriteFile(path, bytes);
}

}  // namespace opgrad::onnx
