#include "opgrad/operators/collective/batch_weight.h"

#include <algorithm>
#include <optional>

#include "opgrad/operators/collective/dependence.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// A BatchWeight before any op is appended. A variable that is the same for every part has none.
struct Reduction {
  bool operator==(const Reduction&) const = default;

  BatchWeight::Kind kind = BatchWeight::kMean;
  VarId divisor = -1;
  VarId labels = -1;
  VarId class_weights = -1;
  int64_t ignore_index = 0;
};

using MaybeReduction = std::optional<Reduction>;

bool IsSum(const MaybeReduction& term) { return term && term->kind == BatchWeight::kSum; }
bool HoldsSum(const MaybeReduction& term) { return term && term->kind != BatchWeight::kMean; }

Reduction OfTerms(std::vector<MaybeReduction> terms) {
  if (std::ranges::all_of(terms, IsSum)) return {BatchWeight::kSum};
  if (std::ranges::any_of(terms, HoldsSum)) return {BatchWeight::kMixed};
  std::erase(terms, std::nullopt);
  return std::ranges::count(terms, terms[0]) == std::ssize(terms) ? *terms[0] : Reduction();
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

 private:
  bool HasRows(VarId id) const {
    const int64_t count = graph_.vars[id].type.shape.count();
    return local_[id] && (count == kUnknown || (fixed_batch_ && count != 1));
  }

  Reduction Classify(const OpNode& op) const {
    const std::string& type = op.def->type;
    const std::vector<VarId> in = AllVars(op.inputs);
    if (std::ranges::any_of(in, [&](VarId id) { return HasRows(id); })) return OfRows(op);
    std::vector<MaybeReduction> terms;
    for (VarId id : in) terms.push_back(found_[id]);
    if (type == "add" || type == "subtract" || type == "add_n") return OfTerms(terms);
    if (type == "multiply" && !terms[0]) return Of(in[1]);
    if ((type == "multiply" || type == "divide") && !terms[1]) return Of(in[0]);
    if (type == "divide" && IsSum(terms[0]) && !trained_[in[1]] &&
        graph_.vars[in[1]].type.shape.count() == 1) {
      return {.divisor = in[1]};
    }
    const bool linear = op.def->view || type == "cast" || type == "negative" || type == "sum" ||
                        type == "mean" || type == "squeeze";
    return linear ? Of(in[0]) : Reduction();
  }

  // Of an op that takes the rows away.
  Reduction OfRows(const OpNode& op) const {
    const OpInfo info = graph_.Info(op);
    const OpDef& def = *op.def;
    if (def.type == "sum" ||
        (def.FindAttr("reduction") != nullptr && info.Attr("reduction") == Attribute("sum"))) {
      return {BatchWeight::kSum};
    }
    if (def.type != "cross_entropy" && def.type != "accuracy") return {};
    const std::vector<VarId> in = AllVars(op.inputs);
    return {.labels = in[1],
            .class_weights = in.size() > 2 ? in[2] : -1,
            .ignore_index = info.Int("ignore_index")};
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

}  // namespace

BatchWeight FindBatchWeight(const Var& scalar) {
  Graph& graph = scalar.graph();
  const Reduction found = Classifier(scalar.program()).Of(scalar.id());
  if (found.labels >= 0) return {found.kind, WeightOfLabels(graph, found)};
  if (found.divisor < 0) return {found.kind};
  return {found.kind, Sum(Cast(graph.Handle(found.divisor), DType::kFloat64))};
}

}  // namespace opgrad
