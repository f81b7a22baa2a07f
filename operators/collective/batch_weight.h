#pragma once

#include <optional>
#include <vector>

#include "opgrad/framework/graph/graph.h"

// How a scalar's values on the parts of a batch combine into its value on the whole. The functions
// look at how it is computed, and append the ops for the weights.
namespace opgrad {

struct BatchWeight {
  // Whether the parts add up. If not, the whole is their weighted mean.
  bool summed = false;

  // What a mean divides by, such as the labels that are not ignored. A float64 scalar, or empty to
  // go by rows.
  Var weight;

  // The weight of a part that has this many `rows`.
  Var On(const Var& rows) const;
};

// How many rows of the batch lie behind `vars` on this rank, as a float64 scalar.
Var RowsBehind(const Program& program, const std::vector<VarId>& vars);

// part / whole, or 0 if the whole is 0.
Var Ratio(const Var& part, const Var& whole);

// Nothing unless `scalar` is one sum or one kind of mean.
std::optional<BatchWeight> FindBatchWeight(const Var& scalar);

// Computes `scalar` again, from sums and means over the rows of all ranks. Any other way of taking
// the rows away gives the mean of the ranks' results.
Var OverAllRanks(const Var& scalar);

struct LossTerm {
  Var value;
  BatchWeight weight;
};

// The sums and means over the batch of which `loss` is a linear function. An Error if it depends on
// the batch in another way.
std::vector<LossTerm> SplitIntoTerms(const Var& loss);

}  // namespace opgrad
