#include <algorithm>
#include <climits>

#include "opgrad/framework/planner/passes.h"

namespace opgrad {
namespace {

// A group keeps all its inputs alive until it runs, and streams them all at once.
constexpr size_t kLargestGroup = 64;

bool RunsInTiles(const Task& task) { return task.kind == Task::kLoop || task.kind == Task::kSum; }

// A group has the index of the task at whose turn it runs.
class Fuser {
 public:
  Fuser(const std::vector<Task>& tasks, size_t vars)
      : tasks_(tasks), group_of_(tasks.size()), groups_(tasks.size()), writer_(vars, -1) {
    for (int task = 0; task < tasks.size(); ++task) {
      for (VarId id : tasks[task].writes) writer_[id] = task;
    }
  }

  std::vector<Group> Run() {
    SinkLoops();
    for (int group = 0; group < groups_.size(); ++group) Hoist(group);
    std::erase_if(groups_, [](const Group& group) { return group.empty(); });
    for (Group& group : groups_) {
      std::ranges::sort(group, {},
                        [&](int task) { return tasks_[task].takes_epilogue ? -1 : task; });
    }
    return std::move(groups_);
  }

 private:
  bool Fit(int group, const Task& task, size_t added) const {
    return tasks_[group].count == task.count && groups_[group].size() + added <= kLargestGroup;
  }

  // Each loop joins the group of its first reader. It runs as late as it can, so what only the
  // backward pass needs is computed there instead of being kept from the forward pass.
  void SinkLoops() {
    std::vector<int> first_reader(writer_.size(), INT_MAX), first_unaligned = first_reader;
    for (int index = static_cast<int>(tasks_.size()) - 1; index >= 0; --index) {
      const Task& task = tasks_[index];
      int group = index;
      if (task.kind == Task::kLoop) {
        const int reader = first_reader[task.writes[0]];
        if (reader < first_unaligned[task.writes[0]] && RunsInTiles(tasks_[reader]) &&
            Fit(reader, task, 1)) {
          group = reader;
        }
      }
      groups_[group_of_[index] = group].push_back(index);
      for (const Task::Read& read : task.reads) {
        const VarId id = read.memory.root;
        first_reader[id] = std::min(first_reader[id], group);
        if (!read.aligned) first_unaligned[id] = std::min(first_unaligned[id], group);
      }
    }
  }

  // A group joins the one that gives its last input, and so takes that from a tile, or as a
  // kernel's epilogue from the cache.
  void Hoist(int group) {
    if (groups_[group].empty() || !RunsInTiles(tasks_[group])) return;
    int last = -1, last_in_memory = -1;
    for (int member : groups_[group]) {
      for (const Task::Read& read : tasks_[member].reads) {
        const int writer = writer_[read.memory.root];
        if (writer < 0 || group_of_[writer] == group) continue;
        last = std::max(last, group_of_[writer]);
        if (!read.aligned ||
            (tasks_[writer].kind != Task::kLoop && !tasks_[writer].takes_epilogue)) {
          last_in_memory = std::max(last_in_memory, group_of_[writer]);
        }
      }
    }
    if (last == last_in_memory || !Fit(last, tasks_[group], groups_[group].size())) return;
    for (int member : groups_[group]) groups_[group_of_[member] = last].push_back(member);
    groups_[group].clear();
  }

  const std::vector<Task>& tasks_;
  std::vector<int> group_of_;
  std::vector<Group> groups_;
  std::vector<int> writer_;
};

}  // namespace

std::vector<Group> Fuse(const Lowered& lowered, const Work& work) {
  return Fuser(work.tasks, lowered.graph->vars.size()).Run();
}

}  // namespace opgrad
