#include "opgrad/tools/onnx/import/importer.h"

#include <algorithm>

#include "opgrad/framework/io/desc_limits.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/roles.h"
#include "opgrad/tools/onnx/read_model.h"
#include "opgrad/tools/onnx/recognize/recognize.h"

namespace opgrad {
namespace onnx {
namespace {

constexpr int kDeepestNesting = 64;

// Loops and functions let a small file describe any number of nodes.
constexpr int64_t kMostInlined = 100'000;

AttrsByName ResolveAttrs(const Node& node, const Frame& frame) {
  AttrsByName attrs;
  for (const auto& [name, attr] : node.attrs) {
    if (attr.reference.empty()) {
      attrs[name] = &attr;
      continue;
    }
    OPGRAD_REQUIRE(frame.attrs != nullptr, "the attribute ", Quoted(name),
                   " refers to a function's, but the node is in none.");
    if (frame.attrs->contains(attr.reference)) attrs[name] = frame.attrs->at(attr.reference);
  }
  return attrs;
}

// Gives a converter's result its element type, and holds it within that type's range.
Value Typed(const Value& result, const Values& inputs) {
  if (!result.var || result.element != Element::kUndefined) return result;
  for (const Value& input : inputs) {
    if (input.var && input.var.dtype() == result.var.dtype()) {
      return {Wrapped(result.var, input.element), input.element};
    }
  }
  return {result.var, ElementOf(result.var.dtype())};
}

Shape DeclaredShape(const ValueInfo& info) {
  Shape shape;
  for (const Dimension& dimension : *info.shape) shape.push_back(dimension.size);
  return shape;
}

}  // namespace

Functions::Functions(const Model& model) {
  for (const Function& f : model.functions) functions_[{f.domain, f.name, f.overload}] = &f;
}

const Function* Functions::Find(const Node& node) const {
  const auto found = functions_.find({node.domain, node.type, node.overload});
  return found == functions_.end() ? nullptr : found->second;
}

Importer::Importer(const Model& model, std::string file, const ImportOptions& options,
                   Sample* sample)
    : model_(model),
      file_(std::move(file)),
      options_(options),
      sample_(sample),
      functions_(model),
      known_(result_.program, sample) {}

ImportedModel Importer::Import() {
  RequireSupported(model_);
  Frame frame{.opsets = &model_.opsets, .main = true};
  {
    const CallSite site(program(), Location(file_, 0));
    DeclareInitializers(frame);
    DeclareInputs(frame);
  }
  const auto var_of = [&](const std::string& name) {
    const auto found = frame.values.find(name);
    return found == frame.values.end() ? Var() : found->second.var;
  };
  const recognize::Source source(model_, var_of, known_);
  frame.source = &source;
  ConvertNodes(model_.graph, frame);
  for (const ValueInfo& output : model_.graph.outputs) {
    const Value value = Lookup(frame, output.name);
    OPGRAD_REQUIRE(value.var, "the output ", Quoted(output.name), " is not a tensor.");
    const Element element = output.element == Element::kUndefined ? value.element : output.element;
    OPGRAD_REQUIRE(Carrier(element) == value.var.dtype(), "the output ", Quoted(output.name),
                   " is declared as ", element, ", but is computed as ", value.element, ".");
    result_.outputs.push_back(value.var);
    output_elements_.push_back(element);
  }
  return result_;
}

void Importer::DeclareInitializers(Frame& frame) {
  const std::vector<Role> roles = AssignRoles(model_.graph, options_);
  for (size_t i = 0; i < roles.size(); ++i) {
    const auto& [name, array] = model_.graph.initializers[i];
    const auto [dtype, shape] = array.values.type();
    const Init init{.kind = Init::kValues, .values = array.values};
    OPGRAD_REQUIRE(!frame.values.contains(name), "there are two initializers ", Quoted(name), ".");
    Vacate(name);
    const Var var = roles[i] == Role::kConstant ? program().Constant(array.values, dtype)
                    : roles[i] == Role::kState  ? program().State(name, shape, init, dtype)
                                                : program().Parameter(name, shape, init, dtype);
    if (roles[i] != Role::kConstant) result_.scope.Set(name, array.values);
    Define(frame, name, {var, array.element});
  }
}

void Importer::DeclareInputs(Frame& frame) {
  // Old models list their initializers among their inputs.
  std::vector<const ValueInfo*> inputs;
  std::vector<std::string> names;
  for (const ValueInfo& input : model_.graph.inputs) {
    if (frame.values.contains(input.name)) continue;
    inputs.push_back(&input);
    names.push_back(input.name);
  }
  const auto require_input = [&](const std::string& name) {
    OPGRAD_REQUIRE(std::ranges::count(names, name) > 0, "the model has no input ", Quoted(name),
                   ".", Suggest(name, names));
  };
  for (const auto& [name, shape] : options_.shapes) require_input(name);
  for (const auto& [name, value] : options_.values) require_input(name);
  for (const ValueInfo* input : inputs) {
    try {
      Define(frame, input->name, DeclareInput(*input));
    } catch (...) {
      RethrowAt("the input " + Quoted(input->name));
    }
  }
}

Value Importer::DeclareInput(const ValueInfo& input) {
  const std::string& name = input.name;
  const DType dtype = Carrier(input.element);
  std::optional<Shape> shape;
  if (input.shape) shape = DeclaredShape(input);
  const auto narrow_to = [&](const Shape& given) {
    OPGRAD_REQUIRE(!shape || Compatible(*shape, given), "it is declared as ", *shape,
                   ", but was given ", given, ".");
    shape = given;
  };
  if (options_.values.contains(name)) {
    narrow_to(options_.values.at(name).shape());
    return {program().Constant(options_.values.at(name), dtype), input.element};
  }
  if (options_.shapes.contains(name)) shape = options_.shapes.at(name);
  if (sample_ != nullptr) {
    OPGRAD_REQUIRE(sample_->feeds.contains(name), "it was not fed.");
    narrow_to(sample_->feeds.at(name).shape());
  }
  OPGRAD_REQUIRE(shape, "the model does not give its rank. Give its shape when importing.");
  Vacate(name);
  return {result_.inputs.emplace_back(program().Input(name, *shape, dtype)), input.element};
}

void Importer::ConvertNodes(const GraphDef& graph, Frame& frame) {
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const CallSite site(program(), Location(file_, static_cast<int>(index)));
    try {
      ConvertNode(node, frame);
    } catch (...) {
      RethrowAt(StrCat("node ", index, " (", Escaped(node.type),
                       node.name.empty() ? "" : " " + Quoted(node.name), ")"));
    }
  }
}

void Importer::ConvertNode(const Node& node, Frame& frame) {
  Values inputs;
  for (const std::string& name : node.inputs) {
    inputs.push_back(name.empty() ? Value() : Lookup(frame, name));
  }
  const auto opset = frame.opsets->find("");
  Call call(*this, frame, node, opset == frame.opsets->end() ? 0 : opset->second,
            ResolveAttrs(node, frame), inputs);
  Values results;
  if (const Function* function = functions_.Find(node)) {
    results = CallFunction(*function, call);
  } else if (node.domain.empty()) {
    OPGRAD_REQUIRE(call.opset() > 0, "the model does not say which opset it uses.");
    results = AllConverters().at(node.type)(call);
  } else {
    results = ApplyRegistered(call);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!call.Wants(i)) continue;
    OPGRAD_REQUIRE(i < results.size(), "its output ", i, " is not supported.");
    Value value = Typed(results[i], inputs);
    if (frame.source != nullptr && value.var && value.element == ElementOf(value.var.dtype())) {
      value.var = recognize::Shorten(*frame.source, node.outputs[i], value.var);
    }
    Define(frame, node.outputs[i], value);
  }
}

