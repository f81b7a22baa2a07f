#include "opgrad/framework/graph/program.h"

#include <algorithm>

#include "opgrad/framework/graph/apply.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/graph.h"

namespace opgrad {
namespace {

Var Declare(Graph& graph, const VarNode& node) try {
  OPGRAD_REQUIRE(!graph.in_definition(),
                 "a body or a gradient rule cannot declare variables. Take it as an input.");
  OPGRAD_REQUIRE(!node.name.empty(), "it needs a name.");
  OPGRAD_REQUIRE(kAnyDType.contains(node.type.dtype), node.type.dtype, " is not a dtype.");
  node.type.shape.count();
  if (node.kind == VarNode::kState) {
    node.init->Check(node.type);
    OPGRAD_REQUIRE(!node.trainable || IsFloat(node.type.dtype), "only floats can be trained, not ",
                   node.type.dtype, ".");
    if (const VarId id = graph.Find(node.name); id >= 0 && graph.vars[id].kind == VarNode::kState) {
      const VarNode& first = graph.vars[id];
      OPGRAD_REQUIRE(first.type == node.type, "it is declared as ", first.type, " and again as ",
                     node.type, ".");
      OPGRAD_REQUIRE(first.trainable == node.trainable,
                     "it is declared both as a parameter and as plain state.");
      return graph.Handle(id);
    }
  }
  return graph.Handle(graph.AddVar(node));
} catch (...) {
  RethrowAt(StrCat("variable ", Quoted(node.name)));
}

Var DeclareState(Graph& graph, std::string_view name, const TensorType& type, const Init& init,
                 bool trainable) {
  return Declare(graph, {.name = std::string(name),
                         .type = type,
                         .kind = VarNode::kState,
                         .trainable = trainable,
                         .init = std::make_shared<Init>(init)});
}

template <typename Predicate>
Vars Select(Graph& graph, Predicate selects) {
  Vars selected;
  for (VarId id = 0; id < graph.vars.size(); ++id) {
    if (selects(graph.vars[id])) selected.push_back(graph.Handle(id));
  }
  return selected;
}

}  // namespace

Program::Program() : Program(std::make_shared<Graph>(Graph::kProgram)) {}
Program::Program(std::shared_ptr<Graph> graph) : graph_(std::move(graph)) {}
Program::Program(const Program&) = default;
Program& Program::operator=(const Program&) = default;
Program::~Program() = default;

Var Program::Input(std::string_view name, const Shape& shape, DType dtype) const {
  return Declare(*graph_, {.name = std::string(name), .type = {dtype, shape}});
}

Var Program::Parameter(std::string_view name, const Shape& shape, const Init& init,
                       DType dtype) const {
  return DeclareState(*graph_, name, {dtype, shape}, init, true);
}

Var Program::Parameter(std::string_view name, const Tensor& values) const {
  return DeclareState(*graph_, name, values.type(), Init::Values(values), true);
}

Var Program::State(std::string_view name, const Shape& shape, const Init& init, DType dtype) const {
  return DeclareState(*graph_, name, {dtype, shape}, init, false);
}

Var Program::Constant(const Literal& values, DType dtype, Location at) const {
  return Apply(*this, builtin::kConstant, {}, {{"value", values.ToTensor(dtype)}}, at);
}

Var Program::var(std::string_view name) const { return graph_->Handle(graph_->Get(name)); }
bool Program::Has(std::string_view name) const { return graph_->Find(name) >= 0; }

Vars Program::inputs() const {
  return Select(*graph_, [](const VarNode& var) { return var.kind == VarNode::kInput; });
}

Vars Program::parameters(std::string_view prefix) const {
  return Select(*graph_, [&](const VarNode& var) {
    return var.kind == VarNode::kState && var.trainable && var.name.starts_with(prefix);
  });
}

std::vector<std::string> Program::update_names() const {
  std::vector<std::string> names;
  for (const Update& update : graph_->updates) {
    if (std::ranges::count(names, update.name) == 0) names.push_back(update.name);
  }
  return names;
}

std::string Program::FreshName(std::string_view stem) const { return graph_->FreshName(stem); }

uint64_t Program::seed() const { return graph_->seed; }
void Program::set_seed(uint64_t seed) const { graph_->seed = seed; }

Program Program::Clone() const { return Program(std::make_shared<Graph>(*graph_)); }

Program Program::ForInference() const {
  Program copy = Clone();
  copy.graph_->updates.clear();
  for (OpNode& op : copy.graph_->ops) {
    const AttrDef* training = op.def->FindAttr(builtin::kTrainingAttr);
    if (training != nullptr && training->type == AttrType::kBool) {
      op.attrs.Set(builtin::kTrainingAttr, false);
    }
  }
  return copy;
}

void Assign(const Var& state, const Var& value, std::string_view name) try {
  Graph& graph = state.graph();
  OPGRAD_REQUIRE(!graph.in_definition(), "a body or a gradient rule cannot assign state.");
  OPGRAD_REQUIRE(!name.empty(), "it needs a name.");
  OPGRAD_REQUIRE(&value.graph() == &graph, "the state and its value belong to different programs.");
  OPGRAD_REQUIRE(graph.vars[state.id()].kind == VarNode::kState, Quoted(state.name()),
                 " is not state. Declare it with Parameter or State, or give it an init.");
  OPGRAD_REQUIRE(state.dtype() == value.dtype() && Compatible(state.shape(), value.shape()),
                 Quoted(state.name()), " is ", state.type(), ", but its new value ",
                 Quoted(value.name()), " is ", value.type(), ".");
  graph.updates.push_back({std::string(name), state.id(), value.id()});
} catch (...) {
  RethrowAt(StrCat("update ", Quoted(name)));
}

}  // namespace opgrad
