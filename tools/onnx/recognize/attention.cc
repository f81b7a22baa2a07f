// softmax(scale Q K^T + bias) V, with the transposes, scales and masks wherever exporters put them.

#include "opgrad/operators/nn/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/tools/onnx/recognize/recognize.h"
#include "opgrad/tools/onnx/recognize/swapped_axes.h"

namespace opgrad::onnx::recognize {
namespace {

using Order = std::vector<int64_t>;

// Bounds every walk, whatever the file holds.
constexpr int kMostSteps = 4;

// A score this low has no weight beside any that a model computes.
constexpr double kHiddenScore = -1e9;

Order Unchanged(int rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// With `axis`, which counts from the end, and the next in each other's place.
Order Swapped(Order order, int axis) {
  std::swap(order.end()[axis], order.end()[axis + 1]);
  return order;
}

Var Permuted(const Var& x, const Order& order) {
  return std::ranges::is_sorted(order) ? x : Transpose(x, order);
}

// A query, key or value: `base`, with its axes in `order`.
struct Sequence {
  bool has_length_first() const {
    return order.size() > 2 && std::ranges::is_sorted(Swapped(order, -3));
  }

  Var In(int length_axis) const {
    return Permuted(base, length_axis == -3 ? Swapped(order, -3) : order);
  }

  Var base;
  Order order;
};

// Takes the scores apart, from the softmax inward. A copy keeps a guess that may fail apart.
class Scores {
 public:
  Scores(const Source& source, std::vector<std::string> inner)
      : source_(&source), inner_(std::move(inner)) {}

  const std::vector<std::string>& inner() const { return inner_; }

  bool Parse(std::string name, int steps = kMostSteps) {
    if (steps == 0) return false;
    if (Match sum; source_->Fits(name, {"Add", {"a", "b"}}, sum)) {
      Note(sum);
      return Parse(sum["a"], steps, &Scores::biases_, sum["b"]) ||
             Parse(sum["b"], steps, &Scores::biases_, sum["a"]);
    }
    if (Match choice; source_->Fits(name, {"Where", {"if", "a", "b"}}, choice)) {
      Note(choice);
      const bool shows = source_->Number(choice["b"]).has_value();
      const std::string& fill = choice[shows ? "b" : "a"];
      const double hidden = source_->Number(fill).value_or(0);
      inner_.push_back(fill);
      finite_fill_ |= std::isfinite(hidden);
      return hidden <= kHiddenScore &&
             Parse(choice[shows ? "a" : "b"], steps, shows ? &Scores::shown_ : &Scores::hidden_,
                   choice["if"]);
    }
    for (int step = 0; step < kMostSteps && TakeScale(name);) ++step;
    Match product;
    if (!source_->Fits(name, {"MatMul", {"query", "key"}}, product)) return false;
    Note(product);
    query_ = TakeSequence(product["query"], true);
    key_ = TakeSequence(product["key"], true);
    if (query_.base.rank() < 2 || key_.base.rank() < 2) return false;
    key_.order = Swapped(key_.order, -2);
    shape_ = source_->var(name).shape();
    return true;
  }

  Sequence TakeSequence(std::string name, bool scaled) {
    Order order = Unchanged(source_->var(name).rank());
    for (int step = 0; step < kMostSteps; ++step) {
      if (scaled && TakeScale(name)) continue;
      Match match;
      Order inward = Unchanged(static_cast<int>(order.size()));
      if (FitsSwappedAxes(*source_, name, match)) {
        inward = Swapped(inward, -2);
      } else if (source_->Fits(name, {"Transpose", {"x"}, "node"}, match)) {
        inward = IntsOf(*source_->Producer(match["node"], "Transpose"), "perm",
                        {inward.rbegin(), inward.rend()});
        inward = NormalizeAxes(inward, static_cast<int>(order.size()));
      } else {
        break;
      }
      for (int64_t& axis : order) axis = inward.at(axis);
      Note(match);
      name = match["x"];
    }
    return {source_->var(name), order};
  }

  // `guarded` says that the model turns the NaN weights of a query that sees no key into zeros.
  Var Attend(const Sequence& value, bool guarded) const {
    if (!CanAttend()) return {};
    const int rank = shape_.rank();
    const auto length_first = [&](const Sequence& x) {
      return x.base.rank() == rank && x.has_length_first();
    };
    const int axis = length_first(query_) && length_first(key_) && length_first(value) ? -3 : -2;
    const Order layout = axis == -3 ? Swapped(Unchanged(rank), -3) : Unchanged(rank);
    const auto throughout_row = [&](const Var& holds) {
      const Var full = Unsqueeze(holds, Unchanged(rank - holds.rank()));
      return Permuted(All(full, -1, true), layout);
    };

    Var query = query_.In(axis), mask, bias;
    for (const Var& factor : factors_) query = query * Reshape(factor, {});
    for (const Var& term : biases_) bias = bias ? bias + term : term;
    for (const Var& shown : shown_) mask = mask ? LogicalAnd(mask, shown) : shown;
    for (const Var& hidden : hidden_)
      mask = mask ? LogicalAnd(mask, LogicalNot(hidden)) : LogicalNot(hidden);
    if (finite_fill_) {
      // Where all scores are the fill, all keys weigh the same, as they do for a query of zeros.
      const Var blind = throughout_row(LogicalNot(mask));
      query = Where(blind, 0, query);
      mask = LogicalOr(mask, Permuted(blind, layout));
    }
    Var out = Attention(query, key_.In(axis), value.In(axis),
                        {.mask = mask, .bias = bias, .scale = scale_, .length_axis = axis});
    if (!guarded && !finite_fill_ && (mask || bias)) {
      Var unseen = bias ? Equal(bias, -INFINITY) : LogicalNot(mask);
      if (bias && mask) unseen = LogicalOr(unseen, LogicalNot(mask));
      out = Where(throughout_row(unseen), NAN, out);
    }
    return Permuted(out, layout);
  }

 private:
  void Note(const Match& match) {
    inner_.insert(inner_.end(), match.inner.begin(), match.inner.end());
  }

  // Parse, for the scores under a mask or a bias, which joins `list`.
  bool Parse(const std::string& name, int steps, Vars Scores::* list, const std::string& mask) {
    Scores guess = *this;
    (guess.*list).push_back(source_->var(mask));
    if (!guess.Parse(name, steps - 1)) return false;
    *this = guess;
    return true;
  }

  // Moves `name` past a product with one number.
  bool TakeScale(std::string& name) {
    Match match;
    const bool divides = source_->Fits(name, {"Div", {"a", "b"}}, match);
    if (!divides && !source_->Fits(name, {"Mul", {"a", "b"}}, match)) return false;
    const bool second = divides || source_->var(match["b"]).shape().count() == 1;
    const std::string &factor = match[second ? "b" : "a"], &rest = match[second ? "a" : "b"];
    const Var var = source_->var(factor);
    if (var.shape().count() != 1 || var.rank() > source_->var(rest).rank()) return false;
    if (const std::optional<double> number = source_->Number(factor)) {
      scale_ *= divides ? 1 / *number : *number;
      inner_.push_back(factor);
    } else {
      factors_.push_back(divides ? 1 / var : var);
    }
    Note(match);
    name = rest;
    return true;
  }

  bool CanAttend() const {
    // A mask of unknown size may turn out to stretch scores of size 1.
    const auto fits = [&](const Var& mask) {
      return BroadcastsTo(mask.shape(), shape_) &&
             std::ranges::count(Broadcast(mask.shape(), shape_), 1) ==
                 std::ranges::count(shape_, 1);
    };
    const size_t masks = biases_.size() + shown_.size() + hidden_.size();
    return std::isnormal(static_cast<float>(scale_)) && (!finite_fill_ || masks == 1) &&
           std::ranges::all_of(biases_, fits) && std::ranges::all_of(shown_, fits) &&
           std::ranges::all_of(hidden_, fits);
  }

  const Source* source_;
  std::vector<std::string> inner_;
  Sequence query_, key_;
  Shape shape_;
  double scale_ = 1;
  Vars factors_;  // Scales that are not constants.
  Vars biases_, shown_, hidden_;
  bool finite_fill_ = false;
};

}  // namespace

Var FindAttention(const Source& source, const std::string& name, Match& match) {
  static const Pattern kSoftmax = {"Softmax", {"scores"}, "weights"};
  static const Pattern kGuarded = {"Where", {{"IsNaN", {kSoftmax}}, 0.0, kSoftmax}, "guarded"};
  static const Pattern kMixed = {"MatMul", {Pattern::Either({kSoftmax, kGuarded}), "value"}};
  if (!source.Fits(name, kMixed, match)) return {};
  const int rank = source.var(match["scores"]).rank();
  const int64_t axis = IntsOf(*source.Producer(match["weights"], "Softmax"), "axis",
                              {source.opset() < 13 ? 1 : -1})[0];
  Scores scores(source, match.inner);
  if ((axis != -1 && axis != rank - 1) || !scores.Parse(match["scores"])) return {};
  const Sequence value = scores.TakeSequence(match["value"], false);
  if (value.base.rank() < 2 || value.base.rank() > rank) return {};
  match.inner = scores.inner();
  return scores.Attend(value, match.labelled.contains("guarded"));
}

}  // namespace opgrad::onnx::recognize
