#include "opgrad/operators/linalg/contraction.h"

#include <cmath>
#include <optional>
#include <utility>

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// A tensor with a label for each axis. No axis has size 1, so none broadcasts or is moved in vain.
struct Term {
  Var var;
  std::string labels;
};

// One way to see the product of two terms as gemm's [batch, rows, inner] by [batch, inner,
// columns]. A term that lacks a label of the batch is broadcast along it.
struct Grouping {
  const Term *x, *y;
  std::string batch, rows, inner, columns;

  std::string result() const { return batch + rows + columns; }

  // The order in which gemm reads a term whose matrices are `first` by `second`.
  std::string Layout(const Term& term, const std::string& first, const std::string& second) const {
    return LabelsIn(batch, term.labels) + first + second;
  }
  bool Reads(const Term& term, const std::string& first, const std::string& second) const {
    return term.labels == Layout(term, first, second) || term.labels == Layout(term, second, first);
  }
};

std::vector<int64_t> PositionsOf(const std::string& labels, const std::string& among) {
  std::vector<int64_t> positions;
  for (char label : labels) positions.push_back(static_cast<int64_t>(among.find(label)));
  return positions;
}

Var Arranged(const Term& term, const std::string& order) {
  return order == term.labels ? term.var : Transpose(term.var, PositionsOf(order, term.labels));
}

class Contraction {
 public:
  Contraction(const Subscripts& subscripts, const Vars& xs) : subscripts_(subscripts) {
    for (char label : subscripts.output) {
      if (subscripts.sizes.at(label) != 1) output_ += label;
    }
    for (size_t i = 0; i < xs.size(); ++i) {
      terms_.push_back(Diagonals(WithoutOnes(xs[i], subscripts.inputs[i])));
    }
    for (size_t i = 0; i < xs.size(); ++i) terms_[i] = Summed(terms_[i], NeededBeyond(i, i));
  }

  Var Run() {
    while (terms_.size() > 1) {
      const auto [i, j] = CheapestPair();
      const std::string kept = LabelsIn(NeededBeyond(i, j), terms_[i].labels + terms_[j].labels);
      terms_[i] = Product(terms_[i], terms_[j], kept);
      terms_.erase(terms_.begin() + j);
    }
    return Reshape(Arranged(terms_[0], output_), SizesOf(subscripts_.output));
  }

 private:
  Sizes SizesOf(const std::string& labels) const {
    return ToSizes(subscripts_.ShapeOf(labels).vector());
  }
  int64_t Count(const std::string& labels) const { return subscripts_.ShapeOf(labels).count(); }

  // Count, for a tensor that is only being considered and may be impossibly large.
  double Volume(const std::string& labels) const {
    double volume = 1;
    for (char label : labels) volume *= static_cast<double>(subscripts_.sizes.at(label));
    return volume;
  }

