#include <deque>
#include <numeric>
#include <ranges>

#include "opgrad/framework/kernel/tile_program.h"
#include "opgrad/framework/planner/passes.h"

namespace opgrad {
namespace {

std::string Results(const Graph& graph, const Step& step) {
  std::vector<std::string> results;
  for (const Step::Use& use : step.uses) {
    if (use.role != Step::Use::kWrite) continue;
    const VarNode& var = graph.vars[use.var];
    results.push_back(StrCat(var.name, var.name.empty() ? "" : " ", var.type.shape));
  }
  return " -> " + Join(results);
}

Step KernelStep(const Graph& graph, const OpNode& op, const Implementation& kernel) {
  Step step{.call = kernel.call, .place = PlaceOf(op), .owner = kernel.context};
  for (const auto& buffer : kernel.context->buffers()) {
    Step::Use use{Step::Use::kScratch, -1, buffer->bytes, &buffer->address};
    if (buffer->role == KernelBuffer::kInput) {
      use.role = Step::Use::kRead;
      use.var = op.inputs[buffer->slot][buffer->index];
    } else if (buffer->role == KernelBuffer::kOutput && buffer->wanted) {
      use.role = Step::Use::kWrite;
      use.var = op.outputs[buffer->slot][buffer->index];
    }
    if (buffer->used || use.role == Step::Use::kWrite) step.uses.push_back(use);
  }
  for (const auto& [output, input] : op.def->in_place) {
    const std::vector<VarId>& written = op.outputs[op.def->OutputIndex(output)];
    const std::vector<VarId>& read = op.inputs[op.def->InputIndex(input)];
    for (size_t i = 0; i < std::min(written.size(), read.size()); ++i) {
      step.in_place.emplace_back(written[i], read[i]);
    }
  }
  step.label = op.def->type + Results(graph, step);
  return step;
}

class StepMaker {
 public:
  StepMaker(const Lowered& lowered, const Target& target)
      : lowered_(lowered), graph_(*lowered.graph), live_(lowered.LiveVars()) {
    for (int index = 0; index < graph_.ops.size(); ++index) {
      const OpNode& op = graph_.ops[index];
      runs_.push_back(lowered.Runs(op, live_));
      kernels_.push_back(runs_.back() && !op.def->view ? KernelFor(index, target)
                                                       : Implementation());
      fusable_.push_back(static_cast<bool>(kernels_.back().loop));
    }
    group_ = Fuse(graph_, runs_, fusable_);
    FindEscaping();
  }

  Schedule Run() {
    Schedule schedule{.storage = std::vector<VarId>(graph_.vars.size())};
    std::iota(schedule.storage.begin(), schedule.storage.end(), 0);
    std::unordered_map<int, std::vector<int>> members;
    for (int index = 0; index < graph_.ops.size(); ++index) {
      const OpNode& op = graph_.ops[index];
      if (!runs_[index]) continue;
      if (op.def->view) {
        schedule.storage[op.outputs[0][0]] = schedule.storage[op.inputs[0][0]];
      } else if (!fusable_[index]) {
        schedule.steps.push_back(KernelStep(graph_, op, kernels_[index]));
      } else {
        members[group_[index]].push_back(index);
        if (group_[index] == index)
          schedule.steps.push_back(FusedStep(members.extract(index).mapped()));
      }
    }
    return schedule;
  }

 private:
  Implementation KernelFor(int index, const Target& target) const {
    const auto bound = lowered_.implementations.find(index);
    if (bound != lowered_.implementations.end()) return bound->second;
    const OpNode& op = graph_.ops[index];
    std::vector<bool> wanted;
    for (VarId id : op.outputs | std::views::join) wanted.push_back(live_[id]);
    try {
      return ImplementPrimitive(graph_.Info(op), wanted, target,
                                target.backend != Backend::kReference);
    } catch (...) {
      RethrowAt(PlaceOf(op));
    }
  }

  // A fused value reaches memory only if something outside its group reads it.
  void FindEscaping() {
    escapes_.resize(graph_.vars.size());
    for (VarId fetch : lowered_.fetches) escapes_[fetch] = true;
    for (const Update& update : lowered_.updates) escapes_[update.value] = true;
    for (int index = 0; index < graph_.ops.size(); ++index) {
      if (!runs_[index]) continue;
      ForEachInput(graph_.ops[index], [&](const SlotDef& slot, VarId id) {
        const int producer = graph_.vars[id].producer;
        if (!slot.Is(kShapeOnly) && producer >= 0 && group_[producer] != group_[index]) {
          escapes_[id] = true;
        }
      });
    }
  }

  Step FusedStep(const std::vector<int>& members) const {
    struct Fused {
      TileProgram program;
      std::deque<void*> addresses;
    };
    const auto type_of = [&](VarId id) -> const TensorType& { return graph_.vars[id].type; };
    const VarId last = graph_.ops[members.back()].outputs[0][0];
    const auto fused = std::make_shared<Fused>(Fused{TileProgram(type_of(last).shape)});
    Step step{.owner = fused};
    const auto use = [&](Step::Use::Role role, VarId id, int64_t bytes) {
      return step.uses.emplace_back(Step::Use{role, id, bytes, &fused->addresses.emplace_back()})
          .address;
    };

    std::unordered_map<VarId, TileProgram::Value> values;
    std::vector<std::string> types;
    for (int index : members) {
      const OpNode& op = graph_.ops[index];
      std::vector<TileProgram::Value> inputs;
      ForEachInput(op, [&](const SlotDef& slot, VarId id) {
        if (slot.Is(kShapeOnly | kStatic)) return;
        if (!values.contains(id)) {
          values[id] =
              fused->program.Read(type_of(id), use(Step::Use::kRead, id, type_of(id).bytes()));
        }
        inputs.push_back(values[id]);
      });
      const VarId id = op.outputs[0][0];
      void** address = escapes_[id] ? use(Step::Use::kWrite, id, type_of(id).bytes()) : nullptr;
      values[id] = fused->program.Compute(kernels_[index].loop, inputs, type_of(id).dtype, address,
                                          PlaceOf(op));
      types.push_back(op.def->type);
    }
    void** scratch = use(Step::Use::kScratch, -1, fused->program.Finish());
    step.call = [program = &fused->program, scratch] {
      program->Run(static_cast<std::byte*>(*scratch));
    };
    step.label = Join(types, " + ") + Results(graph_, step);
    return step;
  }

  const Lowered& lowered_;
  const Graph& graph_;
  const std::vector<bool> live_;
  std::vector<bool> runs_, fusable_, escapes_;
  std::vector<Implementation> kernels_;
  std::vector<int> group_;
};

}  // namespace

Schedule MakeSteps(const Lowered& lowered, const Target& target) {
  return StepMaker(lowered, target).Run();
}

}  // namespace opgrad
