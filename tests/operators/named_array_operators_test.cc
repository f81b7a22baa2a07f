// Values are worked out by hand, or by the plain loops here.

#include <cmath>

#include "opgrad/framework/testing/gtest/op_test.h"

namespace opgrad::testing {
namespace {

OpTest FillLike(const Shape& shape) {
  return OpTest("fill_constant_batch_size_like")
      .Input("Input", Draw({219, 232}))
      .Attr("shape", shape)
      .Attr("value", 3.5);
}

OPGRAD_TEST(FillConstantBatchSizeLike, CopiesBatchSizeIntoFirstAxis) {
  FillLike({-1, 132, 7}).Output("Out", Tensor::Full({219, 132, 7}, 3.5)).CheckOutput();
}

OPGRAD_TEST(FillConstantBatchSizeLike, CopiesSecondSizeIntoSecondAxis) {
  FillLike({132, -1, 7})
      .Attr("dim_idx", 1)
      .Output("Out", Tensor::Full({132, 232, 7}, 3.5))
      .CheckOutput();
}

OPGRAD_TEST(FillConstantBatchSizeLike, CopiesBatchSizeIntoSecondAxis) {
  FillLike({132, -1, 7})
      .Attr("input_dim_idx", 0)
      .Attr("output_dim_idx", 1)
      .Output("Out", Tensor::Full({132, 219, 7}, 3.5))
      .CheckOutput();
}

OPGRAD_TEST(FillConstantBatchSizeLike, ReadsOnlyTheShapeAndGivesZerosOfItsOwnDType) {
  const OpTest fill =
      OpTest("fill_constant_batch_size_like").Input("Input", {NAN, NAN}).Attr("shape", {-1});
  OpTest(fill).Output("Out", {0, 0}, DType::kFloat32).CheckOutput();
  OpTest(fill).Attr("dtype", DType::kInt32).Output("Out", {0, 0}, DType::kInt32).CheckOutput();
}

TEST(FillConstantBatchSizeLike, RefusesBadAttributes) {
  FillLike({}).CheckError("`shape` is empty");
  FillLike({-1, -2}).CheckError("negative size");
  FillLike({-1, 2}).Attr("input_dim_idx", 2).CheckError("out of range");
  FillLike({-1, 2}).Attr("output_dim_idx", 2).CheckError("out of range");
  FillLike({-1, 2}).Attr("dim_idx", 0).Attr("input_dim_idx", 0).CheckError("dim_idx sets both");
  FillLike({-1, 2}).Attr("dim_idx", 0).Attr("output_dim_idx", 0).CheckError("dim_idx sets both");
}

OpTest RollMatrix() { return OpTest("roll").Input("X", {{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}); }

OPGRAD_TEST(Roll, RollsTheFlattenedDataWithoutAnAxis) {
  RollMatrix()
      .Attr("shift", 1)
      .Output("Out", {{6.0, 1.0, 2.0}, {3.0, 4.0, 5.0}})
      .OutputGrad("Out", {{10.0, 20.0, 30.0}, {40.0, 50.0, 60.0}})
      .Grad("X", {{20.0, 30.0, 40.0}, {50.0, 60.0, 10.0}})
      .CheckOutput()
      .CheckGrad();
}

OPGRAD_TEST(Roll, AddsUpShiftsOfOneAxis) {
  RollMatrix()
      .Attr("shift", {1, 1, 1})
      .Attr("axis", {1, 0, -1})
      .Output("Out", {{5.0, 6.0, 4.0}, {2.0, 3.0, 1.0}})
      .CheckOutput()
      .CheckGrad()
      .CheckSecondOrder();
  RollMatrix().Attr("shift", {1, 1}).Attr("axis", 0).CheckError("each shift needs one axis");
}

OPGRAD_TEST(Roll, TakesExtremeShifts) {
  for (int64_t shift : {int64_t{-13}, INT64_MIN}) {
    OpTest("roll")
        .Input("X", {10.0, 20.0, 30.0, 40.0, 50.0})
        .Attr("shift", shift)
        .Attr("axis", -1)
        .Output("Out", {40.0, 50.0, 10.0, 20.0, 30.0})
        .CheckOutput()
        .CheckGrad();
  }
}

OPGRAD_TEST(Roll, KeepsAnEmptyShape) {
  OpTest roll =
      OpTest("roll").Input("X", Draw({4, 0})).Attr("shift", 1).Output("Out", Draw({4, 0}));
  roll.CheckOutput().Attr("axis", 1).CheckOutput().Grad("X", Draw({4, 0})).CheckGrad();
}

OPGRAD_TEST(Bmm, MultipliesEachPair) {
  OpTest("bmm")
      .Input("X", {{{1.0, 2.0}, {3.0, 4.0}}, {{0.0, -1.0}, {2.0, 0.5}}})
      .Input("Y", {{{10.0}, {1.0}}, {{3.0}, {-4.0}}})
      .Output("Out", {{{12.0}, {34.0}}, {{4.0}, {4.0}}})
      .Grad("X", {{{10.0, 1.0}, {10.0, 1.0}}, {{3.0, -4.0}, {3.0, -4.0}}})
      .Grad("Y", {{{4.0}, {6.0}}, {{2.0}, {-0.5}}})
      .CheckOutput()
      .CheckGrad();
}

Tensor PlainBmm(const std::vector<Tensor>& inputs) {
  const int64_t batch = inputs[0].shape()[0], m = inputs[0].shape()[1];
  const int64_t k = inputs[1].shape()[1], n = inputs[1].shape()[2];
  const std::vector<double> x = inputs[0].ToVector(), y = inputs[1].ToVector();
  std::vector<double> out(batch * m * n);
  for (int64_t row = 0; row < batch * m; ++row) {
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < k; ++i)
        out[row * n + j] += x[row * k + i] * y[(row / m * k + i) * n + j];
    }
  }
  return Tensor::FromVector(out, {batch, m, n});
}

OPGRAD_TEST(Bmm, MatchesPlainLoopsAtOddSizes) {
  OpTest("bmm")
      .Input("X", Draw({5, 37, 19}))
      .Input("Y", Draw({5, 19, 67}))
      .Reference(PlainBmm)
      .CheckOutput()
      .CheckGrad()
      .CheckGrad({.no_grad_set = {"X"}})
      .CheckSecondOrder();
}

TEST(Bmm, DoesNotBroadcast) {
  OpTest("bmm").Input("X", Draw({1, 2, 3})).Input("Y", Draw({4, 3, 2})).CheckError("batch sizes");
  OpTest("bmm").Input("X", Draw({4, 2, 3})).Input("Y", Draw({3, 2})).CheckError("3 axes");
}

OpTest AddmmTo(const Values& input) {
  return OpTest("addmm")
      .Input("Input", input)
      .Input("X", {{1.0, 2.0}, {3.0, 4.0}})
      .Input("Y", {{1.0, 0.0, -1.0}, {2.0, 1.0, 0.5}});
}

OPGRAD_TEST(Addmm, AddsABroadcastRow) {
  AddmmTo({10.0, 20.0, 30.0})
      .Output("Out", {{15.0, 22.0, 30.0}, {21.0, 24.0, 29.0}})
      .CheckOutput()
      .CheckGrad();
  AddmmTo(Draw({2})).CheckError("does not broadcast");
}

OPGRAD_TEST(Addmm, ScalesBothTermsAndTheirGradients) {
  AddmmTo({{10.0}, {20.0}})
      .Attr("beta", 0.5)
      .Attr("alpha", -2.0)
      .Output("Out", {{-5.0, 1.0, 5.0}, {-12.0, 2.0, 12.0}})
      .Grad("Input", {{1.5}, {1.5}})
      .Grad("X", {{0.0, -7.0}, {0.0, -7.0}})
      .Grad("Y", {{-8.0, -8.0, -8.0}, {-12.0, -12.0, -12.0}})
      .CheckOutput()
      .CheckGrad()
      .CheckSecondOrder();
}

OPGRAD_TEST(Addmm, DoesNotReadInputWhenBetaIsZero) {
  OpTest("addmm")
      .Input("Input", NAN)
      .Input("X", {{1.0, 2.0}})
      .Input("Y", {{3.0}, {4.0}})
      .Attr("beta", 0.0)
      .Attr("alpha", 2.0)
      .Output("Out", {{22.0}})
      .Grad("Input", 0.0)
      .Grad("X", {{6.0, 8.0}})
      .CheckOutput()
      .CheckGrad();
}

OPGRAD_TEST(Meshgrid, SpreadsEachInputAlongItsOwnAxis) {
  OpTest("meshgrid")
      .Input("X", {1.0, 2.0})
      .Input("X", {3.0, 4.0, 5.0})
      .Output("Out", {{1.0, 1.0, 1.0}, {2.0, 2.0, 2.0}})
      .Output("Out", {{3.0, 4.0, 5.0}, {3.0, 4.0, 5.0}})
      .CheckOutput()
      .CheckGrad()
      .CheckGrad({.no_grad_set = {"X[0]"}})
      .CheckSecondOrder();
}

OPGRAD_TEST(Meshgrid, TakesAScalarAndASingleInput) {
  OpTest("meshgrid").Input("X", 7.0).Output("Out", {7.0}).Grad("X", 1.0).CheckOutput().CheckGrad();
  OpTest("meshgrid").Input("X", Draw({2, 2})).CheckError("a vector or a scalar");
}

OPGRAD_TEST(Meshgrid, GivesZeroGradientsBesideAnEmptyInput) {
  OpTest("meshgrid")
      .Input("X", {1.0, 2.0})
      .Input("X", Draw({0}))
      .Output("Out", Draw({2, 0}))
      .Output("Out", Draw({2, 0}))
      .Grad("X", {0.0, 0.0})
      .Grad("X", Draw({0}))
      .CheckOutput()
      .CheckGrad();
}

OPGRAD_TEST(Flatten, MergesAnInclusiveRangeOfAxes) {
  OpTest("flatten")
      .Input("X", Draw({2, 3, 4, 4}))
      .Attr("start_axis", 1)
      .Attr("stop_axis", 2)
      .Reference([](const auto& inputs) { return inputs[0].Reshaped({2, 12, 4}); })
      .CheckOutput()
      .CheckGrad()
      .CheckSecondOrder()
      .Attr("start_axis", 3)
      .CheckError("comes after");
}

OPGRAD_TEST(Flatten, MergesEveryAxisByDefault) {
  OpTest("flatten")
      .Input("X", {{1.0, 2.0}, {3.0, 4.0}})
      .Output("Out", {1.0, 2.0, 3.0, 4.0})
      .CheckOutput();
}

OPGRAD_TEST(Flatten, TakesAScalarAndAnEmptyInput) {
  OpTest("flatten").Input("X", 6.5).Output("Out", {6.5}).Grad("X", 1.0).CheckOutput().CheckGrad();
  OpTest("flatten")
      .Input("X", Draw({5, 2, 0}))
      .Attr("stop_axis", 1)
      .Output("Out", Draw({10, 0}))
      .CheckOutput();
}

}  // namespace
}  // namespace opgrad::testing
