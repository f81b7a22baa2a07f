#include "opgrad/operators/collective/data_parallel.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/io/program_file.h"
#include "opgrad/framework/runtime/executor.h"
#include "opgrad/operators/collective/batch_weight.h"
#include "opgrad/operators/collective/collective.h"
#include "opgrad/operators/collective/communicator.h"
#include "opgrad/operators/collective/dependence.h"
#include "opgrad/operators/collective/find_gradients.h"
#include "opgrad/operators/collective/graph_surgery.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// Backward ops of the pass that served `term` now see its gradient times `factor`. Terms that are
// added share one gradient, so that is left as it is.
void ScaleGradient(const Var& term, const Var& factor, VarId seed, const Marks& backward) {
  Graph& graph = term.graph();
  const auto comes_in = [&](VarId id) {
    return id == seed || (id < backward.size() && backward[id] &&
                          graph.ops[graph.vars[id].producer].gradient_of != term.id());
  };
  for (size_t index = 0, end = graph.ops.size(); index < end; ++index) {
    if (graph.ops[index].gradient_of != term.id()) continue;
    for (VarId& id : graph.ops[index].inputs | std::views::join) {
      if (!comes_in(id)) continue;
      const Var gradient = graph.Handle(id);
      id = (gradient * Cast(factor, gradient.dtype())).id();
    }
  }
}

// Makes the ranks' gradients add up to that of the whole batch's loss. The shares go into the
// backward pass, not onto its results, since collective ops inside the model mix the ranks'
// gradients on the way.
//
// The seed becomes the share of the rows, which counts once what all ranks compute alike. Each term
// then trades that for its own share.
void WeighTerms(const Program& program, const TrainingPass& pass, const Var& rows,
                GraphSurgery& surgery) {
  Graph& graph = program.graph();
  const Marks backward = Descendants(graph, {graph.Handle(pass.seed)});
  const std::vector<LossTerm> terms = SplitIntoTerms(graph.Handle(pass.loss));
  Vars weights;
  for (const auto& [value, how] : terms) {
    weights.push_back(how.On(rows));
  }
  weights.push_back(rows);
  const Var mine = Stack(weights);
  const Vars shares = Unstack(Ratio(mine, AllReduce(mine)));
  for (size_t i = 0; i < terms.size(); ++i) {
    const Var share = terms[i].weight.summed ? program.Constant(1, DType::kFloat64) : shares[i];
    ScaleGradient(terms[i].value, Ratio(share, shares.back()), pass.seed, backward);
  }
  const Var seed = surgery.Detach(pass.seed);
  surgery.Attach(pass.seed, seed * Cast(shares.back(), seed.dtype()));
}

struct Transfer {
  Var ticket;
  Vars sums;
};

Transfer SumOverRanks(const Vars& parts, const Var& weight) {
  const Var typed = Cast(weight, parts[0].dtype());
  const Var ticket = Apply("all_reduce_start", {parts, typed});
  return {ticket, ApplyAll("all_reduce_finish", {parts, typed, ticket})};
}

// Of one dtype each, in the order in which the gradients come to exist.
std::vector<std::vector<VarId>> FillBuckets(const Graph& graph, const GraphSurgery& surgery,
                                            std::vector<VarId> gradients, int64_t bucket_bytes) {
  const auto bytes = [&](VarId id) {
    const TensorType& type = graph.vars[id].type;
    return type.shape.known() ? type.bytes() : 0;
  };
  if (bucket_bytes == 0) {
    for (VarId id : gradients) bucket_bytes += bytes(id) / 4;
    bucket_bytes = std::clamp<int64_t>(bucket_bytes, 1 << 20, 32 << 20);
  }
  const auto dtype = [&](VarId id) { return graph.vars[id].type.dtype; };
  std::ranges::stable_sort(gradients, {},
                           [&](VarId id) { return std::pair(dtype(id), surgery.ReadyAfter(id)); });
  std::vector<std::vector<VarId>> buckets;
  int64_t filled = bucket_bytes;
  for (VarId id : gradients) {
    if (filled >= bucket_bytes || dtype(id) != dtype(buckets.back()[0])) {
      buckets.emplace_back();
      filled = 0;
    }
    buckets.back().push_back(id);
    filled += bytes(id);
  }
  return buckets;
}

