#include "opgrad/tools/onnx/read_model.h"

#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include <climits>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/io/log_silencer.h"
#include "opgrad/framework/io/open_file.h"
#include "opgrad/tools/onnx/read_tensor.h"

namespace opgrad::onnx {
namespace {

// Fields that are later than the installed messages.
constexpr int kNodeOverload = 8;
constexpr int kFunctionDefaults = 11;
constexpr int kFunctionOverload = 13;

template <typename Message>
void Parse(std::string_view bytes, const char* what, Message& message) {
  const LogSilencer silence;
  OPGRAD_REQUIRE(!bytes.starts_with("version https://git-lfs"),
                 "it is a Git LFS pointer, not the file itself. Run `git lfs pull`.");
  OPGRAD_REQUIRE(bytes.size() <= INT_MAX && message.ParseFromArray(bytes.data(), bytes.size()),
                 "it is not an ONNX ", what, ", or it is truncated.");
}

// ONNX can be built on either of protobuf's runtimes, which keep unknown fields in different forms.
template <typename Message>
std::vector<std::string> LaterField(const Message& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  if constexpr (std::is_same_v<decltype(message.unknown_fields()), const std::string&>) {
    static_cast<void>(fields.ParseFromString(message.unknown_fields()));  // Read once already.
  } else {
    fields.MergeFrom(message.unknown_fields());
  }
  std::vector<std::string> values;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED) {
      values.emplace_back(field.length_delimited());
    }
  }
  return values;
}

std::string Domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

ValueInfo ToValueInfo(const ::onnx::ValueInfoProto& proto) {
  const ::onnx::TypeProto& type = proto.type();
  ValueInfo info{proto.name(), static_cast<Element>(type.tensor_type().elem_type())};
  if (type.value_case() != type.VALUE_NOT_SET && !type.has_tensor_type()) {
    info.kind = type.has_sequence_type() ? ValueInfo::kSequence : ValueInfo::kOther;
  }
  if (!type.tensor_type().has_shape()) return info;
  info.shape.emplace();
  for (const auto& size : type.tensor_type().shape().dim()) {
    const bool known = size.has_dim_value() && size.dim_value() >= 0;
    info.shape->push_back({known ? size.dim_value() : kUnknown, size.dim_param()});
  }
  return info;
}

template <typename Message>
Opsets ToOpsets(const Message& message) {
  Opsets opsets;
  for (const auto& opset : message.opset_import()) opsets[Domain(opset.domain())] = opset.version();
  return opsets;
}

class Reader {
 public:
  // `path` is empty for bytes in memory.
  explicit Reader(std::string path) : path_(std::move(path)) {}

  Model ToModel(const ::onnx::ModelProto& proto) const {
    OPGRAD_REQUIRE(proto.has_graph(), "it is not an ONNX model: it holds no graph.");
    Model model{proto.ir_version(), ToOpsets(proto), ToGraph(proto.graph())};
    for (const auto& function : proto.functions()) model.functions.push_back(ToFunction(function));
    return model;
  }

 private:
  void AddAttr(const ::onnx::AttributeProto& proto, NodeAttrs& attrs) const {
    NodeAttr attr{.reference = proto.ref_attr_name()};
    if (proto.type() <= +NodeAttr::kStrings) attr.kind = static_cast<NodeAttr::Kind>(proto.type());
    if (attr.reference.empty()) {
      if (attr.kind == NodeAttr::kFloat) attr.floats = {proto.f()};
      if (attr.kind == NodeAttr::kInt) attr.ints = {proto.i()};
      if (attr.kind == NodeAttr::kString) attr.strings = {proto.s()};
      if (attr.kind == NodeAttr::kTensor) attr.arrays = {ReadTensor(proto.t(), path_)};
      if (proto.type() == proto.SPARSE_TENSOR) {
        attr = {.kind = NodeAttr::kTensor, .arrays = {ReadTensor(proto.sparse_tensor(), path_)}};
      }
      if (attr.kind == NodeAttr::kGraph) attr.graphs.push_back(ToGraph(proto.g()));
      if (attr.kind == NodeAttr::kFloats)
        attr.floats.assign(proto.floats().begin(), proto.floats().end());
      if (attr.kind == NodeAttr::kInts) attr.ints.assign(proto.ints().begin(), proto.ints().end());
      if (attr.kind == NodeAttr::kStrings)
        attr.strings.assign(proto.strings().begin(), proto.strings().end());
    }
    attrs[proto.name()] = std::move(attr);
  }

  Node ToNode(const ::onnx::NodeProto& proto) const {
    Node node{.type = proto.op_type(),
              .inputs = {proto.input().begin(), proto.input().end()},
              .outputs = {proto.output().begin(), proto.output().end()},
              .domain = Domain(proto.domain()),
              .name = proto.name(),
              .overload = Join(LaterField(proto, kNodeOverload))};
    for (const auto& attr : proto.attribute()) AddAttr(attr, node.attrs);
    return node;
  }

  GraphDef ToGraph(const ::onnx::GraphProto& proto) const {
    GraphDef graph{proto.name()};
    for (const auto& input : proto.input()) graph.inputs.push_back(ToValueInfo(input));
    for (const auto& output : proto.output()) graph.outputs.push_back(ToValueInfo(output));
    for (const auto& tensor : proto.initializer()) {
      graph.initializers.push_back({tensor.name(), ReadTensor(tensor, path_)});
    }
    for (const auto& tensor : proto.sparse_initializer()) {
      graph.initializers.push_back({tensor.values().name(), ReadTensor(tensor, path_)});
    }
    for (const auto& node : proto.node()) graph.nodes.push_back(ToNode(node));
    return graph;
  }

  Function ToFunction(const ::onnx::FunctionProto& proto) const {
    Function function{Domain(proto.domain()), proto.name(),
                      Join(LaterField(proto, kFunctionOverload)), ToOpsets(proto)};
    for (const std::string& bytes : LaterField(proto, kFunctionDefaults)) {
      ::onnx::AttributeProto attr;
      Parse(bytes, "model", attr);
      AddAttr(attr, function.defaults);
    }
    for (const std::string& input : proto.input()) function.body.inputs.push_back({input});
    for (const std::string& output : proto.output()) function.body.outputs.push_back({output});
    for (const auto& node : proto.node()) function.body.nodes.push_back(ToNode(node));
    return function;
  }

  std::string path_;
};

}  // namespace

Model ReadModel(const std::string& path) {
  const InputFile file(path, INT_MAX);
  ::onnx::ModelProto proto;
  Parse(file.Read(0, file.size()), "model", proto);
  return Reader(path).ToModel(proto);
}

Model ParseModel(std::string_view bytes) {
  ::onnx::ModelProto proto;
  Parse(bytes, "model", proto);
  return Reader("").ToModel(proto);
}

Array ParseArray(std::string_view bytes) {
  ::onnx::TensorProto proto;
  Parse(bytes, "tensor", proto);
  return ReadTensor(proto, "");
}

}  // namespace opgrad::onnx