  Term WithoutOnes(const Var& x, const std::string& labels) const {
    std::string kept;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.shape()[axis] != 1) kept += labels[axis];
    }
    return {Reshape(x, SizesOf(kept)), kept};
  }

  // With two equal axes last and merged, their diagonal is every (size + 1)th element.
  Term Diagonals(const Term& term) const {
    for (size_t first = 0; first < term.labels.size(); ++first) {
      const char label = term.labels[first];
      const size_t second = term.labels.find(label, first + 1);
      if (second == std::string::npos) continue;
      std::vector<int64_t> axes;
      std::string labels;
      for (int axis = 0; axis < term.var.rank(); ++axis) {
        if (axis == first || axis == second) continue;
        axes.push_back(axis);
        labels += term.labels[axis];
      }
      axes.insert(axes.end(), {static_cast<int64_t>(first), static_cast<int64_t>(second)});
      const bool already_last = first + 2 == term.labels.size();
      const Var merged = Flatten(already_last ? term.var : Transpose(term.var, axes), -2);
      return Diagonals(
          {Slice(merged, {-1}, {0}, {kEnd}, {subscripts_.sizes.at(label) + 1}), labels + label});
    }
    return term;
  }

  static Term Summed(const Term& term, const std::string& kept) {
    const std::vector<int64_t> axes = PositionsOf(LabelsNotIn(term.labels, kept), term.labels);
    if (axes.empty()) return term;
    const Var sum = Sum(term.var, axes);
    return {sum.dtype() == term.var.dtype() ? sum : Cast(sum, term.var.dtype()),
            LabelsIn(term.labels, kept)};
  }

  // The labels of the output, then those of every term but two.
  std::string NeededBeyond(size_t i, size_t j) const {
    std::string labels = output_;
    for (size_t other = 0; other < terms_.size(); ++other) {
      if (other != i && other != j) labels += LabelsNotIn(terms_[other].labels, labels);
    }
    return labels;
  }

  // Greedily: the pair whose product shrinks the data most, and among equals the least work.
  std::pair<int, int> CheapestPair() const {
    std::pair<int, int> best = {0, 1};
    std::pair<double, double> least = {INFINITY, INFINITY};
    for (int i = 0; i < terms_.size(); ++i) {
      for (int j = i + 1; j < terms_.size(); ++j) {
        const std::string &a = terms_[i].labels, &b = terms_[j].labels;
        const std::string both = a + LabelsNotIn(b, a);
        const std::pair cost(Volume(LabelsIn(both, NeededBeyond(i, j))) - Volume(a) - Volume(b),
                             Volume(both));
        if (cost < least) least = cost, best = {i, j};
      }
    }
    return best;
  }

  // The result has the labels `kept`, in that order if it comes cheaply.
  Term Product(const Term& a, const Term& b, const std::string& kept) const {
    if (LabelsNotIn(a.labels, kept).empty()) {
      const auto spread = [&](const Term& term) {
        return Reshape(Arranged(term, LabelsIn(kept, term.labels)), SizesOrOnes(kept, term));
      };
      return {spread(a) * spread(b), kept};
    }
    const Grouping g = BestGrouping(a, b, kept);
    const auto matrices = [&](const Term& term, const std::string& first,
                              const std::string& second) {
      const bool swapped = term.labels != g.Layout(term, first, second) &&
                           term.labels == g.Layout(term, second, first);
      const std::string &outer = swapped ? second : first, &inner = swapped ? first : second;
      Sizes shape = SizesOrOnes(g.batch, term);
      if (LabelsIn(LabelsIn(g.batch, a.labels), b.labels) == g.batch) {
        shape.assign(g.batch.empty() ? 0 : 1, Count(g.batch));
      }
      shape.insert(shape.end(), {Count(outer), Count(inner)});
      return std::pair(Reshape(Arranged(term, g.Layout(term, outer, inner)), shape), swapped);
    };
    const auto [x, transpose_x] = matrices(*g.x, g.rows, g.inner);
    const auto [y, transpose_y] = matrices(*g.y, g.inner, g.columns);
    return {Reshape(Gemm(x, y, transpose_x, transpose_y), SizesOf(g.result())), g.result()};
  }

  Sizes SizesOrOnes(const std::string& labels, const Term& term) const {
    Sizes sizes;
    for (char label : labels) {
      sizes.emplace_back(HasLabel(term.labels, label) ? subscripts_.sizes.at(label) : 1);
    }
    return sizes;
  }

  // Tries the groupings that suit the order of either term or of the result.
  Grouping BestGrouping(const Term& a, const Term& b, const std::string& kept) const {
    const std::string shared = LabelsIn(LabelsIn(kept, a.labels), b.labels);
    std::optional<Grouping> best;
    const auto consider = [&](const Term& x, const Term& y, const std::string& batch) {
      const std::string free = LabelsNotIn(kept, batch);
      for (const Term* leader : {&x, &y}) {
        for (const std::string& rows : {LabelsIn(x.labels, free), LabelsIn(free, x.labels)}) {
          for (const std::string& columns : {LabelsIn(y.labels, free), LabelsIn(free, y.labels)}) {
            const Grouping next{&x, &y, batch, rows, LabelsNotIn(leader->labels, kept), columns};
            if (!best || Cost(next) < Cost(*best)) best = next;
          }
        }
      }
    };
    for (const std::string& order : {kept, LabelsIn(a.labels, kept), LabelsIn(b.labels, kept)}) {
      for (size_t length = 0; length <= order.size(); ++length) {
        const std::string lead = order.substr(0, length), batch = lead + LabelsNotIn(shared, lead);
        if (batch.size() > shared.size() && batch.size() + 2 > kMaxRank) break;
        consider(a, b, batch);
        consider(b, a, batch);
      }
    }
    return *best;
  }

  // In elements moved. A matrix that is broadcast is read again for each product, from the cache.
  double Cost(const Grouping& g) const {
    constexpr double kRereading = 0.25, kEachProduct = 32;
    const double products = Volume(g.batch);
    const auto operand = [&](const Term& term, const std::string& own) {
      const double volume = Volume(term.labels);
      return (g.Reads(term, own, g.inner) ? 0 : volume) +
             kRereading * (products * Volume(own + g.inner) - volume);
    };
    const bool moved_after = terms_.size() == 2 && g.result() != output_;
    return operand(*g.x, g.rows) + operand(*g.y, g.columns) + kEachProduct * products +
           (moved_after ? Volume(output_) : 0);
  }

  const Subscripts& subscripts_;
  std::string output_;  // Without the labels of size 1.
  std::vector<Term> terms_;
};

}  // namespace

Var Contract(const Subscripts& subscripts, const Vars& xs) {
  return Contraction(subscripts, xs).Run();
}

}  // namespace opgrad
