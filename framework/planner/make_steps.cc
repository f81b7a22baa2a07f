#include <algorithm>
#include <array>
#include <deque>

#include "opgrad/framework/kernel/tile_program.h"
#include "opgrad/framework/planner/passes.h"

namespace opgrad {
namespace {

using Use = Step::Use;

void Label(const Graph& graph, const std::string& work, Step& step) {
  std::vector<std::string> results;
  for (const Use& use : step.uses) {
    if (use.role != Use::kWrite) continue;
    const VarNode& var = graph.vars[use.var];
    results.push_back(StrCat(var.name, var.name.empty() ? "" : " ", var.type.shape));
  }
  step.label = StrCat(work, " -> ", Join(results));
}

Step KernelStep(const Graph& graph, const Task& task) {
  const OpNode& op = *task.op;
  const KernelContext& kernel = *task.implementation.context;
  Step step{.call = task.implementation.call,
            .place = PlaceOf(op),
            .flops = kernel.flops(),
            .owner = task.implementation.context};
  auto read = task.reads.begin();
  for (const auto& buffer : kernel.buffers()) {
    if (buffer->role == KernelBuffer::kOutput && buffer->wanted) {
      const VarId id = op.outputs[buffer->slot][buffer->index];
      step.uses.push_back({Use::kWrite, id, buffer->bytes, &buffer->address});
    } else if (buffer->role == KernelBuffer::kInput && buffer->used) {
      const auto [root, offset] = read++->memory;
      step.uses.push_back({Use::kRead, root, buffer->bytes, &buffer->address, offset});
      for (const auto& [output, input] : op.def->in_place) {
        const std::vector<VarId>& written = op.outputs[op.def->OutputIndex(output)];
        if (op.def->InputIndex(input) != buffer->slot || buffer->index >= written.size()) continue;
        const bool whole = !buffer->strided && buffer->bytes == graph.vars[root].type.bytes();
        if (whole) step.in_place.emplace_back(written[buffer->index], root);
      }
    } else if (buffer->used) {
      step.uses.push_back({Use::kScratch, -1, buffer->bytes, &buffer->address});
    }
  }
  Label(graph, op.def->type, step);
  return step;
}

Step WindowStep(const Graph& graph, const Task& task) {
  const auto& [memory, window, aligned] = task.reads[0];
  const TensorType& type = graph.vars[task.writes[0]].type;
  const auto addresses = std::make_shared<std::array<void*, 2>>();
  void** at = addresses->data();
  const StridedCopy copy(type, window->strides, PackedStrides(type.shape));
  Step step{.call = [copy, at] { copy(at[0], at[1]); },
            .uses = {{Use::kRead, memory.root, type.bytes(), at, memory.offset},
                     {Use::kWrite, task.writes[0], type.bytes(), at + 1}},
            .owner = addresses};
  Label(graph, task.op->def->type, step);
  return step;
}

class FusedStepMaker {
 public:
  FusedStepMaker(const Graph& graph, int64_t count)
      : graph_(graph), fused_(std::make_shared<Fused>(Fused{TileProgram(count)})) {}

  // A loop's value reaches memory only if it `escapes` the group.
  void Add(const Task& task, bool escapes) {
    std::vector<TileProgram::Value> inputs;
    for (const Task::Read& read : task.reads) inputs.push_back(ValueOf(read));
    const VarId id = task.writes[0];
    const TensorType& type = graph_.vars[id].type;
    void** address = escapes ? AddUse({Use::kWrite, id, type.bytes()}) : nullptr;
    if (task.kind == Task::kSum) {
      fused_->program.Sum(inputs[0], type.dtype, task.period, address);
    } else {
      computed_[id] = fused_->program.Compute(task.implementation.loop, inputs, type.dtype, address,
                                              PlaceOf(*task.op));
    }
    types_.push_back(task.op->def->type);
  }

  Step Finish() {
    void** scratch = AddUse({Use::kScratch, -1, fused_->program.Finish()});
    step_.call = [program = &fused_->program, scratch] {
      program->Run(static_cast<std::byte*>(*scratch));
    };
    step_.owner = fused_;
    Label(graph_, Join(types_, " + "), step_);
    return std::move(step_);
  }

 private:
  struct Fused {
    TileProgram program;
    std::deque<void*> addresses;
  };

  void** AddUse(Use use) {
    use.address = &fused_->addresses.emplace_back();
    return step_.uses.emplace_back(use).address;
  }

  TileProgram::Value ValueOf(const Task::Read& read) {
    const auto [root, offset] = read.memory;
    if (computed_.contains(root)) return computed_[root];
    const Window& window = *read.window;
    for (const auto& [other, value] : read_) {
      const bool same = other->memory.root == root && other->memory.offset == offset &&
                        other->window->shape == window.shape &&
                        other->window->strides == window.strides;
      if (same) return value;
    }
    const TensorType walked{graph_.vars[root].type.dtype, window.shape};
    const int64_t bytes = std::min(walked.bytes(), graph_.vars[root].type.bytes());
    void** address = AddUse({Use::kRead, root, bytes, nullptr, offset});
    return read_.emplace_back(&read, fused_->program.Read(walked, window.strides, address)).second;
  }

  const Graph& graph_;
  std::shared_ptr<Fused> fused_;
  Step step_;
  std::unordered_map<VarId, TileProgram::Value> computed_;
  std::vector<std::pair<const Task::Read*, TileProgram::Value>> read_;
  std::vector<std::string> types_;
};

}  // namespace

std::vector<Step> MakeSteps(const Lowered& lowered, const Work& work,
                            const std::vector<Group>& groups) {
  const Graph& graph = *lowered.graph;
  // A value's readers are in its writer's group or later ones, so the last tells if it escapes.
  std::vector<size_t> last_reader(graph.vars.size());
  for (size_t index = 0; index < groups.size(); ++index) {
    for (int task : groups[index]) {
      for (const Task::Read& read : work.tasks[task].reads) last_reader[read.memory.root] = index;
    }
  }
  for (const auto* roots : {&work.fetches, &work.updates}) {
    for (const Memory& memory : *roots) last_reader[memory.root] = groups.size();
  }

  std::vector<Step> steps;
  for (size_t index = 0; index < groups.size(); ++index) {
    const Task& first = work.tasks[groups[index][0]];
    if (first.kind == Task::kCopy) {
      steps.push_back(WindowStep(graph, first));
    } else if (first.kind != Task::kLoop) {
      steps.push_back(KernelStep(graph, first));
    } else {
      FusedStepMaker maker(graph, first.count);
      for (int member : groups[index]) {
        const Task& task = work.tasks[member];
        maker.Add(task, task.kind == Task::kSum || last_reader[task.writes[0]] > index);
      }
      steps.push_back(maker.Finish());
    }
  }
  return steps;
}

}  // namespace opgrad
