// Convolution, pooling and resizing. Values for ramps are PyTorch's.

#include "opgrad/framework/testing/tensors.h"
#include "opgrad/operators/operators.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

constexpr double kInf = INFINITY, kNan = NAN;
constexpr int64_t kHuge = INT32_MAX;

// Small whole numbers without a pattern that could hide a wrong index. Their sums are exact.
Tensor Ramp(const Shape& shape, DType dtype = DType::kFloat32) {
  std::vector<double> values(shape.count());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i * 7 % 11) - 5;
  return Tensor::FromVector(values, shape).As(dtype);
}

class SlidingTest : public BackendTest {
 protected:
  // Its sizes are unknown until the run.
  Var RampInput(const std::string& name, const Shape& shape) {
    return Input(name, Ramp(shape), DType::kFloat32, std::vector<int64_t>(shape.rank(), kUnknown));
  }

  Tensor Gradient(const Var& y, const Var& x, const Literal& dy) {
    return Eval(Grad(y, {x}, {.grad_outputs = {program_.Constant(dy, y.dtype())}})[0]);
  }
  Tensor RampGradient(const Var& y, const Var& x) { return Gradient(y, x, Ramp(Eval(y).shape())); }
};
ON_BOTH_BACKENDS(SlidingTest);

TEST_P(SlidingTest, ConvolvesWithStridePaddingDilationAndGroups) {
  const Var x = RampInput("x", {1, 2, 3, 4}), w = RampInput("w", {2, 1, 2, 2});
  const Var b = RampInput("b", {2});
  const Var y = functional::Conv2d(
      x, w, b, {.stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 2}, .groups = 2});
  EXPECT_THAT(Eval(y), Holds({{{{-5, 16}, {1, -21}}, {{10, -6}, {11, 14}}}}));
  EXPECT_THAT(RampGradient(y, x), Holds({{{{10, -4, -25, 10}, {10, -25, -4, 10}, {4, -10, -10, 25}},
                                          {{4, -12, 0, 0}, {4, 0, -12, 0}, {16, 0, 0, 0}}}}));
  EXPECT_THAT(RampGradient(y, w), Holds({{{{-17, -8}, {52, -3}}}, {{{-12, 0}, {20, -18}}}}));
  EXPECT_THAT(RampGradient(y, b), Holds({0, 2}));
}

TEST_P(SlidingTest, TransposesWithOutputPaddingOfAWholeStride) {
  const Var x = RampInput("x", {1, 2, 3}), w = RampInput("w", {2, 1, 2});
  const Var y = functional::ConvTranspose1d(
      x, w, {}, {.stride = {2}, .padding = {1}, .dilation = {3}, .output_padding = {2}});
  EXPECT_THAT(Eval(y), Holds({{{0, -12, 15, 16, 9, 0, -19, 0}}}));
  EXPECT_THAT(RampGradient(y, x), Holds({{{-4, -8, -17}, {-10, 1, 10}}}));
  EXPECT_THAT(RampGradient(y, w), Holds({{{-6, 4}}, {{-13, -21}}}));
}

TEST_P(SlidingTest, TakesExtremeStepsOrRefusesThem) {
  const Var x = Input("x", {{{2, 3}}}), w = Input("w", {{{10}}});
  const Var y = functional::Conv1d(x, w, {}, {.stride = {kHuge}, .padding = {kHuge}});
  EXPECT_THAT(Eval(y), Holds({{{0, 20, 0}}}));
  EXPECT_THAT(Gradient(y, x, {{{1, 2, 3}}}), Holds({{{20, 0}}}));
  EXPECT_THAT(Eval(MaxPool1d(x, {.kernel_size = {kHuge}, .padding = {kHuge / 2}})), Holds({{{3}}}));
  EXPECT_ERROR(functional::Conv1d(x, w, {}, {.padding = {INT64_MAX}}), "padding");
  EXPECT_ERROR(AvgPool1d(x, {.kernel_size = {2}, .stride = {0}}), "stride");
  EXPECT_ERROR(Resize(x, {.scale_factor = {1e300}}), "scale_factor");
}

TEST_P(SlidingTest, AnEmptyBatchGivesWeightsAZeroGradient) {
  const Var x = RampInput("x", {0, 1, 4}), w = RampInput("w", {1, 1, 2});
  const Var y = AvgPool1d(MaxPool1d(functional::Conv1d(x, w), {{2}}), {{1}});
  EXPECT_EQ(Eval(y).shape(), Shape({0, 1, 1}));
  EXPECT_THAT(RampGradient(y, w), Holds({{{0, 0}}}));
}

TEST_P(SlidingTest, TheFirstOfEqualMaximaGetsTheGradient) {
  const Var x = Input("x", {{{5, 5, 1, 5}}});
  EXPECT_THAT(Gradient(MaxPool1d(x, {.kernel_size = {2}, .stride = {1}}), x, {{{1, 10, 100}}}),
              Holds({{{1, 10, 0, 100}}}));
  EXPECT_THAT(Gradient(GlobalMaxPool(x), x, {{{6}}}), Holds({{{6, 0, 0, 0}}}));
}

