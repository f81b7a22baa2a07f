// Values with seven decimals are PyTorch's, in float64. The rest are worked out by hand, or by the
// plain loops here.

#include <cmath>

#include "opgrad/framework/testing/gtest/op_test.h"

namespace opgrad::testing {
namespace {

constexpr Tolerance kSevenDecimals{.relative = 2e-6, .absolute = 2e-6};

OpTest SmallBatchNorm() {
  return OpTest("batch_norm")
      .Input("X", {{1.0, -2.0}, {2.0, 0.5}, {6.0, 3.0}})
      .Input("Scale", {2.0, -0.5})
      .Input("Bias", {1.0, 3.0})
      .Input("Mean", {1.0, -1.0})
      .Input("Variance", {4.0, 0.25})
      .OutputGrad("Y", {{1.0, 2.0}, {0.0, -1.0}, {-3.0, 0.5}})
      .Within(kSevenDecimals);
}

OPGRAD_TEST(BatchNorm, UsesTheBatchInTraining) {
  SmallBatchNorm()
      .Output("Y", {{-0.8516382, 3.6123717}, {0.0741809, 3.0}, {3.7774573, 2.3876283}})
      .Output("MeanOut", {1.2, -0.85})
      .Output("VarianceOut", {4.3, 0.85})
      .Grad("X", {{0.0881764, -0.1837120}, {-0.1102150, 0.3674230}, {0.0220386, -0.1837111}})
      .Grad("Scale", {-5.0920051, -1.8371151})
      .Grad("Bias", {-2.0, 1.5})
      .Grad("Mean", {0.0, 0.0})
      .Grad("Variance", {0.0, 0.0})
      .CheckOutput()
      .CheckGrad({.outputs = {"Y"}});
}

OPGRAD_TEST(BatchNorm, DifferentiatesFixedStatisticsToo) {
  SmallBatchNorm()
      .Attr("training", false)
      .Output("Y", {{1.0, 3.9999800}, {1.9999988, 1.5000300}, {5.9999938, -0.9999200}})
      .Output("MeanOut", {1.0, -1.0})
      .Output("VarianceOut", {4.0, 0.25})
      .Grad("X", {{0.9999988, -1.9999600}, {0.0, 0.9999800}, {-2.9999963, -0.4999900}})
      .Grad("Scale", {-7.4999906, -2.9999400})
      .Grad("Bias", {-2.0, 1.5})
      .Grad("Mean", {1.9999975, 1.4999700})
      .Grad("Variance", {1.8749930, -2.9998200})
      .CheckOutput()
      .CheckGrad({.outputs = {"Y"}});
}

// Every output of batch_norm, with its default epsilon and momentum.
std::vector<Tensor> PlainBatchNorm(const std::vector<Tensor>& inputs, int axis, bool training) {
  const Shape& shape = inputs[0].shape();
  const int64_t channels = shape[axis], inner = shape.Slice(axis + 1, shape.rank()).count();
  const double m = static_cast<double>(shape.count()) / channels;
  const auto channel = [&](size_t i) { return i / inner % channels; };
  const std::vector<double> scale = inputs[1].ToVector(), bias = inputs[2].ToVector();
  std::vector<double> x = inputs[0].ToVector();
  std::vector<double> running_mean = inputs[3].ToVector(), mean = running_mean;
  std::vector<double> running_variance = inputs[4].ToVector(), variance = running_variance;
  if (training) {
    mean = variance = std::vector<double>(channels);
    for (size_t i = 0; i < x.size(); ++i) mean[channel(i)] += x[i] / m;
    for (size_t i = 0; i < x.size(); ++i)
      variance[channel(i)] += std::pow(x[i] - mean[channel(i)], 2) / m;
    for (int64_t c = 0; c < channels; ++c) {
      running_mean[c] = 0.9 * running_mean[c] + 0.1 * mean[c];
      running_variance[c] = 0.9 * running_variance[c] + 0.1 * variance[c] * m / (m - 1);
    }
  }
  std::vector<double> inverse_std;
  for (double value : variance) inverse_std.push_back(1 / std::sqrt(value + 1e-5));
  for (size_t i = 0; i < x.size(); ++i) {
    const size_t c = channel(i);
    x[i] = (x[i] - mean[c]) * inverse_std[c] * scale[c] + bias[c];
  }
  std::vector<Tensor> outputs = {Tensor::FromVector(x, shape)};
  for (const auto& values : {running_mean, running_variance, mean, inverse_std}) {
    outputs.push_back(Tensor::FromVector(values, {channels}));
  }
  return outputs;
}

void CheckToSecondOrder(const Values& x, int axis, bool training) {
  const int64_t channels = x.shape[axis];
  OpTest("batch_norm")
      .Input("X", x)
      .Input("Scale", Draw({channels}))
      .Input("Bias", Draw({channels}))
      .Input("Mean", Draw({channels}))
      .Input("Variance", Draw({channels}, 0.5, 2))
      .Attr("axis", axis)
      .Attr("training", training)
      .Reference([=](const auto& inputs) { return PlainBatchNorm(inputs, axis, training); })
      .CheckOutput()
      .CheckGrad({.outputs = {"Y"}})
      .CheckGrad()
      .CheckSecondOrder();
}

// The last two are large enough to be shared among threads.
void CheckEveryLayout(bool training) {
  CheckToSecondOrder(Draw({7, 3}), 1, training);
  CheckToSecondOrder(Draw({3, 4, 5}), 0, training);
  CheckToSecondOrder(Draw({2, 3, 4, 2, 3}), 2, training);
  CheckToSecondOrder(Draw({5, 7, 31, 31}), 1, training);
  CheckToSecondOrder(Draw({3, 23, 23, 21}), 3, training);
}

OPGRAD_TEST(BatchNorm, HoldsToSecondOrderInTraining) { CheckEveryLayout(true); }
OPGRAD_TEST(BatchNorm, HoldsToSecondOrderWithFixedStatistics) { CheckEveryLayout(false); }

OPGRAD_TEST(BatchNorm, HoldsToSecondOrderAtScaleZero) {
  OpTest("batch_norm")
      .Input("X", Draw({5, 2, 3}))
      .Input("Scale", {0.0, 0.0})
      .CheckSecondOrder({.outputs = {"Y"}});
}

OPGRAD_TEST(BatchNorm, MovesTheRunningVarianceByTheUnbiasedOneUnlessAsked) {
  const OpTest norm = OpTest("batch_norm")
                          .Input("X", {{1.0}, {2.0}, {3.0}, {4.0}})
                          .Input("Mean", {0.0})
                          .Input("Variance", {1.0})
                          .Output("MeanOut", {0.25});
  OpTest(norm).Output("VarianceOut", {1.0667}).Within({.absolute = 5e-5}).CheckOutput();
  OpTest(norm).Attr("unbiased", false).Output("VarianceOut", {1.025}).CheckOutput();
}

OPGRAD_TEST(BatchNorm, GivesTheBiasForOneValueAChannel) {
  OpTest("batch_norm")
      .Input("X", {{5.0, -3.0}})
      .Input("Scale", {2.0, 2.0})
      .Input("Bias", {0.5, 7.0})
      .Input("Mean", {0.0, 0.0})
      .Input("Variance", {1.0, 1.0})
      .Output("Y", {{0.5, 7.0}})
      .Output("VarianceOut", {0.9, 0.9})
      .CheckOutput();
}

OPGRAD_TEST(BatchNorm, GivesTheSameGradientsForEverySubset) {
  const std::vector<SlotValues> gradients = {
      {"X", {{0.17635}, {-0.22043}, {0.04409}}}, {"Scale", {-0.92582}}, {"Bias", {1.0}}};
  for (int wanted = 1; wanted < 8; ++wanted) {
    OpTest norm = OpTest("batch_norm")
                      .Input("X", {{1.0}, {2.0}, {6.0}})
                      .Input("Scale", {1.0})
                      .Input("Bias", {0.0})
                      .OutputGrad("Y", {{1.0}, {0.0}, {0.0}})
                      .Within({.absolute = 6e-6});
    GradChoice choice{.outputs = {"Y"}};
    for (int i = 0; i < 3; ++i) {
      if ((wanted >> i & 1) != 0) {
        norm.Grad(gradients[i].slot, gradients[i].values);
      } else {
        choice.no_grad_set.push_back(gradients[i].slot);
      }
    }
    norm.CheckGrad(choice);
  }
}

// Means 4 and scales 2.
OpTest GroupedDataNorm(const Values& x) {
  return OpTest("data_norm")
      .Input("X", x)
      .Input("BatchSize", {4.0, 4.0})
      .Input("BatchSum", {16.0, 16.0})
      .Input("BatchSquareSum", {1.0, 1.0})
      .Attr("slot_dim", 2)
      .Attr("summary_decay_rate", 0.5);
}

OPGRAD_TEST(DataNorm, LeavesOutAGroupThatStartsWithZero) {
  for (double second : {0.0, 9.0}) {
    GroupedDataNorm({{0.0, second}, {5.0, 6.0}})
        .Output("Y", {{0.0, 0.0}, {2.0, 4.0}})
        .Output("Means", {4.0, 4.0})
        .Output("Scales", {2.0, 2.0})
        .Output("BatchSizeOut", {3.0, 3.0})
        .Output("BatchSumOut", {13.0, 14.0})
        .Output("BatchSquareSumOut", {1.5001, 4.5001})
        .Grad("X", {{0.0, 0.0}, {2.0, 2.0}})
        .CheckOutput()
        .CheckGrad({.outputs = {"Y"}});
  }
}

OPGRAD_TEST(DataNorm, CountsAGroupFromTheThresholdOn) {
  GroupedDataNorm({{-9e-8, 5.0}, {-2e-7, 5.0}})
      .Output("Y", {{0.0, 0.0}, {-8.0000004, 2.0}})
      .CheckOutput();
  GroupedDataNorm(Draw({3, 2})).Attr("slot_dim", 3).CheckError("must divide");
}

OPGRAD_TEST(DataNorm, KeepsItsStatisticsWhenNoRowCounts) {
  for (const Values& x : {Values({{0.0, 7.0}}), Values(Draw({0, 2}))}) {
    GroupedDataNorm(x)
        .Output("BatchSizeOut", {4.0, 4.0})
        .Output("BatchSumOut", {16.0, 16.0})
        .Output("BatchSquareSumOut", {1.0, 1.0})
        .CheckOutput();
  }
}

// Means [4, -1] and scales [2, 0.5].
OpTest DataNormWithFloat64Statistics() {
  return OpTest("data_norm")
      .Input("X", {{5.0, 1.0}, {3.0, -5.0}})
      .Input("BatchSize", {4, 2}, DType::kFloat64)
      .Input("BatchSum", {16, -2}, DType::kFloat64)
      .Input("BatchSquareSum", {1, 8}, DType::kFloat64);
}

OPGRAD_TEST(DataNorm, DecaysItsStatisticsByOneInTenMillion) {
  DataNormWithFloat64Statistics()
      .Output("Y", {{2.0, 1.0}, {-2.0, -2.0}})
      .Output("BatchSizeOut", {5.9999996, 3.9999998}, DType::kFloat64)
      .Output("BatchSumOut", {23.9999984, -5.9999998}, DType::kFloat64)
      .Output("BatchSquareSumOut", {3.0001999, 28.0001992}, DType::kFloat64)
      .CheckOutput();
}

OPGRAD_TEST(DataNorm, ScalesAndShifts) {
  OpTest norm = DataNormWithFloat64Statistics()
                    .Attr("enable_scale_and_shift", true)
                    .Input("scale_w", {3.0, -1.0})
                    .Input("bias", {10.0, 20.0});
  norm.CheckGrad({.outputs = {"Y"}}).CheckSecondOrder({.outputs = {"Y"}});
  norm.Output("Y", {{16.0, 19.0}, {4.0, 22.0}})
      .Grad("X", {{6.0, -0.5}, {6.0, -0.5}})
      .Grad("scale_w", {0.0, -1.0})
      .Grad("bias", {2.0, 2.0})
      .CheckOutput()
      .CheckGrad({.outputs = {"Y"}});
}

}  // namespace
}  // namespace opgrad::testing
