#pragma once

// An ONNX model as plain structs, which keeps protobuf out of all but the reader and the writer.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/core/tensor.h"

namespace opgrad::onnx {

// TensorProto.DataType. A file may hold later numbers, which have no name here.
enum class Element : int32_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBfloat16 = 16,
};

std::string ToString(Element element);  // "float16"

// The dtype that holds an element type: itself, or a wider one. One that no dtype holds is an
// Error.
DType Carrier(Element element);
bool HasCarrier(Element element);
Element ElementOf(DType dtype);
int BitsOf(Element element);

struct IntegerRange {
  int64_t min, max;
};

// Of an integer type with a carrier, other than int32 and int64.
std::optional<IntegerRange> NarrowRange(Element element);

struct Array {
  Element element = Element::kUndefined;
  Tensor values;  // In the element's carrier, and not defined if it has none.
};

struct GraphDef;

// A single value is a list of one, in the member that `kind` names.
struct NodeAttr {
  // AttributeProto.AttributeType.
  enum Kind : int32_t {
    kOther = 0,
    kFloat = 1,
    kInt = 2,
    kString = 3,
    kTensor = 4,
    kGraph = 5,
    kFloats = 6,
    kInts = 7,
    kStrings = 8,
  };

  // Not inline, since GraphDef is not complete yet.
  static NodeAttr Float(double value);
  static NodeAttr Int(int64_t value);
  static NodeAttr String(std::string value);
  static NodeAttr Ints(std::vector<int64_t> values);
  static NodeAttr Values(const Tensor& values);

  Kind kind = kOther;
  std::vector<double> floats;
  std::vector<int64_t> ints;
  std::vector<std::string> strings;
  std::vector<Array> arrays;
  std::vector<GraphDef> graphs;
  std::string reference;  // In a function: the caller's attribute that gives the value.
};

using NodeAttrs = std::map<std::string, NodeAttr, std::less<>>;

struct Node {
  std::string type;
  std::vector<std::string> inputs;  // An empty name leaves an optional one out.
  std::vector<std::string> outputs;
  NodeAttrs attrs;
  std::string domain;  // Empty for ONNX's own operators.
  std::string name;
  std::string overload;
};

struct Dimension {
  int64_t size = kUnknown;
  std::string name;  // Of an unknown size, such as "batch".
};

struct ValueInfo {
  enum Kind : uint8_t { kTensor, kSequence, kOther };

  std::string name;
  Element element = Element::kUndefined;
  std::optional<std::vector<Dimension>> shape;  // Absent if even the rank is unknown.
  Kind kind = kTensor;
};

struct Initializer {
  std::string name;
  Array array;
};

struct GraphDef {
  std::string name;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<Initializer> initializers;
  std::vector<Node> nodes;  // In an order in which they can run.
};

// Versions by domain. ONNX's own is the empty one.
using Opsets = std::map<std::string, int64_t, std::less<>>;

struct Function {
  std::string domain;
  std::string name;
  std::string overload;
  Opsets opsets;
  NodeAttrs defaults;
  GraphDef body;  // Its inputs and outputs have names only.
};

struct Model {
  int64_t ir_version = 0;
  Opsets opsets;
  GraphDef graph;
  std::vector<Function> functions;
};

}  // namespace opgrad::onnx
