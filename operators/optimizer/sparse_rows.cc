#include "opgrad/operators/optimizer/sparse_rows.h"

#include <algorithm>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// Walks back from a gradient to its scatter_adds, and redoes on their rows what was done to it.
class RowFinder {
 public:
  explicit RowFinder(const Var& gradient)
      : graph_(gradient.graph()), shape_(gradient.shape()), visits_left_(16 * graph_.ops.size()) {}

  // Appends the parts that sum to `var`, and returns whether it is such a sum.
  bool Collect(const Var& var) {
    const int producer = graph_.vars[var.id()].producer;
    if (producer < 0 || var.shape() != shape_ || visits_left_-- <= 0) return false;
    const OpNode& op = graph_.ops[producer];
    const std::string& type = op.def->type;
    const Vars in = graph_.Handles(AllVars(op.inputs));
    if (type == "zeros_like") return true;
    if (type == "scatter_add") {
      if (NormalizeAxis(graph_.Info(op).Int("axis"), shape_.rank()) != 0) return false;
      AddPart(in[1], in[2]);
      return Collect(in[0]);
    }
    if (type == "add" || type == "add_n") {
      return std::ranges::all_of(in, [&](const Var& term) { return Collect(term); });
    }
    if (type == "subtract") return Collect(in[0]) && CollectThrough(in[1], Negative);
    if (type == "sum_to_like") return Collect(in[0]);
    if (type == "identity" || type == "stop_gradient" || type == "negative" ||
        (type == "cast" && IsFloat(in[0].dtype()))) {
      return CollectThrough(in[0], [&](const Var& rows) { return Apply(type, {rows}, op.attrs); });
    }
    if (type == "multiply" && IsScalar(in[0])) return CollectScaled(in[1], type, in[0]);
    if ((type == "multiply" || type == "divide") && IsScalar(in[1])) {
      return CollectScaled(in[0], type, in[1]);
    }
    return false;
  }

  std::optional<SparseRows> Joined() const {
    if (indices_.empty()) return std::nullopt;
    if (indices_.size() == 1) return SparseRows{indices_[0], rows_[0]};
    return SparseRows{Concat(indices_), Concat(rows_)};
  }

 private:
  static bool IsScalar(const Var& var) { return var.shape().count() == 1; }

  void AddPart(const Var& index, const Var& rows) {
    Sizes shape = ToSizes(shape_.vector());
    shape[0] = index.count();
    const Var flat = Reshape(index, {shape[0]});
    indices_.push_back(flat.dtype() == DType::kInt64 ? flat : Cast(flat, DType::kInt64));
    rows_.push_back(Reshape(rows, shape));
  }

  template <typename Linear>
  bool CollectThrough(const Var& var, const Linear& linear) {
    const size_t first = rows_.size();
    if (!Collect(var)) return false;
    for (size_t i = first; i < rows_.size(); ++i) rows_[i] = linear(rows_[i]);
    return true;
  }

  bool CollectScaled(const Var& var, std::string_view type, const Var& scalar) {
    return CollectThrough(var, [&](const Var& rows) { return Apply(type, {rows, scalar}); });
  }

  Graph& graph_;
  Shape shape_;
  int64_t visits_left_;  // Sums that share their terms could otherwise double the rows each time.
  Vars indices_;
  Vars rows_;
};

}  // namespace

std::optional<SparseRows> FindSparseRows(const Var& gradient) {
  if (gradient.rank() == 0 || !gradient.shape().known()) return std::nullopt;
  Graph::Transaction transaction(gradient.graph());
  RowFinder finder(gradient);
  std::optional<SparseRows> found = finder.Collect(gradient) ? finder.Joined() : std::nullopt;
  if (found) transaction.Commit();
  return found;
}

}  // namespace opgrad
