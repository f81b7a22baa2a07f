#include <algorithm>
#include <cstdlib>
#include <map>
#include <ranges>
#include <tuple>

#include "opgrad/framework/core/strided.h"
#include "opgrad/framework/planner/passes.h"

namespace opgrad {
namespace {

// Each thread keeps that many sums in its first- or second-level cache.
constexpr int64_t kMostFusedSums = 8192;

// Shorter runs would leave most of each vector empty.
constexpr int64_t kShortestFusedRun = 16;

// The ops of one type that must read a value for a form of it to be worth keeping.
constexpr int kManyReaders = 3;

// Less than this moves between cores faster than a thread starts.
constexpr int64_t kLeastBytesToStayCut = 8192;

// Gathering a tile from a transposed window would use one element of each cache line.
bool IsTransposed(const Window& window) {
  const StridedWalk<1> walk(window.shape, {window.strides});
  const int64_t inner = std::abs(walk.steps()[0]);
  for (int axis = 1; axis < walk.rank(); ++axis) {
    const int64_t step = std::abs(walk.axis(axis).steps[0]);
    if (step != 0 && step < inner) return true;
  }
  return false;
}

// Its period is 0 unless the axes that the op keeps lie together.
SumLayout LayoutOfSum(const OpInfo& op) {
  const Shape &whole = op.input_arguments()[0][0].type.shape, kept = op.def().sums_to(op);
  const int64_t period = kept.count();
  if (!IsFloat(op.dtype()) || whole.count() == 0 || period > kMostFusedSums) return {};
  const TensorType& result = op.type(op.def().outputs[0].name);
  OPGRAD_REQUIRE(
      BroadcastsTo(kept, whole) && period == result.shape.count() && result.dtype == op.dtype(),
      "its SumsTo shape ", kept, " does not fit its input ", whole, " and its result ", result,
      ".");
  if (period == 1) return {1, whole.count()};
  int back = 1;
  int64_t run = 1;
  for (; kept[-back] == 1; ++back) run *= whole[-back];
  for (int64_t rest = period; rest > 1; rest /= kept[-back++]) {
    if (kept[-back] != whole[-back]) return {};
  }
  return run == 1 || run >= kShortestFusedRun ? SumLayout{period, run} : SumLayout();
}

class TaskMaker {
 public:
  TaskMaker(const Lowered& lowered, const Target& target)
      : lowered_(lowered),
        graph_(*lowered.graph),
        target_(target),
        live_(lowered.LiveVars()),
        copied_(graph_.vars.size()),
        updated_(graph_.vars.size()),
        parts_(graph_.vars.size(), 1) {
    for (const Update& update : lowered.updates) updated_[update.state] = true;
    for (const OpNode& op : graph_.ops) {
      if (op.def->elementwise || !lowered.Runs(op, live_)) continue;
      ForEachInput(op, [&](const SlotDef& slot, VarId id) { ++readers_[{&slot, id}]; });
    }
  }

  Work Run() {
    for (int index = 0; index < graph_.ops.size(); ++index) {
      const OpNode& op = graph_.ops[index];
      const auto needs_work = [&](VarId id) { return live_[id] && !graph_.vars[id].alias; };
      if (!lowered_.Runs(op, live_) || std::ranges::none_of(AllVars(op.outputs), needs_work))
        continue;
      try {
        Add(op, KernelFor(index));
      } catch (...) {
        RethrowAt(PlaceOf(op));
      }
    }
    for (VarId fetch : lowered_.fetches) work_.fetches.push_back(Packed(fetch));
    for (const Update& update : lowered_.updates) work_.updates.push_back(Packed(update.value));
    return std::move(work_);
  }

 private:
  const TensorType& TypeOf(VarId id) const { return graph_.vars[id].type; }
  const Alias* AliasOf(VarId id) const {
    return graph_.vars[id].value ? nullptr : graph_.vars[id].alias.get();
  }

  Implementation KernelFor(int index) const {
    const auto bound = lowered_.implementations.find(index);
    if (bound != lowered_.implementations.end()) return bound->second;
    const OpNode& op = graph_.ops[index];
    std::vector<bool> wanted;
    for (VarId id : op.outputs | std::views::join) wanted.push_back(live_[id] && !AliasOf(id));
    const bool optimise = target_.backend != Backend::kReference;
    OpInfo info = graph_.Info(op);
    for (size_t slot = 0; slot < op.inputs.size() && optimise && !op.def->elementwise; ++slot) {
      for (size_t i = 0; i < op.inputs[slot].size(); ++i) {
        const VarId id = op.inputs[slot][i];
        Argument& input = info.mutable_input(slot, i);
        input.parts = PartsOf(RootOf(id));
        input.reused =
            IsSteady(RootOf(id)) || readers_.at({&op.def->inputs[slot], id}) >= kManyReaders;
      }
    }
    return ImplementPrimitive(info, wanted, target_, optimise);
  }

  VarId RootOf(VarId id) const {
    while (const Alias* alias = AliasOf(id)) id = alias->base;
    return id;
  }

  bool IsSteady(VarId id) const { return graph_.vars[id].kind == VarNode::kState && !updated_[id]; }

