#include <algorithm>
#include <utility>

#include "opgrad/framework/planner/arena_layout.h"
#include "opgrad/framework/planner/passes.h"

namespace opgrad {
namespace {

// The input that `step` may overwrite with `output`, or -1. It must not be read
// through another slot too.
VarId Overwritable(const Step& step, VarId output) {
  const auto pair = std::ranges::find(step.in_place, output, &std::pair<VarId, VarId>::first);
  if (pair == step.in_place.end()) return -1;
  const VarId input = pair->second;
  const auto reads = std::ranges::count_if(step.uses, [&](const Step::Use& use) {
    return use.role == Step::Use::kRead && use.var == input;
  });
  return reads == 1 ? input : -1;
}

// A block that is free once the current step ends.
struct Finished {
  VarId var;
  ArenaLayout::Block block;
  int64_t bytes;
};

// Gives each thread a lane at the arena's end, which holds its scratch memory in every step.
void AddLanes(const std::vector<Step>& steps, Plan& plan) {
  constexpr int64_t kPage = 4096;  // Prefetchers stay within one.
  const auto padded = [](int64_t bytes) { return AddSizes(bytes, kPage - 1) / kPage * kPage; };
  const int64_t first = padded(plan.arena_bytes);
  int64_t width = 0;
  std::vector<int64_t*> strides;
  for (const Step& step : steps) {
    int64_t used = 0;
    for (const Step::Use& use : step.uses) {
      if (use.thread_stride == nullptr) continue;
      plan.in_arena.push_back({use.address, AddSizes(first, used)});
      used = AddSizes(used, use.bytes);
      strides.push_back(use.thread_stride);
    }
    width = std::max(width, used);
  }
  if (strides.empty()) return;
  if (ThreadCount() > 1) width = padded(width);
  for (int64_t* stride : strides) *stride = width;
  plan.arena_bytes = AddSizes(first, MultiplySizes(width, ThreadCount()));
}

}  // namespace

void AssignMemory(const Lowered& lowered, const Schedule& schedule, Plan& plan) {
  const Graph& graph = *lowered.graph;
  const auto has_var = [](const Step::Use& use) {
    return use.role == Step::Use::kRead || use.role == Step::Use::kWrite;
  };
  std::unordered_map<VarId, int> feed_of;
  for (int feed = 0; feed < lowered.feeds.size(); ++feed) feed_of[lowered.feeds[feed]] = feed;
  std::vector<const Step::Use*> last_use(graph.vars.size());
  for (const Step& step : schedule.steps) {
    for (const Step::Use& use : step.uses) {
      if (has_var(use)) last_use[use.var] = &use;
    }
  }

  ArenaLayout arena;
  std::vector<ArenaLayout::Block> blocks(graph.vars.size());
  for (const Step& step : schedule.steps) {
    std::vector<Finished> finished;
    const auto place_for = [&](const Step::Use& write) {
      const VarId input = Overwritable(step, write.var);
      const auto old = std::ranges::find(finished, input, &Finished::var);
      if (input < 0 || old == finished.end() || old->bytes != write.bytes) {
        return arena.Take(write.bytes);
      }
      finished.erase(old);
      return blocks[input];
    };
    for (const Step::Use& use : step.uses) {
      const VarId id = use.var;
      if (use.role == Step::Use::kWriteResult) {
        plan.in_results.push_back({use.address, use.var});
      } else if (use.role == Step::Use::kScratch) {
        if (use.thread_stride != nullptr) continue;
        finished.push_back({-1, arena.Take(use.bytes), use.bytes});
        plan.in_arena.push_back({use.address, finished.back().block});
      } else if (use.preparation) {
        plan.in_prepared_state.push_back({use.address, id, use.offset, use.preparation});
      } else if (graph.vars[id].kind == VarNode::kState) {
        plan.in_state.push_back({use.address, id, use.offset});
      } else if (feed_of.contains(id)) {
        plan.in_feeds.push_back({use.address, feed_of[id], use.offset});
      } else if (graph.vars[id].value) {
        *use.address =
            static_cast<std::byte*>(const_cast<void*>(graph.vars[id].value->raw_data())) +
            use.offset;
      } else if (schedule.result_of.contains(id)) {
        plan.in_results.push_back({use.address, schedule.result_of.at(id), use.offset});
      } else {
        if (use.role == Step::Use::kWrite) blocks[id] = place_for(use);
        plan.in_arena.push_back({use.address, blocks[id], use.offset});
        if (last_use[id] == &use) finished.push_back({id, blocks[id], graph.vars[id].type.bytes()});
      }
    }
    for (const Finished& range : finished) arena.Give(range.block);
  }
  const ArenaLayout::Placement placement = arena.Place(ThreadCount());
  for (Plan::Binding& binding : plan.in_arena) {
    binding.at = placement.offsets[binding.at] + std::exchange(binding.offset, 0);
  }
  plan.arena_bytes = placement.bytes;
  AddLanes(schedule.steps, plan);
}

}  // namespace opgrad