TEST_P(SlidingTest, MaxPoolingKeepsMinusInfinityAndNan) {
  const Var x = Input("x", {{{-kInf, -kInf, 2, kNan}}});
  const Var y = MaxPool1d(x, {.kernel_size = {2}});
  EXPECT_THAT(Eval(y), Holds({{{-kInf, kNan}}}));
  EXPECT_THAT(Gradient(y, x, {{{1, 2}}}), Holds({{{1, 0, 0, 2}}}));

  const Var image =
      Input("image", {{{{-kInf, -kInf, 2, kNan, 1, 7}, {-kInf, -kInf, kNan, 9, 7, 7}}}});
  const Var pooled = MaxPool2d(image, {.kernel_size = {2}});
  EXPECT_THAT(Eval(pooled), Holds({{{{-kInf, kNan, 7}}}}));
  EXPECT_THAT(Gradient(pooled, image, {{{{1, 2, kInf}}}}),
              Holds({{{{1, 0, 0, 2, 0, kInf}, {0, 0, 0, 0, 0, 0}}}}));
}

TEST_P(SlidingTest, AveragesCountThePaddingButNotTheOverhang) {
  const Var x = RampInput("x", {1, 1, 3, 4});
  PoolOptions options = {.kernel_size = {3}, .stride = {2}, .padding = {1}, .ceil_mode = true};
  EXPECT_THAT(Eval(AvgPool2d(x, options)),
              Holds({{{{-0.555556, 0.666667, 0.833333}, {-0.333333, -0.222222, -0.833333}}}}));
  options.count_include_pad = false;
  const Var y = AvgPool2d(x, options);
  EXPECT_THAT(Eval(y), Holds({{{{-1.25, 1, 2.5}, {-0.75, -0.333333, -2.5}}}}));
  EXPECT_THAT(RampGradient(y, x), Holds({{{{-1.25, -0.916667, 0.333333, -0.666667},
                                           {0, 0.5, 0.5, -2},
                                           {1.25, 1.416667, 0.166667, -1.333333}}}}));
}

TEST_P(SlidingTest, ResizesBySizeOrScale) {
  const Var x = RampInput("x", {1, 1, 2, 3});
  EXPECT_THAT(Eval(Resize(x, {.size = {x.size(2) + 1, 5}})),
              Holds({{{{-5, -5, 2, 2, -2}, {-5, -5, 2, 2, -2}, {5, 5, 1, 1, -3}}}}));
  EXPECT_THAT(Eval(Resize(x, {.size = {3, 2}, .mode = "bilinear", .align_corners = true})),
              Holds({{{{-5, -2}, {0, -2.5}, {5, -3}}}}));
  const Var y = Resize(x, {.scale_factor = {1.5, 0.7}, .mode = "bilinear"});
  EXPECT_THAT(Eval(y),
              Holds({{{{-3.5, -0.571429}, {0.321429, -1.071429}, {4.142857, -1.571429}}}}));
  EXPECT_THAT(RampGradient(y, x),
              Holds({{{{-4.714286, 0.321429, 2.892857}, {0, -0.178571, -0.321429}}}}));
}

TEST_P(SlidingTest, BatchNormLayerLearnsStatisticsAndInfersWithThem) {
  const Var y = BatchNorm(Input("x", {{1}, {2}, {3}, {4}}), "bn");
  MakeExecutor().Run(feeds_);
  EXPECT_THAT(Eval(program_.var("bn.variance")), Holds({1.066667}));
  Executor inference(program_.ForInference(), scope_, {.backend = GetParam()});
  EXPECT_THAT(inference.Run(feeds_, {y})[0],
              Holds({{0.726181}, {1.694422}, {2.662664}, {3.630905}}));
}

TEST_P(SlidingTest, BatchNormIsAccurateWhereTheFirstRowsAreUnlikeTheRest) {
  std::vector<double> values(64, 1e6);
  values[0] += 8;
  const Var x = Input("x", Tensor::FromVector(values, {64, 1}));
  const BatchNormResult result = functional::BatchNorm(x, {}, {});
  EXPECT_THAT(Eval(result.mean), Holds({1e6 + 0.125}, 0));
  EXPECT_THAT(Eval(result.variance), Holds({1}));
}

TEST(ConvLayerTest, MakesParametersInPyTorchsLayouts) {
  const Program program;
  const Var x = program.Input("x", {-1, 4, 8, 8});
  const Var down = Conv2d(x, 6, "down", {.kernel_size = {3, 2}, .stride = {2}, .groups = 2});
  const Var up = ConvTranspose2d(down, 5, "up", {.kernel_size = {2}, .stride = {2}, .bias = false});
  EXPECT_EQ(up.shape(), Shape({-1, 5, 6, 8}));
  EXPECT_EQ(program.var("down.w").shape(), Shape({6, 2, 3, 2}));
  EXPECT_EQ(program.var("up.w").shape(), Shape({6, 5, 2, 2}));
  EXPECT_ERROR(Conv2d(x, 6, "", {.kernel_size = {3}, .groups = 4}), "cannot have 4 groups");
  EXPECT_ERROR(Conv2d(x, 6, "", {.kernel_size = {9}}), "conv_pool_test.cc");
  EXPECT_EQ(program.parameters().size(), 3);
}