  int PartsOf(VarId root) const {
    return parts_[root] > 1 && TypeOf(root).bytes() >= kLeastBytesToStayCut ? parts_[root] : 1;
  }

  // The executor keeps forms of steady state. Any other is made by a task, for all its readers.
  Task::Read Prepared(const OpNode& op, const Memory& memory,
                      const std::shared_ptr<const Preparation>& preparation) {
    if (IsSteady(memory.root)) return {.memory = memory, .preparation = preparation};
    const auto [entry, fresh] = forms_.try_emplace({memory.root, memory.offset, preparation->form});
    if (fresh) {
      entry->second =
          graph_.AddVar({.type = {DType::kBool, {preparation->bytes}}, .kind = VarNode::kComputed});
      work_.tasks.push_back({.kind = Task::kPrepare,
                             .op = &op,
                             .reads = {{.memory = memory, .preparation = preparation}},
                             .writes = {entry->second}});
    }
    return {{entry->second}};
  }

  // The first element of a window, in its base.
  Memory Start(const Alias& alias) {
    Memory memory = Packed(alias.base);
    memory.offset += alias.window.offset * SizeOf(TypeOf(alias.base).dtype);
    return memory;
  }

  // A window that is not packed is copied when its first reader needs that.
  Memory Packed(VarId id) {
    const Alias* alias = AliasOf(id);
    if (alias == nullptr || copied_[id]) return {id};
    const Memory start = Start(*alias);
    if (alias->window.packed()) return start;
    copied_[id] = true;
    work_.tasks.push_back({.kind = Task::kCopy,
                           .op = &graph_.ops[graph_.vars[id].producer],
                           .reads = {{start, alias->window}},
                           .writes = {id}});
    return {id};
  }

  // How a loop over `shape` reads a variable.
  Task::Read Walk(VarId id, const Shape& shape) {
    const Alias* alias = AliasOf(id);
    const bool direct = alias != nullptr && !IsTransposed(alias->window);
    const Memory memory = direct ? Start(*alias) : Packed(id);
    const Window source = direct ? alias->window : Window(TypeOf(id).shape);
    Window window(shape);
    for (int back = 1; back <= shape.rank(); ++back) {
      const bool moves = back <= source.shape.rank() && source.shape[-back] != 1;
      window.strides[-back] = moves ? source.strides[-back] : 0;
    }
    return {memory, window, window.packed() && shape.count() == TypeOf(memory.root).shape.count()};
  }

  void Add(const OpNode& op, Implementation implementation) {
    Task task{Task::kKernel, &op, std::move(implementation)};
    if (task.implementation.loop) {
      task.kind = Task::kLoop;
      task.writes = op.outputs[0];
      const Shape& shape = TypeOf(task.writes[0]).shape;
      task.count = shape.count();
      ForEachInput(op, [&](const SlotDef& slot, VarId id) {
        if (!slot.Is(kShapeOnly | kStatic)) task.reads.push_back(Walk(id, shape));
      });
      for (const Task::Read& read : task.reads) {
        const VarId root = read.memory.root;
        if (TypeOf(root).shape.count() < task.count) continue;
        task.parts = std::max(task.parts, PartsOf(root));
      }
    } else {
      AddBuffers(op, task);
    }
    for (VarId id : task.writes) parts_[id] = task.parts;
    work_.tasks.push_back(std::move(task));
  }

  void AddBuffers(const OpNode& op, Task& task) {
    KernelContext& kernel = *task.implementation.context;
    for (const auto& buffer : kernel.buffers()) {
      if (buffer->role == KernelBuffer::kOutput && buffer->wanted) {
        task.writes.push_back(op.outputs[buffer->slot][buffer->index]);
      } else if (IsRead(*buffer)) {
        const VarId id = op.inputs[buffer->slot][buffer->index];
        const Memory memory = buffer->strided ? Start(*graph_.vars[id].alias) : Packed(id);
        task.reads.push_back(buffer->preparation ? Prepared(op, memory, buffer->preparation)
                                                 : Task::Read{memory});
      }
    }
    task.parts = kernel.parts();
    if (kernel.epilogue() && task.writes.size() == 1) {
      task.takes_epilogue = true;
      task.count = TypeOf(task.writes[0]).shape.count();
    }
    if (!op.def->sums_to || target_.backend == Backend::kReference || task.reads.size() != 1)
      return;
    task.sum = LayoutOfSum(*task.implementation.context);
    const Task::Read read =
        task.sum.period == 0 ? Task::Read() : Walk(op.inputs[0][0], TypeOf(op.inputs[0][0]).shape);
    if (!read.aligned || read.memory.root != task.reads[0].memory.root) return;
    task.kind = Task::kSum;
    task.reads[0] = read;
    task.count = read.window->shape.count();
  }

  const Lowered& lowered_;
  Graph& graph_;
  const Target& target_;
  const std::vector<bool> live_;
  std::vector<bool> copied_, updated_;
  std::vector<int> parts_;
  std::map<std::pair<const SlotDef*, VarId>, int> readers_;
  std::map<std::tuple<VarId, int64_t, std::string>, VarId> forms_;
  Work work_;
};

}  // namespace

Work MakeTasks(const Lowered& lowered, const Target& target) {
  return TaskMaker(lowered, target).Run();
}

}  // namespace opgrad
