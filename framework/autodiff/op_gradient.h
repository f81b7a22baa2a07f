#pragma once

#include <string>
#include <vector>

#include "opgrad/framework/graph/graph.h"

namespace opgrad {

// By input slot and position.
using WantedInputs = std::vector<std::vector<bool>>;

// Why the op cannot be differentiated, or nothing if it can.
std::string ObstacleToGradient(const OpDef& def);

// Appends the backward ops of `op`, and returns a gradient of the input's own type for each wanted
// input. Empty Vars stand for zeros, there and in `output_gradients`.
std::vector<Vars> AppendGradOps(Graph& graph, const OpNode& op,
                                const std::vector<Vars>& output_gradients,
                                const WantedInputs& wanted);

// The same through a fresh copy of the op's body.
std::vector<Vars> DifferentiateBody(Graph& graph, const OpInfo& op, SlotVars inputs,
                                    const std::vector<Vars>& output_gradients,
                                    const WantedInputs& wanted);

}  // namespace opgrad