Values Importer::CallFunction(const Function& function, const Call& call) {
  AttrsByName attrs = call.attrs();
  for (const auto& [name, attr] : function.defaults) {
    if (attr.reference.empty()) attrs.emplace(name, &attr);
  }
  Frame frame{.opsets = function.opsets.contains("") ? &function.opsets : &model_.opsets,
              .attrs = &attrs};
  Values inputs = call.inputs();
  inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
  return Inline(function.body, frame, inputs);
}

Values Importer::Inline(const GraphDef& graph, Frame& frame, const Values& inputs) {
  OPGRAD_REQUIRE(inputs.size() == graph.inputs.size(), "its body takes ", graph.inputs.size(),
                 " inputs, but is given ", inputs.size(), ".");
  OPGRAD_REQUIRE(++depth_ <= kDeepestNesting, "graphs and functions are nested more than ",
                 kDeepestNesting, " deep. Does a function call itself?");
  Spend(1 + std::ssize(graph.nodes) + std::ssize(graph.initializers));
  for (const auto& [name, array] : graph.initializers) {
    Define(frame, name, {program().Constant(array.values, array.values.dtype()), array.element});
  }
  for (size_t i = 0; i < inputs.size(); ++i) frame.values[graph.inputs[i].name] = inputs[i];
  ConvertNodes(graph, frame);
  Values outputs;
  for (const ValueInfo& output : graph.outputs) outputs.push_back(Lookup(frame, output.name));
  --depth_;
  return outputs;
}

void Importer::Spend(int64_t nodes) {
  OPGRAD_REQUIRE(nodes <= kMostInlined - inlined_, "loops and functions unroll to more than ",
                 kMostInlined, " nodes.");
  inlined_ += nodes;
}

Value Importer::Lookup(Frame& frame, const std::string& name) {
  if (const auto found = frame.values.find(name); found != frame.values.end()) return found->second;
  OPGRAD_REQUIRE(frame.outer != nullptr, "no input, initializer or earlier node gives ",
                 Quoted(name), ".");
  Value value = Lookup(*frame.outer, name);
  if (frame.taken && value.var && IsFloat(value.var.dtype()) && !known_.Find(value.var)) {
    value.var = Where(frame.taken, value.var, StopGradient(value.var));
  }
  return value;
}

void Importer::Define(Frame& frame, const std::string& name, Value value) {
  OPGRAD_REQUIRE(!frame.values.contains(name), Quoted(name), " is defined twice.");
  if (frame.main && value.var) {
    if (named_.contains(value.var.id())) value.var = Identity(value.var);
    if (value.var.name() != name) {
      Vacate(name);
      value.var.Named(name);
    }
    named_.insert(value.var.id());
  }
  frame.values[name] = std::move(value);
}

// A model may use a name that an op has taken by default, as those that opgrad exports do.
void Importer::Vacate(const std::string& name) {
  RequireUtf8(name);
  Graph& graph = program().graph();
  const VarId holder = graph.Find(name);
  if (holder >= 0 && !named_.contains(holder)) graph.Rename(holder, graph.UniqueName(name));
}

}  // namespace onnx

ImportedModel ImportOnnx(const std::string& path, const ImportOptions& options) try {
  return onnx::Importer(onnx::ReadModel(path), path, options, nullptr).Import();
} catch (...) {
  RethrowAt(path);
}

ImportedModel ImportOnnxBytes(std::string_view bytes, const ImportOptions& options) try {
  return onnx::Importer(onnx::ParseModel(bytes), "model", options, nullptr).Import();
} catch (...) {
  RethrowAt("the ONNX model");
}

}  // namespace opgrad
