#pragma once

#include <string>
#include <vector>

#include "opgrad/framework/graph/graph.h"

namespace opgrad {

// Where each NaN and infinity among the values of one run began. It follows single elements through
// elementwise ops, and whole tensors through the rest.
class NonFiniteTrail {
 public:
  using CauseId = int;
  static constexpr CauseId kNone = -1;

  // Both lists are by variable. One that the run did not use has an undefined tensor.
  NonFiniteTrail(const Graph& graph, std::vector<Tensor> values, std::vector<bool> fed);

  // kNone if the element is finite.
  CauseId CauseOf(VarId var, int64_t element) const;

  // Whether it is an infinity that is written in the program, such as that of a mask.
  bool IsDeliberate(CauseId cause) const { return causes_[cause].kind == Cause::kDeliberate; }

  // The one that is more to blame, or else the earlier.
  CauseId Worse(CauseId a, CauseId b) const;

  // Names the op, feed or state, with the values that it met.
  std::string Explain(CauseId id) const;

 private:
  struct Cause {
    // By falling blame. A fed infinity may be a mask too.
    enum Kind : uint8_t { kFault, kGivenInfinity, kDeliberate };

    Kind kind;
    VarId var;
    int64_t element;
    CauseId from = kNone;  // The infinity that the op made this out of.
  };

  // The worst causes among what an op read.
  struct Met {
    CauseId nan = kNone;
    CauseId infinity = kNone;
  };

  CauseId Add(const Cause& cause);
  void TraceGiven(VarId var);
  void TraceOutput(const OpNode& op, VarId var);
  void Meet(VarId var, int64_t element, Met& met) const;
  std::string Describe(const Cause& cause) const;

  const Graph& graph_;
  std::vector<Tensor> values_;
  std::vector<bool> fed_;
  std::vector<Cause> causes_;
  std::vector<std::vector<CauseId>> by_element_;  // Empty for a variable that is all finite.
};

}  // namespace opgrad
