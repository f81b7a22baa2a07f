#include <utility>

#include "opgrad/operators/linalg/contraction.h"
#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/indexing.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// The einsum of dy and the other inputs, which the planner arranges anew for its own sizes.
Var InputGradient(const GradContext& op, const Subscripts& subscripts, int input) {
  Vars others = op.Inputs("X");
  const Var x = std::exchange(others[input], op.Grad("Out"));
  std::vector<std::string> terms = subscripts.inputs;
  const std::string labels = std::exchange(terms[input], subscripts.output);
  const std::string reached = LabelsIn(labels, Join(terms, ""));
  Var dx = Einsum(StrCat(Join(terms, ","), "->", reached), others);

  std::vector<int64_t> missing;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!HasLabel(reached, labels[axis]) || labels.find(labels[axis]) != axis) {
      missing.push_back(axis);
    }
  }
  if (!missing.empty()) dx = Unsqueeze(dx, missing);
  // Either may have been broadcast against the other. Only the shape of the sum is read.
  if (dx.shape() != x.shape() || !x.shape().known()) dx = SumToLike(BroadcastLike(dx, dx + x), x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto first = static_cast<int>(labels.find(labels[axis]));
    if (first != axis) dx = Where(Equal(PlacesAlong(x, first), PlacesAlong(x, axis)), dx, 0);
  }
  return dx;
}

}  // namespace

OPGRAD_REGISTER_OP(einsum)
    .Doc(
        "NumPy's Einstein summation. In \"bij,bjk->bik\", a letter labels each axis of each input "
        "and of the result, which is the product of the inputs, summed over the labels that it "
        "lacks. A label repeated in one input takes the diagonal, a size of 1 broadcasts, and "
        "\"...\" stands for axes without labels. Without \"->\", the result has those axes and "
        "then the labels that occur once, in alphabetical order. Inputs are multiplied in pairs, "
        "in an order that keeps the intermediate results small.")
    .Input("X", kDuplicable)
    .Output("Out")
    .RequiredAttr("subscripts", AttrType::kString, "A term for each input, and the result's.")
    .Accepts(kNumbers)
    .Shape([](const OpInfo& op) {
      const Subscripts subscripts(op);
      return subscripts.ShapeOf(subscripts.output);
    })
    .Body([](const OpContext& op) { return Contract(Subscripts(op), op.Inputs("X")); })
    .Gradient([](const GradContext& op) {
      const Subscripts subscripts(op);
      Vars gradients(op.Count("X"));
      for (int i = 0; i < gradients.size(); ++i) {
        if (op.Wanted("X", i)) gradients[i] = InputGradient(op, subscripts, i);
      }
      return gradients;
    })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}, {"X", {10.0, 1.0}}}, {{"Out", {12.0, 34.0}}},
             {{"subscripts", "ij,j->i"}})
    .Sample({{"X", Draw({2, 3, 4, 5})}, {"X", Draw({2, 6, 4, 5})}},
            {{"subscripts", "bqhd,bkhd->bhqk"}})
    .Sample({{"X", Draw({2, 1, 3, 4})}, {"X", Draw({5, 4, 2})}}, {{"subscripts", "...ij,...jk"}})
    .Sample({{"X", Draw({3, 2, 3, 4})}}, {{"subscripts", "ijik->ji"}})
    .Sample({{"X", Draw({2, 3})}, {"X", Draw({1, 4})}, {"X", Draw({4})}},
            {{"subscripts", "ij,jk,k"}})
    .Invalid({{"X", Draw({2, 3})}, {"X", Draw({2})}}, {{"subscripts", "ij,j"}}, "must be equal")
    .Invalid({{"X", Draw({2, 3})}}, {{"subscripts", "ii"}}, "share a label")
    .Invalid({{"X", Draw({2, 3})}}, {{"subscripts", "ij->k"}}, "from an input")
    .Invalid({{"X", Draw({2, 3})}}, {{"subscripts", "i"}}, "names 1 axes");

}  // namespace opgrad
