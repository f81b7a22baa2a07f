#include "opgrad/framework/runtime/finite_check.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_set>

#include "opgrad/framework/core/non_finite.h"
#include "opgrad/framework/graph/shortcut.h"
#include "opgrad/framework/runtime/non_finite_trail.h"

namespace opgrad {
namespace {

// A value in which NaN or infinity does harm.
struct Watched {
  VarId var;
  std::string role;
  bool only_nan = false;
  Tensor value;
};

class CheckedRun {
 public:
  CheckedRun(const Graph& graph, const Request& request) : graph_(graph), probe_(request) {
    probe_.updates.clear();
    for (VarId id : request.fetches) watched_.push_back({id, "the result " + NameOf(id)});
    for (const Update& update : request.updates) {
      watched_.push_back({update.value, "the new value of " + NameOf(update.state)});
    }
    Survey();
    probe_.fetches.clear();
    for (const Watched& watched : watched_) probe_.fetches.push_back(watched.var);
    probe_.fetches.insert(probe_.fetches.end(), impure_.begin(), impure_.end());
  }

  // Returns the results, and then the updates' values.
  std::vector<Tensor> Run(PlanRunner& runner, std::vector<Tensor> values, Machine& machine) {
    // A second run must find the feeds as the first did.
    for (Tensor& feed : probe_.values) {
      const auto overwrites = [&](const Tensor& place) {
        return place.defined() && place.Overlaps(feed);
      };
      if (std::ranges::any_of(values, overwrites)) feed = feed.Clone();
    }
    values.resize(probe_.fetches.size());
    runner.Run(graph_, probe_, values, machine);
    for (size_t i = 0; i < watched_.size(); ++i) watched_[i].value = values[i];
    std::erase_if(watched_, [](const Watched& watched) {
      return !(watched.only_nan ? HasNan(watched.value) : HasNonFinite(watched.value));
    });
    if (!watched_.empty()) Judge(Replay(std::span(values).last(impure_.size()), machine));
    return values;
  }

 private:
  std::string NameOf(VarId id) const { return Quoted(graph_.vars[id].name); }

  // Finds the variables that the run computes with, and what else to fetch among them.
  void Survey() {
    fed_.resize(graph_.vars.size());
    for (VarId id : probe_.feeds) fed_[id] = true;
    needed_.resize(graph_.vars.size());
    for (const Watched& watched : watched_) needed_[watched.var] = true;
    for (size_t index = graph_.ops.size(); index-- > 0;) {
      const OpNode& op = graph_.ops[index];
      DTypes gives;
      for (VarId id : op.outputs | std::views::join) {
        if (!needed_[id] || fed_[id]) continue;
        gives = gives | graph_.vars[id].type.dtype;
        if (op.def->impure) impure_.push_back(id);
      }
      if (gives.empty()) continue;
      if (const auto taken = ShortcutSource(op, [&](VarId id) -> bool { return fed_[id]; })) {
        needed_[*taken] = true;
        continue;
      }
      // An op such as argmax would turn NaN into a number that looks right.
      const bool hides_nan = (gives | kIntegers) == kIntegers;
      ForEachInput(op, [&](const SlotDef& slot, VarId id) {
        if (slot.Is(kShapeOnly)) return;
        needed_[id] = true;
        if (!hides_nan || !IsFloat(graph_.vars[id].type.dtype)) return;
        watched_.push_back({id, StrCat(graph_.OriginOf(index), ", which makes integers of it"),
                            /*only_nan=*/true});
      });
    }
  }

  // Runs again and keeps every value. Impure ops are not called twice.
  NonFiniteTrail Replay(std::span<const Tensor> impure_values, const Machine& machine) const {
    Request replay{probe_.feeds, probe_.values};
    replay.feeds.insert(replay.feeds.end(), impure_.begin(), impure_.end());
    replay.values.insert(replay.values.end(), impure_values.begin(), impure_values.end());
    std::vector<Tensor> values(graph_.vars.size());
    for (size_t i = 0; i < replay.feeds.size(); ++i) values[replay.feeds[i]] = replay.values[i];
    for (VarId id = 0; id < graph_.vars.size(); ++id) {
      const VarNode& var = graph_.vars[id];
      if (!needed_[id] || values[id].defined()) continue;
      if (var.kind == VarNode::kState) values[id] = machine.scope->values.at(var.name);
      if (var.kind == VarNode::kComputed) replay.fetches.push_back(id);
    }
    std::vector<Tensor> computed(replay.fetches.size());
    Machine aside{.target = machine.target, .scope = machine.scope};
    try {
      PlanRunner().Run(graph_, replay, computed, aside);
    } catch (...) {
      RethrowAt(StrCat("while looking for the NaN or infinity that reaches ", watched_[0].role));
    }
    for (size_t i = 0; i < computed.size(); ++i) values[replay.fetches[i]] = computed[i];
    return {graph_, std::move(values), fed_};
  }

  // Throws, unless all that was found are infinities that the program asks for.
  void Judge(const NonFiniteTrail& trail) const {
    NonFiniteTrail::CauseId worst = NonFiniteTrail::kNone;
    const Watched *reached = nullptr, *unexplained = nullptr;
    for (const Watched& watched : watched_) {
      const std::vector<double> numbers = watched.value.ToVector();
      for (int64_t i = 0; i < numbers.size(); ++i) {
        if (watched.only_nan ? !std::isnan(numbers[i]) : std::isfinite(numbers[i])) continue;
        const NonFiniteTrail::CauseId cause = trail.CauseOf(watched.var, i);
        if (cause == NonFiniteTrail::kNone) {
          unexplained = &watched;
        } else if (!trail.IsDeliberate(cause) && trail.Worse(worst, cause) != worst) {
          worst = cause;
          reached = &watched;
        }
      }
    }
    if (reached != nullptr) Fail(trail.Explain(worst), "\nIt reaches ", reached->role, ".");
    OPGRAD_REQUIRE(unexplained == nullptr, "NaN or infinity reaches ", unexplained->role,
                   ", but was gone when the run was repeated with every value kept. Does a kernel ",
                   "read memory that it has not written, or lack the mark Impure?");
  }

  const Graph& graph_;
  Request probe_;
  std::vector<Watched> watched_;
  std::vector<VarId> impure_;
  std::vector<bool> fed_, needed_;
};

}  // namespace

void FiniteCheck::Run(PlanRunner& runner, const Graph& graph, const Request& request,
                      std::vector<Tensor>& results, Machine& machine) {
  const std::vector<Tensor> values = CheckedRun(graph, request).Run(runner, results, machine);
  std::copy_n(values.begin(), results.size(), results.begin());
  if (request.updates.empty()) return;

  Request commit{.updates = request.updates};
  std::unordered_set<VarId> fed;
  for (size_t i = 0; i < request.updates.size(); ++i) {
    if (!fed.insert(request.updates[i].value).second) continue;
    commit.feeds.push_back(request.updates[i].value);
    commit.values.push_back(values[results.size() + i]);
  }
  std::vector<Tensor> none;
  committer_.Run(graph, commit, none, machine);
}

}  // namespace opgrad
