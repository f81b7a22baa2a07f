#include <algorithm>
#include <map>
#include <set>

#include "opgrad/framework/planner/passes.h"

namespace opgrad {
namespace {

// Hands out ranges of an arena that grows as needed: the smallest free range that fits.
class ArenaLayout {
 public:
  int64_t size() const { return size_; }

  int64_t Take(int64_t bytes) {
    bytes = Padded(bytes);
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      Erase(offset, size);
      if (size > bytes) Insert(offset + bytes, size - bytes);
      return offset;
    }
    int64_t offset = size_;
    if (!by_offset_.empty()) {
      const auto [last, size] = *by_offset_.rbegin();
      if (last + size == size_) Erase(offset = last, size);
    }
    size_ = AddSizes(offset, bytes);
    return offset;
  }

  void Give(int64_t offset, int64_t bytes) {
    bytes = Padded(bytes);
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      const int64_t size = next->second;
      Erase(offset + bytes, size);
      bytes += size;
    }
    if (const auto after = by_offset_.lower_bound(offset); after != by_offset_.begin()) {
      const auto [previous, size] = *std::prev(after);
      if (previous + size == offset) {
        Erase(offset = previous, size);
        bytes += size;
      }
    }
    Insert(offset, bytes);
  }

 private:
  static int64_t Padded(int64_t bytes) {
    return AddSizes(std::max<int64_t>(bytes, 1), kAlignment - 1) / kAlignment * kAlignment;
  }

  void Insert(int64_t offset, int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  void Erase(int64_t offset, int64_t size) {
    by_offset_.erase(offset);
    by_size_.erase({size, offset});
  }

  int64_t size_ = 0;
  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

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

// A range of the arena that is free once the current step ends.
struct Finished {
  VarId var;
  int64_t offset, bytes;
};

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
  std::vector<int64_t> offsets(graph.vars.size());
  for (const Step& step : schedule.steps) {
    std::vector<Finished> finished;
    const auto place_for = [&](const Step::Use& write) {
      const VarId input = Overwritable(step, write.var);
      const auto old = std::ranges::find(finished, input, &Finished::var);
      if (input < 0 || old == finished.end() || old->bytes != write.bytes) {
        return arena.Take(write.bytes);
      }
      finished.erase(old);
      return offsets[input];
    };
    for (const Step::Use& use : step.uses) {
      const VarId id = use.var;
      if (use.role == Step::Use::kWriteResult) {
        plan.in_results.push_back({use.address, use.var});
      } else if (use.role == Step::Use::kScratch) {
        plan.in_arena.push_back({use.address, arena.Take(use.bytes)});
        finished.push_back({-1, plan.in_arena.back().at, use.bytes});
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
        if (use.role == Step::Use::kWrite) offsets[id] = place_for(use);
        plan.in_arena.push_back({use.address, offsets[id] + use.offset});
        if (last_use[id] == &use)
          finished.push_back({id, offsets[id], graph.vars[id].type.bytes()});
      }
    }
    for (const Finished& range : finished) arena.Give(range.offset, range.bytes);
  }
  plan.arena_bytes = arena.size();
}

}  // namespace opgrad
