#pragma once

#include <functional>
#include <optional>

#include "opgrad/framework/graph/graph.h"

namespace opgrad {

// Writes an op into the lowered graph, for the outputs that are wanted.
using LowerOp = std::function<SlotVars(const OpNode&, const std::vector<bool>& wanted)>;

// Lowers `op` between transposes, if it is better done with its axes in another order. They are
// windows, so those of neighbouring ops cancel, and only the ends of a chain are copied. Its sizes
// are all known.
std::optional<SlotVars> LowerTransposed(Graph& graph, const OpNode& op, const OpInfo& info,
                                        const std::vector<bool>& wanted, const LowerOp& lower);

}  // namespace opgrad
