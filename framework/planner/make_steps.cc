#include <algorithm>
#include <array>
#include <deque>
#include <ranges>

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

Use ScratchUse(KernelBuffer& buffer) {
  if (buffer.thread_stride == 0) return {Use::kScratch, -1, buffer.bytes, &buffer.address};
  return {Use::kScratch, -1, buffer.thread_stride, &buffer.address, 0, &buffer.thread_stride};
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
    } else if (IsRead(*buffer)) {
      const auto [root, offset] = read->memory;
      step.uses.push_back({Use::kRead, root, buffer->bytes, &buffer->address, offset, nullptr,
                           read++->preparation});
      if (buffer->preparation) continue;
      for (const auto& [output, input] : op.def->in_place) {
        const std::vector<VarId>& written = op.outputs[op.def->OutputIndex(output)];
        if (op.def->InputIndex(input) != buffer->slot || buffer->index >= written.size()) continue;
        const bool whole = !buffer->strided && buffer->bytes == graph.vars[root].type.bytes();
        if (whole) step.in_place.emplace_back(written[buffer->index], root);
      }
    } else if (buffer->used) {
      step.uses.push_back(ScratchUse(*buffer));
    }
  }
  Label(graph, op.def->type, step);
  return step;
}

Step CopyStep(const Graph& graph, const Task& task) {
  const Task::Read& read = task.reads[0];
  const TensorType& type = graph.vars[task.writes[0]].type;
  const auto addresses = std::make_shared<std::array<void*, 2>>();
  void** at = addresses->data();
  Step step{.uses = {{Use::kRead, read.memory.root, type.bytes(), at, read.memory.offset},
                     {Use::kWrite, task.writes[0], type.bytes(), at + 1}},
            .owner = addresses};
  if (task.kind == Task::kPrepare) {
    step.call = [preparation = read.preparation, at] { preparation->make(at[0], at[1]); };
    step.label = StrCat("prepare an input of ", task.op->def->type);
  } else {
    const StridedCopy copy(type, read.window->strides, PackedStrides(type.shape));
    step.call = [copy, at] { copy(at[0], at[1]); };
    Label(graph, task.op->def->type, step);
  }
  return step;
}

// A task of a group, and whether its value must reach memory.
struct Member {
  const Task* task;
  bool escapes;
};

// The value whose memory a kernel can use for its own result: one that the epilogue writes once it
// has no more need of that.
const Task* FindHeir(const Graph& graph, const std::vector<Member>& members) {
  const VarId result = members[0].task->writes[0];
  const Task* heir = nullptr;
  for (const auto& [task, escapes] : members | std::views::drop(1) | std::views::reverse) {
    const bool reads = std::ranges::any_of(
        task->reads, [&](const Task::Read& read) { return read.memory.root == result; });
    const bool may_overlap = task->implementation.loop.target<ElementLoop>() != nullptr;
    if (escapes && task->kind == Task::kLoop && (!reads || may_overlap) &&
        graph.vars[task->writes[0]].type.dtype == graph.vars[result].type.dtype) {
      heir = task;
    }
    if (reads) break;
  }
  return members[0].escapes ? nullptr : heir;
}

class FusedStepMaker {
 public:
  FusedStepMaker(const Graph& graph, int64_t count)
      : graph_(graph), fused_(std::make_shared<Fused>(Fused{TileProgram(count)})) {}

  Step Make(const std::vector<Member>& members) {
    int parts = 1;
    for (const auto& [task, escapes] : members) {
      parts = std::max(parts, task->parts);
      task->takes_epilogue ? StartWithKernel(*task, FindHeir(graph_, members))
                           : Add(*task, escapes);
      types_.push_back(task->op->def->type);
    }
    Fused* const fused = fused_.get();
    fused->scratch.thread_stride = fused->program.Finish(parts);
    step_.uses.push_back(ScratchUse(fused->scratch));
    const ThreadBuffer<std::byte> scratch(&fused->scratch);
    if (fused->kernel) {
      fused->kernel->epilogue() = [fused, scratch](int part, int64_t first, int64_t length,
                                                   int64_t rows, int64_t stride) {
        fused->program.RunRows(scratch.From(0), part, first, length, rows, stride);
      };
      step_.call = [fused, scratch, kernel = step_.call] {
        fused->program.Begin();
        kernel();
        fused->program.End(scratch.From(0));
      };
    } else {
      step_.call = [fused, scratch] { fused->program.Run(scratch.From(0)); };
    }
    step_.owner = fused_;
    Label(graph_, Join(types_, " + "), step_);
    return std::move(step_);
  }

 private:
  struct Fused {
    TileProgram program;
    std::deque<void*> addresses;
    KernelBuffer scratch;
    std::shared_ptr<KernelContext> kernel;
  };

  void StartWithKernel(const Task& task, const Task* heir) {
    step_ = KernelStep(graph_, task);
    step_.place.clear();
    step_.in_place.clear();
    fused_->kernel = task.implementation.context;
    Use& result = *std::ranges::find(step_.uses, Use::kWrite, &Use::role);
    const TensorType& type = graph_.vars[result.var].type;
    computed_[result.var] = fused_->program.Read(type, PackedStrides(type.shape), result.address);
    if (heir == nullptr) return;
    result.var = heir->writes[0];
    inherited_ = {heir, result.address};
  }

  void Add(const Task& task, bool escapes) {
    std::vector<TileProgram::Value> inputs;
    for (const Task::Read& read : task.reads) inputs.push_back(ValueOf(read));
    const VarId id = task.writes[0];
    const TensorType& type = graph_.vars[id].type;
    void** address = &task == inherited_.first ? inherited_.second : nullptr;
    if (escapes && address == nullptr) address = AddUse({Use::kWrite, id, type.bytes()});
    if (task.kind == Task::kSum) {
      fused_->program.Sum(inputs[0], type.dtype, task.sum, address);
    } else {
      computed_[id] = fused_->program.Compute(task.implementation.loop, inputs, type.dtype, address,
                                              PlaceOf(*task.op));
    }
  }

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
  std::pair<const Task*, void**> inherited_ = {};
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
    if (first.kind == Task::kCopy || first.kind == Task::kPrepare) {
      steps.push_back(CopyStep(graph, first));
    } else if (first.kind != Task::kLoop && groups[index].size() == 1) {
      steps.push_back(KernelStep(graph, first));
    } else {
      std::vector<Member> members;
      for (int member : groups[index]) {
        const Task& task = work.tasks[member];
        members.push_back({&task, task.kind == Task::kSum || last_reader[task.writes[0]] > index});
      }
      steps.push_back(FusedStepMaker(graph, first.count).Make(members));
    }
  }
  return steps;
}

}  // namespace opgrad
