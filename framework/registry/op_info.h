#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/registry/op_def.h"

namespace opgrad {

// A variable in a slot.
struct Argument {
  std::string name;
  TensorType type;
  std::shared_ptr<const Tensor> value;  // If it is known before the run.
  const Strides* strides = nullptr;     // See KernelContext::OfferedStrides,
  bool reused = false;                  // IsReused
  int parts = 1;                        // and PartsOf.
};

// Arguments by slot, in the record's order.
using Arguments = std::vector<std::vector<Argument>>;

// One use of an operator: its attributes and the types of its variables. A shape rule gets this,
// and bodies, gradient rules and kernels get more on top. Asking for a slot or attribute that the
// record does not declare is an Error.
class OpInfo {
 public:
  OpInfo(const OpDef& def, Attrs attrs, Arguments inputs, Arguments outputs = {});
  OpInfo(const OpInfo& other);
  ~OpInfo();

  OpInfo WithOutputs(const std::vector<std::vector<TensorType>>& types) const;

  // For the planner, to add what it knows about an input.
  Argument& mutable_input(size_t slot, size_t index) { return inputs_[slot][index]; }

  const OpDef& def() const { return *def_; }
  const Arguments& input_arguments() const { return inputs_; }
  const Arguments& output_arguments() const { return outputs_; }

  // The dtype that the inputs share, or the first output's where none does.
  DType dtype() const;

  // Slots. Shape rules and bodies see only inputs. Sizes may be kUnknown, except in kernels.
  int Count(std::string_view slot) const;
  bool Has(std::string_view slot) const { return Count(slot) > 0; }
  const TensorType& type(std::string_view slot, int index = 0) const;
  const Shape& shape(std::string_view slot, int index = 0) const { return type(slot, index).shape; }

  // The value of a static input, or null while it is unknown.
  const Tensor* StaticValue(std::string_view slot, int index = 0) const;

  // For messages: `X "scores" is [8, 4, 16]`.
  std::string Describe(std::string_view slot, int index = 0) const;

  // The attributes that were given, without defaults.
  const Attrs& attrs() const { return attrs_; }
  bool Given(std::string_view name) const;

  // An attribute's value or default.
  const Attribute& Attr(std::string_view name) const;
  bool Bool(std::string_view name) const;
  int64_t Int(std::string_view name) const;
  double Float(std::string_view name) const;
  const std::string& String(std::string_view name) const;
  DType DTypeAttr(std::string_view name) const;
  const Tensor& TensorAttr(std::string_view name) const;
  const std::vector<double>& Floats(std::string_view name) const;

  // An integer list, or a SizesAttr whose entries are all known.
  std::vector<int64_t> Ints(std::string_view name) const;

  // A SizesAttr, with nothing for each entry that is not known yet.
  std::vector<std::optional<int64_t>> PartialInts(std::string_view name) const;

  // A SizesAttr as a shape. A negative entry is an Error.
  Shape ShapeAttr(std::string_view name) const;

 protected:
  struct Position {
    bool output;
    int slot;
  };

  Position Find(std::string_view slot) const;
  const Argument& argument(std::string_view slot, int index) const;

  // The index of the static slot that was given in place of attribute `name`, or -1.
  int SizesSlot(std::string_view name) const;

 private:
  const Attribute::Values& Typed(std::string_view name, AttrType type) const;

  const OpDef* def_;
  Attrs attrs_;
  Arguments inputs_;
  Arguments outputs_;
};

}  // namespace opgrad
