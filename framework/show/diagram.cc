#include "opgrad/framework/show/diagram.h"

#include <algorithm>
#include <set>

namespace opgrad {
namespace {

constexpr int kNoBox = -1;

class Arranger {
 public:
  Arranger(const Graph& graph, const Outline& outline, Diagram& diagram)
      : graph_(graph),
        outline_(outline),
        diagram_(diagram),
        var_boxes_(graph.vars.size(), kNoBox) {}

  void Arrange() {
    diagram_.folded.resize(graph_.vars.size());
    for (VarId id = 0; id < graph_.vars.size(); ++id) {
      if (graph_.vars[id].kind != VarNode::kInput) continue;
      var_boxes_[id] = NewBox(OpRole::kForward);
      diagram_.boxes.back().input = id;
    }
    for (int index = 0; index < graph_.ops.size(); ++index) {
      const OpNode& op = graph_.ops[index];
      const int box = op_boxes_.emplace_back(Fold(op) ? kNoBox : BoxFor(index));
      if (box == kNoBox) continue;
      diagram_.boxes[box].ops.push_back(index);
      for (VarId id : AllVars(op.outputs)) var_boxes_[id] = box;
      LinkInputs(op, box);
      if (outline_.RoleOf(index) == OpRole::kForward) PlaceLateInputs(index, box);
    }
  }

 private:
  // The box that read a gradient last, and where its arrow came from.
  struct Passage {
    int source;
    int last;
  };

  bool Fold(const OpNode& op) {
    const std::vector<VarId> outputs = AllVars(op.outputs);
    if (outputs.size() != 1) return false;
    const VarId id = outputs[0];
    const TensorType& type = graph_.vars[id].type;
    bool holds_sizes = type.dtype == DType::kInt64 && type.shape.rank() <= 1;
    ForEachInput(op, [&](const SlotDef& slot, VarId input) {
      holds_sizes &= slot.Is(kShapeOnly) || diagram_.folded[input];
    });
    return diagram_.folded[id] = (graph_.vars[id].value || holds_sizes) &&
                                 outline_.FirstReader(id) >= 0 && outline_.Replaces(id).empty();
  }

  int NewBox(OpRole role, int beside = kNoBox) {
    const auto box = static_cast<int>(diagram_.boxes.size());
    const int row = beside == kNoBox ? box : diagram_.boxes[beside].row;
    diagram_.boxes.push_back({.role = role, .row = row});
    return box;
  }

  int BoxBeside(int box, OpRole role) {
    const auto [entry, fresh] = neighbours_.try_emplace({box, role});
    if (fresh) entry->second = NewBox(role, box);
    return entry->second;
  }

  int BoxFor(int index) {
    const OpNode& op = graph_.ops[index];
    const OpRole role = outline_.RoleOf(index);
    if (role == OpRole::kUpdate) {
      const int row = RowOfUpdate(op);
      if (row != kNoBox) return BoxBeside(row, role);
      diagram_.shared_updates.push_back(index);
      return kNoBox;
    }
    const int forward = op.gradient_of < 0 ? kNoBox : BoxDifferentiated(op.gradient_of);
    if (forward == kNoBox) return NewBox(role);
    const int box = BoxBeside(forward, role);
    diagram_.links.try_emplace({forward, box}, Diagram::kGradient);
    differentiated_[box] = forward;
    return box;
  }

  // The gradient of an input or a parameter is complete at the first op that reads it.
  int BoxDifferentiated(VarId var) const {
    if (graph_.vars[var].producer >= 0 && var_boxes_[var] != kNoBox) return var_boxes_[var];
    const int reader = outline_.FirstReader(var);
    return reader >= 0 && reader < op_boxes_.size() ? op_boxes_[reader] : kNoBox;
  }

  // The row of the gradients that it reads or, if there are none, of the activations.
  int RowOfUpdate(const OpNode& op) const {
    std::set<int> of_gradients, of_activations;
    for (VarId id : AllVars(op.inputs)) {
      if (var_boxes_[id] == kNoBox) continue;
      const Diagram::Box& source = diagram_.boxes[var_boxes_[id]];
      (source.role == OpRole::kForward ? of_activations : of_gradients).insert(source.row);
    }
    const std::set<int>& rows = of_gradients.empty() ? of_activations : of_gradients;
    return rows.size() == 1 ? *rows.begin() : kNoBox;
  }

  // That backward ops read what their forward ops read and write goes without saying.
  bool IsImplied(VarId var, int box) const {
    const auto forward = differentiated_.find(box);
    if (forward == differentiated_.end()) return false;
    return var_boxes_[var] == forward->second || reads_.contains({forward->second, var});
  }

  // A gradient that passes an op unchanged, as at a bias, is drawn through that op's backward box.
  int SourceOf(VarId var, const OpNode& reader, int box) {
    const int writer = var_boxes_[var];
    if (writer == kNoBox || diagram_.boxes[writer].role != OpRole::kBackward ||
        !differentiated_.contains(box) || writer == box) {
      return writer;
    }
    Passage& passage = passages_.try_emplace(var, Passage{writer, writer}).first->second;
    if (passage.last != box) {
      const auto forward = differentiated_.find(passage.last);
      const bool passes = forward != differentiated_.end() &&
                          reads_.contains({forward->second, reader.gradient_of});
      passage = {passes ? passage.last : writer, box};
    }
    return passage.source;
  }

  void LinkInputs(const OpNode& op, int box) {
    ForEachInput(op, [&](const SlotDef& slot, VarId id) {
      reads_.insert({box, id});
      const int source = SourceOf(id, op, box);
      if (source == kNoBox || source == box || IsImplied(id, box)) return;
      const Diagram::Link link = slot.Is(kShapeOnly) ? Diagram::kShape : Diagram::kValue;
      Diagram::Link& known = diagram_.links.try_emplace({source, box}, link).first->second;
      known = std::max(known, link);
    });
  }

  // An input that joins halfway, as labels do, stands before its reader. From above, it would
  // push the columns apart.
  void PlaceLateInputs(int index, int box) {
    const std::vector<VarId> inputs = AllVars(graph_.ops[index].inputs);
    const auto from_op = [&](VarId id) {
      return graph_.vars[id].producer >= 0 && var_boxes_[id] != kNoBox;
    };
    if (std::ranges::none_of(inputs, from_op)) return;
    for (VarId id : inputs) {
      if (graph_.vars[id].kind != VarNode::kInput || outline_.FirstReader(id) != index) continue;
      diagram_.boxes[var_boxes_[id]].row = box;
      return;
    }
  }

  const Graph& graph_;
  const Outline& outline_;
  Diagram& diagram_;
  std::vector<int> var_boxes_, op_boxes_;
  std::map<std::pair<int, OpRole>, int> neighbours_;
  std::map<int, int> differentiated_;  // By backward box.
  std::set<std::pair<int, VarId>> reads_;
  std::map<VarId, Passage> passages_;
};

}  // namespace

Diagram::Diagram(const Graph& graph, const Outline& outline) {
  Arranger(graph, outline, *this).Arrange();
}

}  // namespace opgrad
