#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "opgrad/framework/core/tensor.h"
#include "opgrad/tools/onnx/model.h"

namespace opgrad::onnx::exporting {

class GraphBuilder;

// A value of the ONNX graph that is being built. An empty one leaves an optional input out.
struct Value {
  explicit operator bool() const { return graph != nullptr; }

  GraphBuilder* graph = nullptr;
  int id = -1;
  DType dtype = DType::kFloat32;
  std::optional<Shape> shape;  // Only of one that stands for a variable.
};

using Values = std::vector<Value>;

// An op that has no ONNX form.
struct Refusal {
  std::string place;
  std::string reason;
};

// Collects nodes and merges equal ones. Finish keeps those that the outputs need.
class GraphBuilder {
 public:
  Value Input(const std::string& name, const TensorType& type);
  Value State(const std::string& name, const TensorType& type);
  Value Constant(const Tensor& values);

  // Returns an output for each of `dtypes`.
  Values Add(std::string_view type, const Values& inputs, const NodeAttrs& attrs,
             const std::vector<DType>& dtypes);

  // Stands for a result that cannot be exported, which matters only if an output needs it.
  Value Refuse(const Refusal& refusal, const Values& inputs, DType dtype);

  // The values of a constant, or null.
  const Tensor* Known(const Value& value) const;

  // A value keeps the first name that it is given.
  void Name(const Value& value, const std::string& name);

  void Output(const Value& value, const std::string& name, const TensorType& type);

  // For a node that needs a later opset than the usual one.
  void RequireOpset(int64_t version) { opset_ = std::max(opset_, version); }

  // Refusals that an output needs are one Error.
  Model Finish(const std::function<Tensor(const std::string&, const TensorType&)>& state_of);

 private:
  struct Entry {
    std::string name;
    int node = -1;
  };

  struct Pending {
    Node node;
    std::vector<int> inputs, outputs;
    std::optional<Refusal> refusal;
  };

  struct Declared {
    int id;
    std::string name;
    TensorType type;
  };

  Values Append(Pending pending, const Values& inputs, const std::vector<DType>& dtypes);
  Value Declare(std::vector<Declared>& list, const std::string& name, const TensorType& type);
  void NameOutputs();
  std::vector<bool> LiveValues() const;
  std::vector<Node> NamedNodes(const std::vector<bool>& live);

  std::vector<Entry> values_;
  std::vector<Pending> nodes_;
  std::vector<Declared> inputs_, states_, outputs_;
  std::unordered_map<std::string, Values> by_key_;
  int64_t opset_ = 18;
};

}  // namespace opgrad::onnx::exporting
