#pragma once

#include <map>
#include <vector>

#include "opgrad/framework/show/outline.h"

namespace opgrad {

// A program as boxes and arrows. Drawn op by op, a training step is a tangle: backward ops reach
// back to every activation, and each update to the step count. So a forward op, its backward ops
// and the updates that they feed are three boxes in one row, and what that implies gets no arrow.
struct Diagram {
  struct Box {
    OpRole role;
    std::vector<int> ops;
    VarId input = -1;  // Of a box that has no ops, but stands for an input.
    int row;           // The box whose row it shares, which may be itself.
  };

  enum Link : uint8_t {
    kGradient,  // From ops to their backward ops.
    kShape,     // Only a shape is read.
    kValue,
  };

  Diagram(const Graph& graph, const Outline& outline);

  std::vector<Box> boxes;
  std::map<std::pair<int, int>, Link> links;  // By the boxes that they leave and enter.

  // Update ops that belong to no one row, such as a learning rate's. They have no arrows.
  std::vector<int> shared_updates;

  // By variable: constants, sizes and random keys, which get no box but are named by their readers.
  std::vector<bool> folded;
};

}  // namespace opgrad
