#include "opgrad/operators/collective/batch_weight.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "opgrad/operators/collective/collective.h"
#include "opgrad/operators/collective/dependence.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// A BatchWeight before any op is appended. A variable that is the same for every part has none.
struct Reduction {
  bool operator==(const Reduction&) const = default;

  bool exact = false;
  bool summed = false;

  // A mean has one of these.
  VarId elements = -1;
  VarId divisor = -1;
  VarId labels = -1;

  VarId class_weights = -1;
  int64_t ignore_index = 0;
};

using MaybeReduction = std::optional<Reduction>;

bool IsAnyOf(const OpNode& op, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, op.def->type) > 0;
}

bool JoinsTerms(const OpNode& op) {
  return IsAnyOf(op, {"add", "subtract", "add_n", "stack", "concat"});
}

bool IsLinearInItsFirstInput(const OpNode& op) {
  return op.def->view || IsAnyOf(op, {"cast", "identity", "negative", "sum", "mean", "squeeze",
                                      "unsqueeze", "stop_gradient"});
}

Reduction OfTerms(std::vector<MaybeReduction> terms) {
  const bool has_constant = std::erase(terms, std::nullopt) > 0;
  if (std::ranges::count(terms, terms[0]) < std::ssize(terms)) return {};
  Reduction same = terms[0].value_or(Reduction());
  return same.summed && has_constant ? Reduction() : same;
}

class Classifier {
 public:
  explicit Classifier(const Program& program)
      : graph_(program.graph()),
        local_(LocalVars(program)),
        trained_(Descendants(graph_, program.parameters())),
        fixed_batch_(std::ranges::all_of(program.inputs(),
                                         [](const Var& input) { return input.shape().known(); })),
        found_(graph_.vars.size()) {
    for (VarId id = 0; id < local_.size(); ++id) {
      if (local_[id]) found_[id] = Reduction();
    }
    for (const OpNode& op : graph_.ops) {
      const std::vector<VarId> outputs = AllVars(op.outputs);
      if (outputs.size() == 1 && local_[outputs[0]] && !HasRows(outputs[0])) {
        found_[outputs[0]] = Classify(op);
      }
    }
  }

  Reduction Of(VarId id) const { return found_[id].value_or(Reduction()); }

  // Where a walk from `start` ends that goes through the ops that `passes`, the last op first.
  template <typename Passes>
  std::vector<VarId> WalkBack(VarId start, const Passes& passes) const {
    std::vector<VarId> terms;
    Marks wanted(local_.size());
    wanted[start] = true;
    for (const OpNode& op : std::views::reverse(graph_.ops)) {
      for (VarId id : op.outputs | std::views::join) {
        if (!wanted[id] || !local_[id]) continue;
        if (passes(op, id)) {
          for (VarId input : op.inputs | std::views::join) wanted[input] = true;
        } else {
          terms.push_back(id);
        }
      }
    }
    return terms;
  }

  bool HasRows(VarId id) const {
    const int64_t count = graph_.vars[id].type.shape.count();
    return local_[id] && (count == kUnknown || (fixed_batch_ && count != 1));
  }

  bool ReadsRows(const OpNode& op) const {
    return std::ranges::any_of(op.inputs | std::views::join, [&](VarId id) { return HasRows(id); });
  }

  // Of a product or quotient, the input that is the same for every part and scales the other.
  std::optional<int> Factor(const OpNode& op) const {
    if (IsAnyOf(op, {"multiply", "divide"}) && !local_[op.inputs[1][0]]) return 1;
    if (IsAnyOf(op, {"multiply"}) && !local_[op.inputs[0][0]]) return 0;
    return std::nullopt;
  }

  // A trained factor's gradient holds the value that it scales, so the two stay one term.
  bool IsLinear(const OpNode& op) const {
    if (ReadsRows(op)) return false;
    if (const auto factor = Factor(op)) return !trained_[op.inputs[*factor][0]];
    return JoinsTerms(op) || IsLinearInItsFirstInput(op);
  }

