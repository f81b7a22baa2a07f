#include "opgrad/framework/graph/op_adapters.h"

namespace opgrad::adapters {

Vars ToVars(const Var& var) { return {var}; }

std::vector<TensorType> ToTypes(const OpInfo& op, const Shape& shape) {
  return {TensorType{op.dtype(), shape}};
}

std::vector<TensorType> ToTypes(const OpInfo& op, const std::vector<Shape>& shapes) {
  std::vector<TensorType> types;
  for (const Shape& shape : shapes) types.push_back({op.dtype(), shape});
  return types;
}

std::vector<TensorType> ToTypes(const OpInfo&, const TensorType& type) { return {type}; }
std::vector<TensorType> ToTypes(const OpInfo&, std::vector<TensorType> types) { return types; }

}  // namespace opgrad::adapters
