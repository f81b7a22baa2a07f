#pragma once

#include <vector>

#include "opgrad/framework/graph/graph.h"

namespace opgrad {

// Puts new ops between a variable and its readers: Detach it, append ops on what that returns,
// Attach their result, and at last Finish. The variable keeps its name and its Vars.
class GraphSurgery {
 public:
  explicit GraphSurgery(Graph& graph);

  // The op that wrote `id` writes the returned variable in its place.
  Var Detach(VarId id);

  // The appended op that wrote `value`, which nothing reads, writes `id` in its place.
  void Attach(VarId id, const Var& value);

  // The index of the old op after which `id` could exist, if copies and sums of it came no later
  // than they must.
  int ReadyAfter(VarId id) const;

  // The op that writes `value` will stand right after the old op `index`. Other appended ops stand
  // before their first reader.
  void PlaceAfter(int index, const Var& value);

  // Puts the ops in an order in which they can run, and infers again the shapes that have changed.
  void Finish();

 private:
  void Emit(int index);
  void MoveOutput(VarId from, VarId to);

  Graph& graph_;
  std::vector<std::vector<int>> followers_;  // By old op.
  std::vector<int> order_;
  std::vector<bool> emitted_;
  std::vector<VarId> reshaped_;
};

}  // namespace opgrad
