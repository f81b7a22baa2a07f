#pragma once

#include <memory>

#include "opgrad/framework/graph/graph.h"

namespace opgrad {

// Marks ops as added by a body or a gradient rule, and stops one that uses itself without end.
class DefinitionScope {
 public:
  explicit DefinitionScope(Graph& graph);
  DefinitionScope(const DefinitionScope&) = delete;
  ~DefinitionScope();

 private:
  Graph& graph_;
};

// Appends the ops of `op`'s body to `graph`, where `inputs` stand for its inputs. Returns the
// variables that stand for its outputs.
SlotVars InlineBody(const OpInfo& op, Graph& graph, const SlotVars& inputs);

struct ExpandedBody {
  std::shared_ptr<Graph> graph;  // Its first variables are the op's inputs, in order.
  SlotVars outputs;
};

// The body in a graph of its own.
ExpandedBody ExpandBody(const OpInfo& op);

// Sorts what a gradient rule or a grad op's body returned by `op`'s input slots, of which only
// those without `skipped` flags take part. A slot that is not duplicable has one entry even when
// empty; missing entries at the end are empty Vars.
std::vector<Vars> SortByInput(const OpInfo& op, const Vars& flat, SlotFlags skipped);

}  // namespace opgrad
