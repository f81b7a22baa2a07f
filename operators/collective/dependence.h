#pragma once

#include <vector>

#include "opgrad/framework/graph/graph.h"

// Which variables of a program follow from which. The results go by variable.
namespace opgrad {

using Marks = std::vector<bool>;

// `vars`, and all whose values they need. The walk marks those in `barrier`, but stops there.
Marks Ancestors(const Graph& graph, const std::vector<VarId>& vars, const Marks& barrier = {});

// `vars`, and all that need their values.
Marks Descendants(const Graph& graph, const Vars& vars);

// The inputs that hold a batch: those with a size of -1, or if there is none, all but the scalars.
Vars BatchInputs(const Program& program);

// The variables that may differ between ranks that are each fed a part of the batch.
Marks LocalVars(const Program& program);

}  // namespace opgrad
