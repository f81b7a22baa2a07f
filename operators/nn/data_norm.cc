#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/collective/collective.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

void CheckInputs(const OpInfo& op) {
  OPGRAD_REQUIRE(op.shape("X").rank() == 2, op.Describe("X"), "; it must be a matrix.");
  const int64_t columns = op.shape("X")[1], slot_dim = op.Int("slot_dim");
  OPGRAD_REQUIRE(slot_dim <= 0 || columns == kUnknown || columns % slot_dim == 0, op.Describe("X"),
                 "; slot_dim ", slot_dim, " must divide its last size.");
  const bool affine = op.Bool("enable_scale_and_shift");
  OPGRAD_REQUIRE(
      op.Has("scale_w") == affine && op.Has("bias") == affine,
      "scale_w and bias must both be given with enable_scale_and_shift, and neither without.");
  for (std::string_view slot : {"BatchSize", "BatchSum", "BatchSquareSum", "scale_w", "bias"}) {
    OPGRAD_REQUIRE(!op.Has(slot) || Compatible(op.shape(slot), {columns}), op.Describe("X"),
                   " and ", op.Describe(slot), "; it must have one value for each of X's columns.");
  }
  const DType dtype = op.type("BatchSize").dtype;
  OPGRAD_REQUIRE(op.type("BatchSum").dtype == dtype && op.type("BatchSquareSum").dtype == dtype,
                 "BatchSize, BatchSum and BatchSquareSum must have one dtype.");
}

// True throughout each group whose first entry is about zero.
Var EmptyGroups(const Var& x, int64_t slot_dim) {
  const Var groups = Reshape(x, {x.size(0), x.size(1) / slot_dim, slot_dim});
  return Reshape(BroadcastLike(Abs(Slice(groups, {2}, {0}, {1})) < 1e-7, groups), x.sizes());
}

Vars DataNormBody(const OpContext& op, Var x, Var n, Var sum, Var squares) {
  CheckInputs(op);
  const Var empty = op.Int("slot_dim") > 0 ? EmptyGroups(x, op.Int("slot_dim")) : Var();
  const auto counted = [&](const Var& values) { return empty ? Where(empty, 0, values) : values; };
  const auto as = [](const Var& values, const Var& like) {
    return values.dtype() == like.dtype() ? values : Cast(values, like.dtype());
  };

  const Var exact_means = sum / n, means = as(exact_means, x), scales = as(Sqrt(n / squares), x);
  Var y = counted(x - means) * scales;
  if (op.Has("bias")) y = y * op.Input("scale_w") + op.Input("bias");
  if (!op.Bool("training")) return {counted(y), means, scales, n, sum, squares};

  const Var rows = as(x, n);
  const Var k = empty ? Sum(Cast(LogicalNot(empty), n.dtype()), 0)
                      : Operand(x.size(0)).In(op.program(), n.dtype());
  Vars increments = {BroadcastLike(k, n), Sum(counted(rows), 0),
                     Sum(Square(counted(rows - exact_means)), 0) + k * op.Float("epsilon")};
  if (op.Bool("sync_stats")) increments = Unstack(AllReduce(Stack(increments)));
  const auto add = [&](const Var& old, const Var& increment) {
    return Where(increments[0] > 0, op.Float("summary_decay_rate") * old + increment, old);
  };
  return {counted(y),
          means,
          scales,
          add(n, increments[0]),
          add(sum, increments[1]),
          add(squares, increments[2])};
}

}  // namespace

OPGRAD_REGISTER_OP(data_norm)
    .Doc(
        "Normalises the columns of X [N, C] by stored statistics alone: with n = BatchSize, S = "
        "BatchSum and Q = BatchSquareSum, each [C], Means = S / n, Scales = sqrt(n / Q) and Y = (X "
        "- Means) * Scales. Training also gives the next statistics, which Paddle passes as "
        "gradients: with r = summary_decay_rate and k counted rows, r n + k, r S + sum(x) and r Q "
        "+ sum((x - Means)^2) + k epsilon. With k = 0, or outside training, they stay as they are. "
        "They may be float64 beside a float32 X, since float32 cannot hold the default decay.")
    .Input("X")
    .Input("BatchSize", kFloats, kNoGradient)
    .Input("BatchSum", kFloats, kNoGradient)
    .Input("BatchSquareSum", kFloats, kNoGradient)
    .Input("scale_w", kOptional)
    .Input("bias", kOptional)
    .Output("Y")
    .Output("Means")
    .Output("Scales")
    .Output("BatchSizeOut")
    .Output("BatchSumOut")
    .Output("BatchSquareSumOut")
    .Attr("enable_scale_and_shift", false, "Multiplies Y by scale_w and adds bias, each [C].")
    .Attr("slot_dim", -1,
          "If positive, cuts each row into groups of this size. One whose first entry is below "
          "1e-7 in magnitude gives zeros, gets no gradient and is not counted.")
    .Attr("summary_decay_rate", 0.9999999, "How much of the statistics each batch keeps.")
    .Range(0, 1)
    .Attr("epsilon", 1e-4, "The variance that each counted row adds.")
    .Range(0)
    .Attr("training", true, "Whether to add this batch to the statistics.")
    .Attr("sync_stats", false, "Whether to add the batches of all ranks.")
    .Body(DataNormBody)
    .Domain("X", 0.5, 3)
    .Domain("BatchSize", 1, 10)
    .Domain("BatchSquareSum", 1, 10)
    .Example({{"X", {{5.0, 6.0}}},
              {"BatchSize", {4.0, 4.0}},
              {"BatchSum", {16.0, 16.0}},
              {"BatchSquareSum", {1.0, 1.0}}},
             {{"Y", {{2.0, 4.0}}}})
    .Sample({{"X", Draw({5, 6})},
             {"BatchSize", Draw({6})},
             {"BatchSum", Draw({6})},
             {"BatchSquareSum", Draw({6})},
             {"scale_w", Draw({6})},
             {"bias", Draw({6})}},
            {{"enable_scale_and_shift", true},
             {"slot_dim", 3},
             {"summary_decay_rate", 0.5},
             {"sync_stats", true}})
    .Invalid({{"X", Draw({5, 3})},
              {"BatchSize", Draw({3})},
              {"BatchSum", Draw({3})},
              {"BatchSquareSum", Draw({3})}},
             {{"slot_dim", 2}}, "must divide")
    .Invalid({{"X", Draw({5, 3})},
              {"BatchSize", Draw({3})},
              {"BatchSum", Draw({1})},
              {"BatchSquareSum", Draw({3})}},
             {}, "each of X's columns");

}  // namespace opgrad
