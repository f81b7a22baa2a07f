#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "opgrad/framework/graph/init.h"
#include "opgrad/framework/graph/var.h"
#include "opgrad/framework/registry/op_info.h"

namespace opgrad {

// Variables by slot, in the record's order.
using SlotVars = std::vector<std::vector<VarId>>;

std::vector<VarId> AllVars(const SlotVars& slots);

// Of a planned variable: its elements already lie in another's memory.
struct Alias {
  VarId base;
  Window window;
};

struct VarNode {
  enum Kind : uint8_t { kInput, kState, kComputed, kRemoved };

  std::string name;  // Empty for an output that the op's description leaves out.
  TensorType type;
  Kind kind = kInput;
  bool trainable = false;
  bool stop_gradient = false;
  int producer = -1;                    // The index of the op that writes it.
  std::shared_ptr<const Init> init;     // Of state.
  std::shared_ptr<const Tensor> value;  // If it is known before the run.
  std::shared_ptr<const Alias> alias;
  uint64_t stamp = 0;  // Unique in the process, and kept by copies of the graph.
};

// The op of the user's program that a planned op comes from.
struct Origin {
  std::string_view type;
  int index = 0;
  Location at;
};

std::string ToString(const Origin& origin);  // "op 7 (bmm, made at model.cc:41)"

struct OpNode {
  const OpDef* def = nullptr;
  Attrs attrs;
  SlotVars inputs;
  SlotVars outputs;
  Location at;
  Origin origin;           // Only in the planner's graphs.
  VarId gradient_of = -1;  // Of a backward op: the variable whose gradient it sums or passes on.
};

struct Update {
  std::string name;
  VarId state;
  VarId value;
};

// What a Program holds: the form of a ProgramDesc that the framework works on. Ops stand in an
// order in which they can run. A variable keeps its id and address for good.
class Graph : public std::enable_shared_from_this<Graph> {
 public:
  enum Role : uint8_t {
    kProgram,  // Names are unique, and every output gets one.
    kScratch,  // Holds a body or a plan. Names are only labels for messages.
  };

  explicit Graph(Role role);

  Var Handle(VarId id) { return {shared_from_this(), id}; }
  Vars Handles(const std::vector<VarId>& ids);

  VarId AddVar(const VarNode& node);

  // Checks the op, infers its outputs and appends it. Errors start with NextPlace.
  OpNode& AddOp(const OpDef& def, Attrs attrs, SlotVars inputs);

  // Appends an op that is already checked.
  OpNode& Append(OpNode op, const std::vector<std::vector<TensorType>>& outputs);

  // Drops the ops from `first` on that `keep` does not depend on.
  void PruneFrom(size_t first, const std::vector<VarId>& keep);

  OpInfo Info(const OpNode& op) const;
  Origin OriginOf(size_t index) const;
  std::string NextPlace(std::string_view type) const;

  VarId Find(std::string_view name) const;  // -1 if there is none.
  VarId Get(std::string_view name) const;
  void Rename(VarId id, std::string_view name);
  void Unname(VarId id);
  std::string UniqueName(const std::string& stem) const;  // `stem`, else `stem@2`, and so on.
  std::string FreshName(std::string_view stem);

  // This graph's variable for `var`, which may belong to a graph that this one was copied from.
  VarId Resolve(const Var& var) const;

  // Whether a body or a gradient rule is adding the ops.
  bool in_definition() const { return role_ == kScratch || definition_depth > 0; }

  // Takes back what was added during its life, unless committed.
  class Transaction {
   public:
    explicit Transaction(Graph& graph);
    Transaction(const Transaction&) = delete;
    ~Transaction();
    void Commit() { graph_ = nullptr; }

   private:
    Graph* graph_;
    size_t vars_, ops_, updates_, fresh_names_;
    int64_t next_stream_;
  };

  std::deque<VarNode> vars;
  std::deque<OpNode> ops;
  std::vector<Update> updates;
  uint64_t seed = 0;
  int64_t next_stream = 0;  // For the next random op that brings no key.
  Location site;            // Where the op being added is made. See CallSite.
  int definition_depth = 0;

 private:
  void NameByDefault(VarId id, const OpDef& producer);
  void Remove(VarId id);

  Role role_;
  std::map<std::string, VarId, std::less<>> names_;

  // Each name that FreshName has given, in order.
  struct Numbered {
    std::string stem;
    int number;
  };
  std::vector<Numbered> fresh_names_;
};

// Calls visit(slot, id) for each input variable of `op`.
template <typename Visitor>
void ForEachInput(const OpNode& op, Visitor&& visit) {
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    for (VarId id : op.inputs[slot]) visit(op.def->inputs[slot], id);
  }
}

// Whether `marks` holds any output of `op`.
bool AnyOutput(const OpNode& op, const std::vector<bool>& marks);

}  // namespace opgrad