// Sizes that reach each fast kernel, and cut its work into several uneven pieces.
struct KernelCase {
  std::string name;
  Shape x, w;
  ConvOptions options;
  double first_pixel = 1;
};

void PrintTo(const KernelCase& kernel, std::ostream* out) { *out << kernel.name; }

class ConvKernelTest : public ::testing::TestWithParam<KernelCase> {};

TEST_P(ConvKernelTest, MatchesThePlainKernelExactlyOnWholeNumbers) {
  const KernelCase& use = GetParam();
  for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Program program;
    const Var x = program.Input("x", use.x, dtype), w = program.Input("w", use.w, dtype);
    const Var y = functional::Convolution(x, w, use.options);
    const Var dy = program.Input("dy", y.shape(), dtype);
    Vars results = Grad(y, {x, w}, {.grad_outputs = {dy}});
    results.push_back(y);
    const Tensor images = Ramp(use.x, DType::kFloat64);
    images.mutable_data<double>()[0] = use.first_pixel;
    const std::vector<Feed> feeds = {
        {x, images.As(dtype)}, {w, Ramp(use.w, dtype)}, {dy, Ramp(y.shape(), dtype)}};
    const auto expected =
        Executor(program, {}, {.backend = Backend::kReference}).Run(feeds, results);
    for (int threads : {1, 3}) {
      const auto actual = Executor(program, {}, {.threads = threads}).Run(feeds, results);
      for (size_t i = 0; i < results.size(); ++i) {
        EXPECT_EQ(testing::Mismatch(actual[i], expected[i], testing::Tolerance{}), "")
            << results[i].name() << " in " << ToString(dtype) << " on " << threads << " threads";
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    , ConvKernelTest,
    ::testing::Values(
        KernelCase{"Winograd", {5, 21, 11, 9}, {17, 21, 3, 3}, {.padding = {1}}},
        KernelCase{"WinogradChannelsLastWidePadding",
                   {2, 15, 16, 16},
                   {19, 16, 3, 3},
                   {.padding = {3, 0, 1, 4}, .channels_last = true}},
        KernelCase{"WinogradInfinity", {2, 16, 18, 18}, {16, 16, 3, 3}, {}, kInf},
        KernelCase{"WinogradSharedByThreads", {1, 131, 23, 23}, {140, 131, 3, 3}, {.padding = {1}}},
        KernelCase{"FewChannelsLast",
                   {2, 9, 8, 3},
                   {5, 3, 3, 2},
                   {.padding = {2, 0, 1, 2}, .dilation = {1, 2}, .channels_last = true}},
        KernelCase{"Pointwise", {3, 70, 9, 8}, {67, 70, 1, 1}, {}},
        KernelCase{"Dilated", {6, 5, 30, 19}, {16, 5, 2, 3}, {.padding = {2}, .dilation = {1, 3}}},
        KernelCase{"LongFilter", {2, 3, 150}, {17, 3, 77}, {.stride = {3}, .padding = {80}}},
        KernelCase{"Strided", {3, 18, 9, 8}, {20, 18, 3, 2}, {.stride = {2}, .padding = {1}}},
        KernelCase{"FiltersBeyondTheCache", {1, 250, 3, 3}, {251, 250, 3, 3}, {.padding = {1}}},
        KernelCase{"NoWindowWhollyInside", {2, 3, 9, 2}, {16, 3, 3, 5}, {.padding = {1, 3}}},
        KernelCase{"Depthwise", {3, 19, 9, 8}, {19, 1, 3, 3}, {.padding = {1}, .groups = 19}},
        KernelCase{"GroupsChannelsLast",
                   {3, 20, 32},
                   {32, 16, 4},
                   {.dilation = {2}, .groups = 2, .channels_last = true}},
        KernelCase{"FewChannelsInSeveralBands", {2, 3, 41, 37}, {4, 3, 5, 5}, {.padding = {2}}}),
    [](const auto& test) { return test.param.name; });

using GridSampleTest = BackendTest;
ON_BOTH_BACKENDS(GridSampleTest);

TEST_P(GridSampleTest, APointReadsNoPixelButItsOwn) {
  const Var x = Input("x", {{{INFINITY, 1, 3}, {5, 7, 9}}});
  const Var grid = Input("grid", {{{0.5}, {1.5}, {9}, {NAN}}});
  EXPECT_THAT(Eval(Apply("grid_sample", {x, grid}, {{"align_corners", true}})),
              Holds({{{2, 1.5, 0, 0}, {8, 4.5, 0, 0}}}));
}

}  // namespace
}  // namespace opgrad