 private:
  Reduction Classify(const OpNode& op) const {
    if (ReadsRows(op)) return OfRows(op);
    const std::vector<VarId> in = AllVars(op.inputs);
    if (const auto factor = Factor(op)) return Of(in[1 - *factor]);
    if (IsLinearInItsFirstInput(op)) return Of(in[0]);
    if (JoinsTerms(op)) {
      std::vector<MaybeReduction> terms;
      for (VarId id : in) terms.push_back(found_[id]);
      return OfTerms(terms);
    }
    if (IsAnyOf(op, {"divide"}) && Of(in[0]).summed && graph_.vars[in[1]].type.shape.count() == 1 &&
        IsCount(in[1])) {
      return {.exact = true, .divisor = WithoutFloor(in[1])};
    }
    return {};
  }

  // Whether no gradient flows through it. A size or a mask may still follow from parameters.
  bool IsCount(VarId id) const {
    Marks integers(local_.size());
    for (VarId each = 0; each < integers.size(); ++each) {
      integers[each] = !IsFloat(graph_.vars[each].type.dtype);
    }
    const Marks behind = Ancestors(graph_, {id}, integers);
    for (VarId each = 0; each < behind.size(); ++each) {
      if (behind[each] && graph_.vars[each].trainable) return false;
    }
    return true;
  }

  // max(count, 1) only keeps an empty part from dividing by 0.
  VarId WithoutFloor(VarId count) const {
    const int producer = graph_.vars[count].producer;
    if (producer < 0 || !IsAnyOf(graph_.ops[producer], {"maximum", "clip"})) return count;
    std::vector<VarId> inputs = AllVars(graph_.ops[producer].inputs);
    std::erase_if(inputs, [&](VarId id) { return !local_[id]; });
    return inputs.size() == 1 ? inputs[0] : count;
  }

  // Of an op that takes the rows away.
  Reduction OfRows(const OpNode& op) const {
    const OpInfo info = graph_.Info(op);
    const auto is = [&](const char* kind) {
      return op.def->type == kind || (op.def->FindAttr("reduction") != nullptr &&
                                      info.Attr("reduction") == Attribute(kind));
    };
    if (is("sum")) return {.exact = true, .summed = true};
    const std::vector<VarId> in = AllVars(op.inputs);
    if (IsAnyOf(op, {"cross_entropy", "accuracy"})) {
      return {.exact = true,
              .labels = in[1],
              .class_weights = in.size() > 2 ? in[2] : -1,
              .ignore_index = info.Int("ignore_index")};
    }
    if (!is("mean")) return {};
    return {.exact = true,
            .elements = *std::ranges::find_if(in, [&](VarId id) { return HasRows(id); })};
  }

  const Graph& graph_;
  const Marks local_, trained_;
  const bool fixed_batch_;
  std::vector<MaybeReduction> found_;
};

Var WeightOfLabels(Graph& graph, const Reduction& reduction) {
  const Var labels = Cast(graph.Handle(reduction.labels), DType::kInt64);
  const Var counted = NotEqual(labels, reduction.ignore_index);
  if (reduction.class_weights < 0) return Sum(Cast(counted, DType::kFloat64));
  const Var weights = Gather(graph.Handle(reduction.class_weights), Where(counted, labels, 0));
  return Sum(Cast(Where(counted, weights, 0), DType::kFloat64));
}

BatchWeight AppendWeight(Graph& graph, const Reduction& found) {
  if (found.labels >= 0) return {.weight = WeightOfLabels(graph, found)};
  if (found.divisor >= 0)
    return {.weight = Sum(Cast(graph.Handle(found.divisor), DType::kFloat64))};
  if (found.elements < 0) return {found.summed};
  const Var values = graph.Handle(found.elements);
  return {.weight = Operand(values.count()).In(values.program(), DType::kFloat64)};
}

}  // namespace