void ShareGradients(const Program& program, const TrainingPass& pass, int64_t bucket_bytes) {
  Graph& graph = program.graph();
  GraphSurgery surgery(graph);
  const Var rows = RowsBehind(program, {pass.loss});
  WeighTerms(program, pass, rows, surgery);
  // The mean of no rows is NaN, which a share of 0 would not keep out.
  const Var has_rows = rows > 0;
  for (const std::vector<VarId>& bucket : FillBuckets(graph, surgery, pass.dense, bucket_bytes)) {
    const int ready = surgery.ReadyAfter(bucket.back());
    Vars parts;
    for (VarId id : bucket) parts.push_back(surgery.Detach(id));
    const auto [ticket, sums] = SumOverRanks(parts, has_rows);
    surgery.PlaceAfter(ready, ticket);
    for (size_t i = 0; i < bucket.size(); ++i) surgery.Attach(bucket[i], sums[i]);
  }
  std::map<VarId, Var> gathered;  // Clipping and the optimizer each flatten the same rows.
  for (VarId id : pass.sparse) {
    Var& all = gathered[graph.ops[graph.vars[id].producer].inputs[0][0]];
    const Var mine = surgery.Detach(id);
    if (!all) all = AllGather(mine);
    surgery.Attach(id, Identity(all));
  }
  surgery.Finish();
}

// Noise that an optimizer adds keeps its key, so that the parameters stay equal.
void SeparateRandomStreams(const Program& program, const std::vector<TrainingPass>& passes) {
  Graph& graph = program.graph();
  std::vector<VarId> losses, keys;
  for (const TrainingPass& pass : passes) losses.push_back(pass.loss);
  const Marks in_a_loss = Ancestors(graph, losses);
  for (const OpNode& op : graph.ops) {
    if (op.def->type == builtin::kRandomKey && AnyOutput(op, in_a_loss)) {
      keys.push_back(op.outputs[0][0]);
    }
  }
  if (keys.empty()) return;
  GraphSurgery surgery(graph);
  const Var rank = ProcessRank(program);
  for (VarId key : keys) surgery.Attach(key, surgery.Detach(key) + rank);
  surgery.Finish();
}

// So that all ranks hold the same state after every step, whichever of them is saved.
void ShareOtherState(const Program& program) {
  Graph& graph = program.graph();
  const Marks local = LocalVars(program);
  std::map<std::pair<std::string, DType>, std::vector<Update*>> groups;
  for (Update& update : graph.updates) {
    const VarNode& state = graph.vars[update.state];
    if (!local[update.value]) continue;
    OPGRAD_REQUIRE(!state.trainable, "the update ", Quoted(update.name), " of ", Quoted(state.name),
                   " depends on a rank's part of the batch other than through its gradient, so the "
                   "ranks would drift apart. Take the gradient of a scalar loss and keep its name, "
                   "or put an all_reduce in between.");
    if (IsFloat(state.type.dtype)) {
      groups[{update.name, state.type.dtype}].push_back(&update);
    } else {
      update.value = BroadcastFrom(graph.Handle(update.value)).id();
    }
  }
  for (const auto& [key, updates] : groups) {
    std::vector<VarId> values;
    for (const Update* update : updates) values.push_back(update->value);
    const Var rows = RowsBehind(program, values);
    const Vars means = SumOverRanks(graph.Handles(values), Ratio(rows, AllReduce(rows))).sums;
    for (size_t i = 0; i < updates.size(); ++i) updates[i]->value = means[i].id();
  }
}

// Without what SynchronizeRanks makes equal.
std::string StructureOf(const Program& program) {
  const Program copy = program.Clone();
  copy.set_seed(0);
  const auto zero = std::make_shared<Init>();
  for (VarNode& var : copy.graph().vars) {
    if (var.init) var.init = zero;
  }
  return ToString(copy);
}

}  // namespace

Program DataParallel(const Program& program, int64_t bucket_bytes) {
  OPGRAD_REQUIRE(bucket_bytes >= 0, "bucket_bytes is ", bucket_bytes, "; it must not be negative.");
  const Program copy = program.Clone();
  const std::vector<TrainingPass> passes = FindTrainingPasses(copy);
  SeparateRandomStreams(copy, passes);
  for (const TrainingPass& pass : passes) ShareGradients(copy, pass, bucket_bytes);
  ShareOtherState(copy);
  return copy;
}

void SynchronizeRanks(const Program& program, const Scope& scope) {
  Communicator& ranks = World();
  if (ranks.size() == 1) return;
  RequireAgreement(ranks, "programs", StructureOf(program));
  int64_t numbers[] = {static_cast<int64_t>(program.seed()), scope.step()};
  ranks.Broadcast(Tensor::Borrow(numbers, {2}), 0);
  program.set_seed(numbers[0]);
  scope.set_step(numbers[1]);
  const Executor initialises_state(program, scope, {.threads = ranks.threads()});
  for (const VarNode& var : program.graph().vars) {
    if (var.kind != VarNode::kState) continue;
    const Tensor value = scope.Get(var.name);
    ranks.Broadcast(value, 0);
    scope.Set(var.name, value);
  }
}

}  // namespace opgrad
