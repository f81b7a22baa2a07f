#include "opgrad/operators/train/minimize.h"

#include <algorithm>
#include <set>

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/graph/graph.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/train/clipping.h"

namespace opgrad {

// What the updates of one optimizer's parameters share.
class OptimizerState {
 public:
  OptimizerState(std::string name, const Vars& parameters)
      : name_(std::move(name)), anchor_(std::ranges::min(parameters, {}, &Var::name)) {}

  const std::string& name() const { return name_; }

  std::string StateName(const Var& parameter, std::string_view role) const {
    return StrCat(name_, ".", parameter.name(), ".", role);
  }

  // The count bears a parameter's name too, since unnamed optimizers of two programs on one scope
  // have the same update name.
  Var Step() {
    if (!step_) {
      step_ = anchor_.program().State(StateName(anchor_, "step"), {}, {}, DType::kInt64);
      Assign(step_, step_ + 1, name_);
    }
    return step_;
  }

  Var Rate(const LearningRate& rate, DType dtype) {
    for (const auto& [known, value] : rates_) {
      if (known.identity() == rate.identity() && value.dtype() == dtype) return value;
    }
    const Var value = rate(Cast(Step(), DType::kFloat64));
    return rates_.emplace_back(rate, value.dtype() == dtype ? value : Cast(value, dtype)).second;
  }

 private:
  std::string name_;
  Var anchor_;
  Var step_;
  std::vector<std::pair<LearningRate, Var>> rates_;
};

Var ParameterUpdate::Step() const { return optimizer_.Step(); }

Var ParameterUpdate::Rate(const LearningRate& rate) const {
  return optimizer_.Rate(rate, parameter_.dtype());
}

Var ParameterUpdate::Moment(std::string_view name, double initial) const {
  return parameter_.program().State(optimizer_.StateName(parameter_, name), parameter_.shape(),
                                    Init::Constant(initial), parameter_.dtype());
}

void ParameterUpdate::Set(const Var& state, const Var& value) const {
  Assign(state, value, optimizer_.name());
}

namespace {

// ForInference drops an optimizer's update but keeps its moments, so their names count too.
std::string FreshUpdateName(const Graph& graph) {
  for (int number = 0;; ++number) {
    std::string name = StrCat("optimizer_", number);
    const std::string prefix = name + ".";
    const auto is_its_state = [&](const VarNode& var) { return var.name.starts_with(prefix); };
    if (std::ranges::count(graph.updates, name, &Update::name) == 0 &&
        std::ranges::none_of(graph.vars, is_its_state)) {
      return name;
    }
  }
}

bool Contains(const Vars& vars, const Var& var) {
  return std::ranges::any_of(vars, [&](const Var& other) {
    return &other.graph() == &var.graph() && other.id() == var.id();
  });
}

void CheckParameters(const Graph& graph, const Vars& parameters, std::string_view update) {
  std::set<VarId> seen, updated;
  for (const Update& earlier : graph.updates) {
    if (earlier.name == update) updated.insert(earlier.state);
  }
  for (const Var& parameter : parameters) {
    const std::string name = Quoted(parameter.name());
    OPGRAD_REQUIRE(&parameter.graph() == &graph, name, " belongs to another program.");
    OPGRAD_REQUIRE(graph.vars[parameter.id()].kind == VarNode::kState, name,
                   " is not a parameter. Declare it with Parameter.");
    OPGRAD_REQUIRE(seen.insert(parameter.id()).second, name, " is listed twice.");
    OPGRAD_REQUIRE(!updated.contains(parameter.id()), "the update ", Quoted(update),
                   " already replaces ", name, ". Give this one another name.");
  }
}

// Every parameter has a gradient.
std::string AppendUpdate(const Vars& parameters, Vars gradients, const Optimizer& optimizer,
                         const OptimizerOptions& options) {
  OPGRAD_REQUIRE(optimizer, "the optimizer is an empty function.");
  const Graph& graph = parameters[0].graph();
  OptimizerState state(options.name.empty() ? FreshUpdateName(graph) : options.name, parameters);
  CheckParameters(graph, parameters, state.name());
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Var &parameter = parameters[i], &gradient = gradients[i];
    OPGRAD_REQUIRE(
        gradient.dtype() == parameter.dtype() && Compatible(gradient.shape(), parameter.shape()),
        Quoted(parameter.name()), " is ", parameter.type(), ", but its gradient ",
        Quoted(gradient.name()), " is ", gradient.type(), ".");
  }
  if (options.max_gradient_norm)
    gradients = ClipByGlobalNorm(gradients, *options.max_gradient_norm);
  for (size_t i = 0; i < parameters.size(); ++i) optimizer({state, parameters[i], gradients[i]});
  return state.name();
}

std::string ApplyToChosen(const Vars& parameters, const Vars& gradients, const Optimizer& optimizer,
                          const OptimizerOptions& options) {
  Vars chosen, their_gradients;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (gradients[i] && (!options.parameters || Contains(*options.parameters, parameters[i]))) {
      chosen.push_back(parameters[i]);
      their_gradients.push_back(gradients[i]);
    }
  }
  OPGRAD_REQUIRE(!chosen.empty(), "no parameter has a gradient, so there is nothing to train.");
  return AppendUpdate(chosen, their_gradients, optimizer, options);
}

}  // namespace

std::string Minimize(const Operand& loss, const Optimizer& optimizer,
                     const OptimizerOptions& options) try {
  const CallSite site(loss);
  const Program program = loss.var().program();
  Graph::Transaction transaction(program.graph());
  const Vars parameters = options.parameters.value_or(program.parameters());
  const Vars gradients = Grad(loss, parameters, {.zeros_if_unused = false});
  std::string name = ApplyToChosen(parameters, gradients, optimizer, options);
  transaction.Commit();
  return name;
} catch (...) {
  RethrowAt(StrCat("Minimize at ", loss.at()));
}

std::string ApplyGradients(const Vars& parameters, const Vars& gradients,
                           const Optimizer& optimizer, const OptimizerOptions& options,
                           Location at) try {
  OPGRAD_REQUIRE(!parameters.empty() && parameters.size() == gradients.size(), "there are ",
                 parameters.size(), " parameters and ", gradients.size(),
                 " gradients; it needs as many of each, and at least one.");
  for (const Var& listed : options.parameters.value_or(Vars())) {
    OPGRAD_REQUIRE(Contains(parameters, listed), "the options list ", Quoted(listed.name()),
                   ", which is not among the parameters.");
  }
  const CallSite site(parameters[0].program(), at);
  Graph::Transaction transaction(parameters[0].graph());
  std::string name = ApplyToChosen(parameters, gradients, optimizer, options);
  transaction.Commit();
  return name;
} catch (...) {
  RethrowAt(StrCat("ApplyGradients at ", at));
}

}  // namespace opgrad
