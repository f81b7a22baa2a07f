// layer_norm and rms_norm, and the two norms that are layer_norm on a view of their input.

#include "opgrad/operators/nn/norm.h"

#include <numeric>

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/norm_kernels.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

void AnyNorm(OpBuilder& record) {
  record.Input("X")
      .Input("Scale", kOptional)
      .Input("Bias", kOptional)
      .Output("Out", kNotInGradient)
      .Attr("epsilon", kNormEpsilon, "Added under the square root.")
      .Range(0);
}

// X's shape, once Scale and Bias are seen to have the shape `wanted`.
Shape CheckAffine(const OpInfo& op, const Shape& wanted) {
  for (const char* slot : {"Scale", "Bias"}) {
    OPGRAD_REQUIRE(!op.Has(slot) || Compatible(op.shape(slot), wanted), op.Describe("X"), " and ",
                   op.Describe(slot), "; ", slot, " must be ", wanted, ".");
  }
  return op.shape("X");
}

// `trailing` axes of size 1 line Scale and Bias up with the channels.
Var Affine(const OpContext& op, Var y, int trailing = 0) {
  const auto lined_up = [&](const Var& var) {
    Sizes shape = var.sizes();
    shape.insert(shape.end(), trailing, 1);
    return trailing == 0 ? var : Reshape(var, shape);
  };
  if (op.Has("Scale")) y = y * lined_up(op.Input("Scale"));
  return op.Has("Bias") ? y + lined_up(op.Input("Bias")) : y;
}

// ---- Norms of the last axes

Shape RowShape(const OpInfo& op) {
  const Shape& shape = op.shape("X");
  return shape.Slice(NormalizeAxis(op.Int("axis"), shape.rank()), shape.rank());
}

template <bool kCentred>
Call BindRows(const KernelContext& k) {
  return BindNorm(k, {.length = RowShape(k).count(), .centred = kCentred});
}

template <bool kCentred>
void RowNorm(OpBuilder& record) {
  record.With(AnyNorm)
      .Attr("axis", -1, "This axis and all after it are normalised together.")
      .Shape([](const OpInfo& op) { return CheckAffine(op, RowShape(op)); })
      .Body([](const OpContext& op, Var x) {
        std::vector<int64_t> axes(RowShape(op).rank());
        std::iota(axes.begin(), axes.end(), x.rank() - static_cast<int>(axes.size()));
        if (kCentred) {
          // The second mean removes the rounding error of the first.
          x = x - StopGradient(Mean(x, axes, true));
          x = x - Mean(x, axes, true);
        }
        return Affine(op, x * Rsqrt(Mean(Square(x), axes, true) + op.Float("epsilon")));
      })
      .FastKernel(BindRows<kCentred>)
      .Sample({{"X", Draw({2, 3, 37})}, {"Scale", Draw({37})}, {"Bias", Draw({37})}})
      .Sample({{"X", Draw({3, 2, 4})}, {"Scale", Draw({2, 4})}}, {{"axis", 1}, {"epsilon", 0.1}})
      .Sample({{"X", Draw({140, 5})}, {"Bias", Draw({5})}})
      .Sample({{"X", Draw({17, 1100})}, {"Scale", Draw({1100})}})
      .Sample({{"X", Draw({0, 3})}, {"Scale", Draw({3})}, {"Bias", Draw({3})}})
      .Invalid({{"X", Draw({2, 3})}, {"Scale", Draw({2})}}, {}, "Scale must be [3]")
      .Invalid({{"X", Draw({2, 3})}}, {{"axis", 2}}, "out of range");
}

// ---- Norms of channels

Shape CheckChannels(const OpInfo& op, int least_rank) {
  OPGRAD_REQUIRE(op.shape("X").rank() >= least_rank, op.Describe("X"), "; it needs at least ",
                 least_rank, " axes, of which the first two are the batch and the channels.");
  return CheckAffine(op, {op.shape("X")[1]});
}

// Short channels would leave most of each vector empty, so the body takes those.
Call BindChannels(const KernelContext& k) {
  constexpr int64_t kShortestRun = 12;
  const Shape& shape = k.shape("X");
  const int64_t run = shape.Slice(2, shape.rank()).count();
  const int64_t together = k.def().FindAttr("num_groups") ? shape[1] / k.Int("num_groups") : 1;
  return run < kShortestRun ? Call() : BindNorm(k, {together * run, shape[1], run});
}

// Normalises each x[i, j].
Var NormalizeSlices(const OpContext& op, const Var& x) {
  return functional::LayerNorm(x, {}, {}, {.axis = 2, .epsilon = op.Float("epsilon")});
}

}  // namespace