Var BatchWeight::On(const Var& rows) const { return weight ? Where(rows > 0, weight, 0) : rows; }

Var RowsBehind(const Program& program, const std::vector<VarId>& vars) {
  const Marks behind = Ancestors(program.graph(), vars);
  for (const Var& input : BatchInputs(program)) {
    if (!behind[input.id()]) continue;
    const Shape& shape = input.shape();
    const int64_t axis = shape.known() ? 0 : std::ranges::find(shape, kUnknown) - shape.begin();
    return Operand(input.size(axis)).In(program, DType::kFloat64);
  }
  return program.Constant(1, DType::kFloat64);
}

Var Ratio(const Var& part, const Var& whole) { return Where(Equal(whole, 0), 0, part / whole); }

std::optional<BatchWeight> FindBatchWeight(const Var& scalar) {
  const Reduction found = Classifier(scalar.program()).Of(scalar.id());
  if (!found.exact) return std::nullopt;
  return AppendWeight(scalar.graph(), found);
}

Var OverAllRanks(const Var& scalar) {
  Graph& graph = scalar.graph();
  const Classifier classifier(scalar.program());
  const Var rows = RowsBehind(scalar.program(), {scalar.id()});
  std::vector<const OpNode*> between;
  const auto passes = [&](const OpNode& op, VarId id) {
    if (classifier.Of(id).exact || classifier.ReadsRows(op)) return false;
    if (between.empty() || between.back() != &op) between.push_back(&op);
    return true;
  };
  std::map<VarId, Var> whole;
  for (VarId id : classifier.WalkBack(scalar.id(), passes)) {
    const Var part = graph.Handle(id), value = Cast(part, DType::kFloat64);
    const BatchWeight how = AppendWeight(graph, classifier.Of(id));
    const Var weight = how.On(rows), share = Ratio(weight, AllReduce(weight));
    whole[id] = Cast(AllReduce(how.summed ? value : Where(Equal(weight, 0), 0, value * share)),
                     part.dtype());
  }
  const auto find = [&](VarId id) { return whole.contains(id) ? whole[id] : graph.Handle(id); };
  for (const OpNode* op : std::views::reverse(between)) {
    std::vector<Operands> inputs;
    for (const std::vector<VarId>& slot : op->inputs) {
      Vars vars(slot.size());
      std::ranges::transform(slot, vars.begin(), find);
      inputs.emplace_back(vars);
    }
    const Vars outputs = ApplyAll(scalar.program(), op->def->type, inputs, op->attrs);
    auto output = outputs.begin();
    for (VarId id : op->outputs | std::views::join) whole[id] = *output++;
  }
  return find(scalar.id());
}

std::vector<LossTerm> SplitIntoTerms(const Var& loss) {
  Graph& graph = loss.graph();
  const Classifier classifier(loss.program());
  const std::vector<VarId> ids = classifier.WalkBack(
      loss.id(), [&](const OpNode& op, VarId) { return classifier.IsLinear(op); });
  std::vector<VarId> inputs;
  for (VarId id : ids) {
    for (VarId input : AllVars(graph.ops[graph.vars[id].producer].inputs)) inputs.push_back(input);
  }
  // The gradient of a term within another would be weighted twice.
  const Marks within_a_term = Ancestors(graph, inputs);

  std::vector<LossTerm> terms;
  for (VarId id : ids) {
    OPGRAD_REQUIRE(classifier.Of(id).exact && !within_a_term[id],
                   graph.OriginOf(graph.vars[id].producer), ": the loss ", Quoted(loss.name()),
                   " cannot be split among ranks here, as it is not just made of sums and means "
                   "over the batch. Give each rank all rows with all_gather, before they are "
                   "reduced.");
    terms.push_back({graph.Handle(id), AppendWeight(graph, classifier.Of(id))});
  }
  return terms;
}

}  // namespace opgrad
