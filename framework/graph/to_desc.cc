#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "opgrad/framework/graph/attr_descs.h"
#include "opgrad/framework/graph/composite_body.h"
#include "opgrad/framework/graph/descs.h"
#include "opgrad/framework/graph/graph.h"

namespace opgrad {
namespace {

void Describe(const Init& init, VarDesc::Init& desc) {
  if (init.kind == Init::kConstant) {
    desc.set_constant(init.a);
  } else if (init.kind == Init::kUniform) {
    desc.mutable_uniform()->set_low(init.a);
    desc.mutable_uniform()->set_high(init.b);
  } else if (init.kind == Init::kNormal) {
    desc.mutable_normal()->set_mean(init.a);
    desc.mutable_normal()->set_stddev(init.b);
  } else {
    *desc.mutable_values() = ToDesc(init.values);
  }
}

void Describe(const VarNode& var, VarDesc& desc) {
  desc.set_name(var.name);
  desc.set_stop_gradient(var.stop_gradient);
  if (var.kind == VarNode::kComputed) return;
  if (var.type.dtype != DType::kFloat32) desc.set_dtype(ToDesc(var.type.dtype));
  desc.mutable_shape()->Add(var.type.shape.begin(), var.type.shape.end());
  if (var.kind != VarNode::kState) return;
  Describe(*var.init, *desc.mutable_init());
  if (var.trainable != IsFloat(var.type.dtype)) desc.set_trainable(var.trainable);
}

template <typename Desc>
void AddDTypes(DTypes dtypes, Desc& desc) {
  for (DType dtype : kEveryDType) {
    if (dtypes.contains(dtype)) desc.add_dtypes(ToDesc(dtype));
  }
}

void Describe(const SlotDef& slot, OpProto::Slot& desc) {
  desc.set_name(slot.name);
  desc.set_duplicable(slot.Is(kDuplicable));
  desc.set_optional(slot.Is(kOptional));
  desc.set_intermediate(slot.Is(kIntermediate));
  desc.set_no_gradient(slot.Is(kNoGradient));
  desc.set_not_in_gradient(slot.Is(kNotInGradient));
  desc.set_shape_only(slot.Is(kShapeOnly));
  desc.set_is_static(slot.Is(kStatic));
  desc.set_sizes_attr(slot.sizes_attr);
  AddDTypes(slot.dtypes, desc);
}

void Describe(const AttrDef& attr, OpProto::Attr& desc) {
  desc.set_name(attr.name);
  desc.set_type(ToString(attr.type));
  desc.set_doc(attr.doc);
  desc.set_required(attr.required);
  if (attr.default_value) *desc.mutable_default_value() = ToDesc("", *attr.default_value);
  if (attr.range && std::isfinite(attr.range->low)) desc.set_min(attr.range->low);
  if (attr.range && std::isfinite(attr.range->high)) desc.set_max(attr.range->high);
  desc.mutable_choices()->Add(attr.choices.begin(), attr.choices.end());
}

// Writes the definitions that a program needs. Two operators can have one type, if they come from
// different files; a composite then gives way, and takes a number.
class CompositeWriter {
 public:
  CompositeWriter(const Graph& graph, ProgramDesc& desc) : desc_(desc) {
    for (const OpNode& op : graph.ops) ReserveTypes(*op.def);
  }

  // The type under which the program knows `def`.
  const std::string& Write(const OpDef& def) {
    const CompositeBody* body = CompositeBodyOf(def);
    if (body == nullptr) return def.type;
    if (const auto known = types_.find(body); known != types_.end()) return known->second;
    OpProto proto = ToDesc(def);
    for (int i = 0; i < proto.body_size(); ++i)
      proto.mutable_body(i)->set_type(Write(*body->defs()[i]));
    for (int n = 2; !taken_.insert(proto.type()).second; ++n)
      proto.set_type(StrCat(def.type, "_", n));
    *desc_.add_operators() = proto;
    return types_[body] = proto.type();
  }

 private:
  void ReserveTypes(const OpDef& def) {
    if (!seen_.insert(&def).second) return;
    if (const CompositeBody* body = CompositeBodyOf(def)) {
      for (const OpDef* inner : body->defs()) ReserveTypes(*inner);
    } else {
      taken_.insert(def.type);
    }
  }

  ProgramDesc& desc_;
  std::set<const OpDef*> seen_;
  std::set<std::string> taken_;
  std::map<const CompositeBody*, std::string> types_;
};

}  // namespace

OpDesc ToDesc(const Graph& graph, const OpNode& op) {
  OpDesc desc;
  desc.set_type(op.def->type);
  const auto add = [&](auto* slots, const SlotDef& slot, const std::vector<VarId>& ids) {
    if (std::ranges::all_of(ids, [&](VarId id) { return graph.vars[id].name.empty(); })) return;
    OpDesc::Slot& added = *slots->Add();
    added.set_parameter(slot.name);
    for (VarId id : ids) added.add_arguments(graph.vars[id].name);
  };
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    const SlotDef& slot = op.def->inputs[i];
    const bool withheld = op.def->forward != nullptr && slot.Is(kNotInGradient);
    add(withheld ? desc.mutable_withheld() : desc.mutable_inputs(), slot, op.inputs[i]);
  }
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    add(desc.mutable_outputs(), op.def->outputs[i], op.outputs[i]);
  }
  for (const auto& [name, value] : op.attrs) *desc.add_attrs() = ToDesc(name, value);
  if (op.gradient_of >= 0) desc.set_gradient_of(graph.vars[op.gradient_of].name);
  return desc;
}

ProgramDesc ToDesc(const Program& program) {
  const Graph& graph = program.graph();
  ProgramDesc desc;
  desc.set_version(kFormatVersion);
  desc.set_seed(graph.seed);
  for (const VarNode& var : graph.vars) {
    if (var.kind == VarNode::kInput || var.kind == VarNode::kState) Describe(var, *desc.add_vars());
  }
  for (const VarNode& var : graph.vars) {
    if (var.kind == VarNode::kComputed && var.stop_gradient) Describe(var, *desc.add_vars());
  }
  CompositeWriter composites(graph, desc);
  for (const OpNode& op : graph.ops) {
    OpDesc& added = *desc.add_ops() = ToDesc(graph, op);
    added.set_type(composites.Write(*op.def));
  }
  for (const Update& update : graph.updates) {
    UpdateDesc& added = *desc.add_updates();
    added.set_name(update.name);
    added.set_state(graph.vars[update.state].name);
    added.set_value(graph.vars[update.value].name);
  }
  return desc;
}

OpProto ToDesc(const OpDef& def) {
  if (const CompositeBody* body = CompositeBodyOf(def)) return body->proto();
  OpProto desc;
  desc.set_type(def.type);
  desc.set_doc(def.doc);
  for (const SlotDef& slot : def.inputs) Describe(slot, *desc.add_inputs());
  for (const SlotDef& slot : def.outputs) Describe(slot, *desc.add_outputs());
  for (const AttrDef& attr : def.attrs) Describe(attr, *desc.add_attrs());
  AddDTypes(def.dtypes, desc);
  return desc;
}

}  // namespace opgrad