OPGRAD_REGISTER_OP(layer_norm)
    .Doc(
        "(X - mean) / sqrt(variance + epsilon) * Scale + Bias, with the mean and the biased "
        "variance of the axes from `axis` on. Scale and Bias have the shape of those axes, and Out "
        "that of X. `axis` stands in for PyTorch's normalized_shape.")
    .With(RowNorm<true>)
    .Example({{"X", {1.0, 2.0, 6.0}}}, {{"Out", {-0.925819, -0.462910, 1.388729}}});

OPGRAD_REGISTER_OP(layer_norm_grad).Body(GradientOfBody).FastKernel(BindRows<true>);

OPGRAD_REGISTER_OP(rms_norm)
    .Doc(
        "X / sqrt(mean(X^2) + epsilon) * Scale + Bias, with the mean of the axes from `axis` on. "
        "Scale and Bias have the shape of those axes, and Out that of X. PyTorch has no Bias, and "
        "its default epsilon is the dtype's.")
    .With(RowNorm<false>)
    .Example({{"X", {1.0, 7.0}}}, {{"Out", {0.2, 1.4}}}, {{"epsilon", 0.0}});

OPGRAD_REGISTER_OP(rms_norm_grad).Body(GradientOfBody).FastKernel(BindRows<false>);

OPGRAD_REGISTER_OP(group_norm)
    .Doc(
        "Cuts the channels of X, [N, C, ...], into groups, and gives each group of each sample "
        "mean 0 and biased variance 1. Then multiplies by Scale and adds Bias, both [C].")
    .With(AnyNorm)
    .RequiredAttr("num_groups", AttrType::kInt, "It must divide C.")
    .Range(1)
    .Shape([](const OpInfo& op) {
      const Shape shape = CheckChannels(op, 2);
      OPGRAD_REQUIRE(shape[1] == kUnknown || shape[1] % op.Int("num_groups") == 0, op.Describe("X"),
                     "; num_groups, ", op.Int("num_groups"), ", must divide its channels.");
      return shape;
    })
    .Body([](const OpContext& op, Var x) {
      const int64_t groups = op.Int("num_groups");
      Size length = x.size(1) / groups;
      for (int axis = 2; axis < x.rank(); ++axis) length = length * x.size(axis);
      const Var y = NormalizeSlices(op, Reshape(x, {x.size(0), groups, length}));
      return Affine(op, Reshape(y, x.sizes()), x.rank() - 2);
    })
    .FastKernel(BindChannels)
    .Example({{"X", {{1.0, 3.0, 50.0, 10.0}}}}, {{"Out", {{-1.0, 1.0, 1.0, -1.0}}}},
             {{"num_groups", 2}, {"epsilon", 0.0}})
    .Sample({{"X", Draw({2, 6, 3, 2})}, {"Scale", Draw({6})}, {"Bias", Draw({6})}},
            {{"num_groups", 3}})
    .Sample({{"X", Draw({3, 6, 19})}, {"Scale", Draw({6})}, {"Bias", Draw({6})}},
            {{"num_groups", 2}})
    .Sample({{"X", Draw({2, 4, 3, 6})}}, {{"num_groups", 1}})
    .Invalid({{"X", Draw({2, 5})}}, {{"num_groups", 2}}, "must divide")
    .Invalid({{"X", Draw({4})}}, {{"num_groups", 2}}, "at least 2 axes");

OPGRAD_REGISTER_OP(group_norm_grad).Body(GradientOfBody).FastKernel(BindChannels);

OPGRAD_REGISTER_OP(instance_norm)
    .Doc(
        "Gives each channel of each sample of X, [N, C, L, ...], mean 0 and biased variance 1. "
        "Then multiplies by Scale and adds Bias, both [C]. It keeps no running statistics. A "
        "channel of one value gives Bias, where PyTorch refuses it.")
    .With(AnyNorm)
    .Shape([](const OpInfo& op) { return CheckChannels(op, 3); })
    .Body([](const OpContext& op, Var x) {
      return Affine(op, NormalizeSlices(op, x), x.rank() - 2);
    })
    .FastKernel(BindChannels)
    .Example({{"X", {{{1.0, 2.0, 6.0}}}}}, {{"Out", {{{-0.925819, -0.462910, 1.388729}}}}})
    .Sample({{"X", Draw({2, 3, 4, 5})}, {"Scale", Draw({3})}, {"Bias", Draw({3})}})
    .Invalid({{"X", Draw({2, 3})}}, {}, "at least 3 axes")
    .Invalid({{"X", Draw({2, 3, 4})}, {"Bias", Draw({4})}}, {}, "Bias must be [3]");

OPGRAD_REGISTER_OP(instance_norm_grad).Body(GradientOfBody).FastKernel(BindChannels);

}  // namespace opgrad
