#include <functional>
#include <numeric>
#include <random>

#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using Index = std::vector<int64_t>;
constexpr DType kInt64 = DType::kInt64;

// Element by element, with no code in common with the kernels.
Tensor Tabulate(const Shape& shape, DType dtype, const std::function<int64_t(const Index&)>& f) {
  std::vector<int64_t> values;
  Index at(shape.rank());
  for (int64_t i = 0; i < shape.count(); ++i) {
    values.push_back(f(at));
    for (int axis = shape.rank() - 1; axis >= 0 && ++at[axis] == shape[axis]; --axis) at[axis] = 0;
  }
  return Tensor::FromVector(values, shape).As(dtype);
}

// A value that tells the places of a tensor apart.
int64_t Mark(const Index& at) {
  return std::accumulate(at.begin(), at.end(), int64_t{1},
                         [](int64_t mark, int64_t i) { return (mark * 1009 + i) % 8388593; });
}

Tensor Marked(const Shape& shape, DType dtype = DType::kFloat32) {
  return Tabulate(shape, dtype, Mark);
}

class ShapeOpsTest : public BackendTest {
 protected:
  // An input whose sizes are all unknown until the run.
  Var Loose(const std::string& name, const Literal& values, DType dtype = DType::kFloat32) {
    return Input(name, values, dtype, Index(values.ToTensor().rank(), kUnknown));
  }

  Tensor EvalGrad(const Var& y, const Var& x) { return Eval(Grad(Sum(y), {x})[0]); }

  // `f` of a marked tensor must give `expected` at each place: for every element size, and with
  // work shared unevenly among threads.
  void ExpectMoves(const Shape& from, const std::function<Var(Var)>& f, const Shape& to,
                   const std::function<int64_t(const Index&)>& expected) {
    const Tensor values = Marked(from, kInt64), wanted = Tabulate(to, kInt64, expected);
    for (DType dtype : {DType::kFloat32, kInt64, DType::kUint8}) {
      const Program program;
      const Var y = f(program.Input("x", Index(from.rank(), kUnknown), dtype));
      Executor executor(program, {}, {.backend = GetParam(), .threads = 3});
      EXPECT_TRUE(Identical(executor.Run({{"x", values.As(dtype)}}, {y})[0], wanted.As(dtype)))
          << ToString(dtype) << " " << ToString(from) << " to " << ToString(to);
    }
  }

  void ExpectTranspose(const Shape& from, const Index& axes) {
    Shape to;
    for (int64_t axis : axes) to.push_back(from[axis]);
    ExpectMoves(
        from, [&](const Var& x) { return Transpose(x, axes); }, to,
        [&](const Index& at) {
          Index source(at.size());
          for (size_t i = 0; i < at.size(); ++i) source[axes[i]] = at[i];
          return Mark(source);
        });
  }
};
ON_BOTH_BACKENDS(ShapeOpsTest);

TEST_P(ShapeOpsTest, TransposesByEveryPermutation) {
  for (const Shape& shape : {Shape{2, 5, 1, 7}, Shape{6, 3, 67, 9}, Shape{601, 3, 2, 5}}) {
    Index axes = {0, 1, 2, 3};
    do {
      ExpectTranspose(shape, axes);
    } while (std::ranges::next_permutation(axes).found);
  }
}

TEST_P(ShapeOpsTest, TransposesMatricesWithRaggedTiles) {
  for (const Shape& shape :
       {Shape{257, 195}, Shape{70, 1024}, Shape{3, 17001}, Shape{10003, 5}, Shape{0, 4}}) {
    ExpectTranspose(shape, {1, 0});
  }
}

TEST_P(ShapeOpsTest, MovesRowsOfEveryShortLength) {
  for (int64_t length = 1; length <= 70; ++length) ExpectTranspose({3, 2, length}, {1, 0, 2});
}

TEST_P(ShapeOpsTest, TransposeGradientUndoesNegativeAxes) {
  const Var x = Input("x", Marked({2, 3, 4})), dy = Input("dy", Marked({4, 2, 3}));
  const Var dx = Grad(Transpose(x, {-1, 0, -2}), {x}, {.grad_outputs = {dy}})[0];
  EXPECT_TRUE(Identical(Eval(dx), Tabulate({2, 3, 4}, DType::kFloat32, [](const Index& at) {
                          return Mark({at[2], at[0], at[1]});
                        })));
}

TEST_P(ShapeOpsTest, SlicesAsPythonDoes) {
  const Var x = Loose("x", {0, 1, 2, 3, 4});
  const auto slice = [&](int64_t start, int64_t stop, int64_t step) {
    return Eval(Slice(x, {0}, {start}, {stop}, {step})).ToVector<int64_t>();
  };
  EXPECT_EQ(slice(1, -1, 1), (Index{1, 2, 3}));
  EXPECT_EQ(slice(-kEnd, kEnd, 2), (Index{0, 2, 4}));
  EXPECT_EQ(slice(kEnd, -kEnd, -3), (Index{4, 1}));
  EXPECT_EQ(slice(3, 0, -1), (Index{3, 2, 1}));
  EXPECT_EQ(slice(3, 3, 1), Index());
  EXPECT_EQ(slice(-9, -7, -1), Index());
  EXPECT_EQ(slice(INT64_MIN, INT64_MAX, INT64_MAX), (Index{0}));
  EXPECT_EQ(slice(INT64_MAX, INT64_MIN, INT64_MIN), (Index{4}));
}

TEST_P(ShapeOpsTest, SlicesFlipsAndRollsLargeTensors) {
  const Shape shape = {5, 123, 211};
  ExpectMoves(
      shape, [](const Var& x) { return Slice(x, {-1, 1}, {-2, 3}, {0, kEnd}, {-2, 1}); },
      {5, 120, 105}, [](const Index& at) { return Mark({at[0], at[1] + 3, 209 - 2 * at[2]}); });
  ExpectMoves(
      shape, [](const Var& x) { return Flip(x, {0, 2}); }, shape,
      [](const Index& at) { return Mark({4 - at[0], at[1], 210 - at[2]}); });
  ExpectMoves(
      shape, [](const Var& x) { return Roll(x, {2, -1, 3}, {2, 1, -1}); }, shape,
      [](const Index& at) { return Mark({at[0], (at[1] + 1) % 123, (at[2] + 206) % 211}); });
}

TEST_P(ShapeOpsTest, TakesBoundsThatAreKnownOnlyAtPlanning) {
  const Var x = Loose("x", {1, 2, 3, 4, 5, 6});
  const Size n = x.size(0), fed(Input("fed", 2, kInt64));
  const Var back = Slice(x, {0}, {n / 2}, {n});
  EXPECT_THAT(Eval(back), Holds({4, 5, 6}));
  EXPECT_THAT(EvalGrad(back * back, x), Holds({0, 0, 0, 8, 10, 12}));
  EXPECT_THAT(Eval(SplitSizes(x, {fed, n - fed})[1]), Holds({3, 4, 5, 6}));
  EXPECT_THAT(Eval(Pad(back, {fed}, {n - 5})), Holds({0, 0, 4, 5, 6, 0}));
  EXPECT_THAT(EvalGrad(Pad(x, {fed}, {0}, "reflect"), x), Holds({1, 2, 2, 1, 1, 1}));
  EXPECT_THAT(Eval(Tile(back, {fed})), Holds({4, 5, 6, 4, 5, 6}));
  EXPECT_THAT(EvalGrad(Tile(x, {fed, n}), x), Holds({12, 12, 12, 12, 12, 12}));
  EXPECT_THAT(Eval(OneHot(Arange(program_, 0, fed), n / 2)), Holds({{1, 0, 0}, {0, 1, 0}}));
  EXPECT_ERROR(Eval(SplitSizes(x, {fed, fed})[0]), "must add up");
  EXPECT_ERROR(Eval(Pad(x, {-fed}, {0})), "negative size -2");
}

TEST_P(ShapeOpsTest, ReadsAShapeFromAVector) {
  const Var x = Loose("x", {1, 2}), reps = Input("reps", {2, 1}, DType::kInt32);
  const Var tiled = Apply("tile", {x, reps});
  EXPECT_THAT(Eval(tiled), Holds({{1, 2}, {1, 2}}));
  EXPECT_THAT(EvalGrad(tiled, x), Holds({2, 2}));
}

TEST_P(ShapeOpsTest, InferenceKeepsKnownSizes) {
  const Var x = program_.Input("x", {-1, 6, 4}), y = program_.Input("y", {3, 2, -1});
  const Var index = program_.Input("index", {-1, 1, 2}, kInt64);
  const Size n = x.size(0);
  EXPECT_EQ(Concat({x, y}, 1).shape(), (Shape{3, 8, 4}));
  EXPECT_EQ(Stack({x, x}, -1).shape(), (Shape{-1, 6, 4, 2}));
  EXPECT_EQ(SplitSizes(x, {1, n - 1})[0].shape(), (Shape{1, 6, 4}));
  EXPECT_EQ(Slice(x, {0, 1}, {0, 1}, {n, -1}).shape(), (Shape{-1, 4, 4}));
  EXPECT_EQ(Pad(x, {0, 1, n}, {0, 2, 0}, "edge").shape(), (Shape{-1, 9, -1}));
  EXPECT_EQ(Tile(x, {2, 0, 2, n}).shape(), (Shape{2, 0, 12, -1}));
  EXPECT_EQ(Gather(x, index, 1).shape(), (Shape{-1, -1, 1, 2, 4}));
  EXPECT_EQ(TakeAlongAxis(x, index).shape(), (Shape{-1, 6, 2}));
  EXPECT_EQ(Flatten(Tril(Flip(x)), 1).shape(), (Shape{-1, 24}));
  EXPECT_EQ(Nonzero(x).shape(), (Shape{-1, 3}));
  EXPECT_ERROR(Unstack(x), "Declare the size of axis 0");
}

TEST_P(ShapeOpsTest, SplitsAndJoinsWideAndNarrowParts) {
  for (const Shape& shape : {Shape{1, 7, 9001}, Shape{2, 7, 5003}, Shape{9001, 7, 1}}) {
    const auto rotate = [](const Var& x) {
      const Vars parts = SplitSizes(x, {1, 0, 2, 1, 3}, 1);
      return Concat({parts[4], parts[1], parts[0], parts[2]}, -2);
    };
    ExpectMoves(shape, rotate, {shape[0], 6, shape[2]},
                [](const Index& at) { return Mark({at[0], (at[1] + 4) % 7, at[2]}); });
  }
}

TEST_P(ShapeOpsTest, UnusedPartsGetZerosFromOneConcat) {
  const Var x = Input("x", {{1, 2}, {3, 4}, {5, 6}});
  for (const Vars& rows : {Split(x, 3), Unstack(x)}) {
    EXPECT_THAT(EvalGrad(10 * rows[2], x), Holds({{0, 0}, {0, 0}, {10, 10}}));
    Executor executor = MakeExecutor();
    executor.Run(feeds_, Grad(Sum(rows[0] * rows[1]), {x}));
    EXPECT_THAT(executor.DescribeLastPlan(), ::testing::HasSubstr("concat"));
    EXPECT_THAT(executor.DescribeLastPlan(), ::testing::Not(::testing::HasSubstr("add")));
  }
}

TEST_P(ShapeOpsTest, JoinsOneVariableWithItself) {
  const Var x = Loose("x", {1, 2}), weights = Input("weights", {{1, 10}, {100, 1000}});
  EXPECT_THAT(EvalGrad(Stack({x, x}, 1) * weights, x), Holds({11, 1100}));
}

TEST_P(ShapeOpsTest, PadsInEachMode) {
  const Var x = Loose("x", {1, 2, 3});
  EXPECT_THAT(Eval(Pad(x, {1}, {1}, "constant", NAN)), Holds({NAN, 1, 2, 3, NAN}));
  EXPECT_THAT(Eval(Pad(x, {2}, {1}, "edge")), Holds({1, 1, 1, 2, 3, 3}));
  EXPECT_THAT(Eval(Pad(x, {5}, {3}, "reflect")), Holds({2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2}));
  EXPECT_THAT(Eval(Pad(Slice(x, {0}, {0}, {0}), {1}, {1}, "constant", 7)), Holds({7, 7}));
  EXPECT_ERROR(Pad(Cast(x, kInt64), {1}, {1}, "constant", 0.5), "cannot hold");
  EXPECT_ERROR(Eval(Pad(x, {INT64_MAX}, {1})), "overflows");
  ExpectMoves(
      {7, 99, 101}, [](const Var& in) { return Pad(in, {0, 2, 1}, {1, 0, 3}, "constant", 9); },
      {8, 101, 105},
      [](const Index& at) {
        const bool inside = at[0] < 7 && at[1] >= 2 && at[2] >= 1 && at[2] < 102;
        return inside ? Mark({at[0], at[1] - 2, at[2] - 1}) : 9;
      });
}

TEST_P(ShapeOpsTest, HandlesEmptyAndScalarInputs) {
  const Var scalar = Input("scalar", 6.5), pair = Loose("pair", {1, 2});
  const Var none = Loose("none", Marked({0}));
  EXPECT_THAT(Eval(Flatten(scalar)), Holds({6.5}));
  EXPECT_THAT(Eval(Roll(Flip(Transpose(Tile(Pad(scalar, {}, {}), {}))), {3})), Holds(6.5));
  EXPECT_THAT(Eval(Stack({scalar, scalar})), Holds({6.5, 6.5}));
  EXPECT_EQ(Eval(Flatten(Loose("flat", Marked({5, 2, 0})), 0, 1)).shape(), (Shape{10, 0}));
  EXPECT_EQ(Eval(Roll(Loose("rolled", Marked({4, 0})), {1, 1}, {0, 1})).shape(), (Shape{4, 0}));
  const Vars grids = Meshgrid({pair, none});
  for (const Var& grid : grids) EXPECT_EQ(Eval(grid).shape(), (Shape{2, 0}));
  EXPECT_THAT(EvalGrad(grids[0], pair), Holds({0, 0}));
  EXPECT_THAT(EvalGrad(Gather(pair, Cast(none, kInt64)), pair), Holds({0, 0}));
  EXPECT_THAT(Eval(Concat({none, pair, none})), Holds({1, 2}));
  EXPECT_TRUE(Unstack(program_.Input("rowless", {0, 3})).empty());
}

TEST_P(ShapeOpsTest, SurvivesExtremeAttributes) {
  const Var x = Loose("x", {10, 20, 30, 40, 50}), dy = Input("dy", {1, 2, 3, 4, 5});
  for (int64_t shift : {int64_t{-13}, INT64_MIN}) {
    EXPECT_THAT(Eval(Roll(x, {shift}, -1)), Holds({40, 50, 10, 20, 30}));
    EXPECT_THAT(EvalGrad(Roll(x, {shift}, -1) * dy, x), Holds({3, 4, 5, 1, 2}));
  }
  EXPECT_THAT(Eval(Roll(x, {INT64_MAX, INT64_MAX}, {0, 0})), Holds({20, 30, 40, 50, 10}));
  const Var square = Loose("square", {{1, 2}, {3, 4}});
  EXPECT_THAT(Eval(Tril(square, INT64_MAX) + Triu(square, INT64_MIN)), Holds({{2, 4}, {6, 8}}));
  EXPECT_THAT(Eval(Tril(square, INT64_MIN) + Triu(square, INT64_MAX)), Holds({{0, 0}, {0, 0}}));
  EXPECT_ERROR(Eval(Tile(x, {INT64_MAX})), "overflows");
  EXPECT_ERROR(Concat({x, x}, INT64_MIN), "out of range");
  EXPECT_ERROR(Split(x, INT64_MAX), "parts");
}

TEST_P(ShapeOpsTest, TrianglesSelectRatherThanMultiply) {
  const Var x = Loose("x", {{1, NAN}, {3, 4}});
  EXPECT_THAT(Eval(Tril(x)), Holds({{1, 0}, {3, 4}}));
  EXPECT_THAT(Eval(Grad(Tril(x), {x}, {.grad_outputs = {x}})[0]), Holds({{1, 0}, {3, 4}}));
  EXPECT_THAT(Eval(Triu(x > 0)), Holds({{1, 0}, {0, 1}}));
}

TEST_P(ShapeOpsTest, CountsRanges) {
  EXPECT_THAT(Eval(Arange(program_, 5, 0, -2)), Holds({5, 3, 1}));
  EXPECT_THAT(Eval(Arange(program_, 0, 0.3, 0.1)), Holds({0, 0.1, 0.2}));
  EXPECT_EQ(Arange(program_, 3, 3).type(), (TensorType{kInt64, {0}}));
  EXPECT_EQ(Arange(program_, 0.0, -1).type(), (TensorType{DType::kFloat32, {0}}));
  EXPECT_EQ(Eval(Arange(program_, INT64_MIN, INT64_MAX, INT64_MAX)).ToVector<int64_t>(),
            (Index{INT64_MIN, -1, INT64_MAX - 1}));
  EXPECT_ERROR(Arange(program_, INT64_MIN, INT64_MAX), "cannot be counted");
  EXPECT_ERROR(Arange(program_, 0, INFINITY), "cannot be counted");
  EXPECT_ERROR(Arange(program_, 0, 1, NAN), "cannot be counted");
}

TEST_P(ShapeOpsTest, GathersAlongEachAxis) {
  const Shape shape = {5, 301, 33};
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t size = shape[axis];
    const auto place = [&](int64_t i) { return (7 * i + 3) % (2 * size) - size; };
    const Tensor index =
        Tabulate({size + 2}, kInt64, [&](const Index& at) { return place(at[0]); });
    Shape to = shape;
    to[axis] += 2;
    ExpectMoves(
        shape,
        [&](const Var& x) { return Gather(x, x.program().Constant(index, DType::kInt32), axis); },
        to,
        [&](Index at) {
          at[axis] = (place(at[axis]) + size) % size;
          return Mark(at);
        });
  }
}

TEST_P(ShapeOpsTest, NamesAnIndexThatIsOutOfRange) {
  const Var x = Loose("x", {{1, 2}, {3, 4}}), column = Loose("column", {{0}, {0}});
  const Var hollow = Input("hollow", Marked({2, 0})), hollow_row = Input("row", Marked({1, 0}));
  for (int64_t bad : {int64_t{2}, int64_t{-3}, INT64_MIN, INT64_MAX}) {
    const Var index = Input(StrCat("index", bad), {bad}, kInt64);
    const std::string message = StrCat("index ", bad, " is out of range");
    EXPECT_ERROR(Eval(Gather(x, index)), message);
    EXPECT_ERROR(Eval(Scatter(x, index, column, 1)), message);
    EXPECT_ERROR(Eval(ScatterAdd(x, index, column, 1)), message);
    EXPECT_ERROR(Eval(TakeAlongAxis(x, Unsqueeze(index, 0))), message);
    EXPECT_ERROR(Eval(OneHot(index, 2)), message);
    EXPECT_ERROR(Gather(hollow, bad), message);
    EXPECT_ERROR(Eval(ScatterAdd(hollow, index, hollow_row)), message);
  }
  EXPECT_ERROR(Eval(Gather(hollow, Loose("any", {0}, kInt64), 1)), "empty axis");
}

TEST_P(ShapeOpsTest, OnlyTheLastOfRepeatedWritesGetsAGradient) {
  const Var x = Loose("x", {10, 20, 30}), updates = Loose("updates", {1, 2, 3});
  const Var y = Scatter(x, Loose("index", {2, 0, -1}, kInt64), updates);
  EXPECT_THAT(Eval(y), Holds({2, 20, 3}));
  EXPECT_THAT(EvalGrad(y * y, x), Holds({0, 40, 0}));
  EXPECT_THAT(EvalGrad(y * y, updates), Holds({0, 4, 6}));
}

TEST_P(ShapeOpsTest, ScatterAddSumsInOrderOnAnyNumberOfThreads) {
  constexpr int64_t kSize = 50, kCount = 4001;
  std::mt19937 bits(1);
  for (const auto& [outer, inner] : {std::pair<int64_t, int64_t>{1, 35}, {2, 33}, {17, 1}}) {
    std::vector<int64_t> index(kCount);
    for (int64_t& entry : index) entry = static_cast<int64_t>(bits() % kSize);
    std::vector<float> updates(outer * kCount * inner), sums(outer * kSize * inner, 1);
    for (int64_t i = 0; i < updates.size(); ++i) {
      updates[i] = static_cast<float>(bits()) * 1e-9F;
      sums[(i / inner / kCount * kSize + index[i / inner % kCount]) * inner + i % inner] +=
          updates[i];
    }
    const Shape shape = {outer, kSize, inner};
    const Var y = ScatterAdd(
        FillConstant(program_, ToSizes(shape.vector()), 1),
        Input(StrCat("index", outer), Tensor::FromVector(index, {kCount}), kInt64),
        Input(StrCat("updates", outer), Tensor::FromVector(updates, {outer, kCount, inner})), 1);
    for (int threads : {1, 2, 3}) {
      Executor executor(program_, {}, {.backend = GetParam(), .threads = threads});
      EXPECT_TRUE(Identical(executor.Run(feeds_, {y})[0], Tensor::FromVector(sums, shape)));
    }
  }
}

TEST_P(ShapeOpsTest, ScatterUpdatesStateInPlaceOrNotAtAll) {
  const Var table = program_.Parameter("table", Tensor::Of({10, 20, 30}));
  const Var index = program_.Input("index", {2}, kInt64);
  Assign(table, ScatterAdd(table, index, program_.Constant({1, 2}, DType::kFloat32)));
  Executor executor = MakeExecutor();
  executor.Run({{index, Tensor::Of({2, 0}, kInt64)}});
  EXPECT_THAT(executor.DescribeLastPlan(), ::testing::HasSubstr("in place"));
  EXPECT_ERROR(executor.Run({{index, Tensor::Of({1, 3}, kInt64)}}), "index 3");
  EXPECT_THAT(Eval(table), Holds({12, 20, 31}));
}

TEST_P(ShapeOpsTest, ScatterReusesOnlyMemoryThatNothingElseReads) {
  const Var x = Input("x", {1, 2, 3}), index = Input("index", {1, 2, 0}, kInt64);
  const Var flipped = Flip(x);
  EXPECT_THAT(Eval(Flip(ScatterAdd(flipped, index, x))), Holds({3, 3, 6}));
  EXPECT_THAT(Eval(Flip(ScatterAdd(flipped, index, flipped))), Holds({3, 5, 4}));
  EXPECT_THAT(Eval(ScatterAdd(flipped, index, x) - flipped), Holds({3, 1, 2}));
}

TEST(GatherTest, GradientTakesOneTableOfMemory) {
  constexpr int64_t kRows = 100000;
  const Program program;
  const Var table = program.Parameter("table", Tensor::Full({kRows}, 1));
  const Var gradient = Grad(Gather(table, 5), {table})[0];
  Executor executor(program);
  EXPECT_THAT(executor.Run({}, {Slice(gradient, {0}, {4}, {7})})[0], Holds({0, 1, 0}));
  const std::string plan = executor.DescribeLastPlan(), lead = "arena of ";
  EXPECT_LT(std::stoll(plan.substr(plan.find(lead) + lead.size())), 1.5 * kRows * sizeof(float));
}

TEST_P(ShapeOpsTest, TakeAlongAxisBroadcastsBothWays) {
  const Var x = Loose("x", {{{1, 2, 3}}, {{4, 5, 6}}});
  const Var y = TakeAlongAxis(x, Loose("index", {{{-1}, {0}, {2}}}, DType::kInt32));
  EXPECT_THAT(Eval(y), Holds({{{3}, {1}, {3}}, {{6}, {4}, {6}}}));
  EXPECT_THAT(EvalGrad(y, x), Holds({{{1, 0, 2}}, {{1, 0, 2}}}));
}

TEST_P(ShapeOpsTest, TilesAtTheHighestRank) {
  const Var x = Loose("x", {1, 2});
  const Tensor tiled = Eval(Tile(x, Sizes(kMaxRank, 2)));
  EXPECT_EQ(tiled.count(), 2 << kMaxRank);
  EXPECT_THAT(EvalGrad(Tile(x, Sizes(kMaxRank, 2)), x), Holds({4096, 4096}));
}

TEST_P(ShapeOpsTest, NonzeroListsIndices) {
  EXPECT_THAT(Eval(Nonzero(Loose("x", {{{0, NAN}, {-0.0, 0}}, {{0, 0}, {2, -1}}}))),
              Holds({{0, 0, 1}, {1, 1, 0}, {1, 1, 1}}));
  EXPECT_EQ(Eval(Nonzero(Loose("zeros", {{0, 0}}))).shape(), (Shape{0, 2}));
  EXPECT_EQ(Eval(Nonzero(Loose("empty", Marked({2, 0})))).shape(), (Shape{0, 2}));
  EXPECT_EQ(Eval(Nonzero(Input("scalar", 3))).shape(), (Shape{1, 0}));
}

TEST_P(ShapeOpsTest, MaskedSelectBroadcastsBothWays) {
  const Var x = Loose("x", {{1}, {2}});
  const Var y = MaskedSelect(x, Loose("mask", {true, false, true}, DType::kBool));
  EXPECT_THAT(Eval(y), Holds({1, 1, 2, 2}));
  EXPECT_THAT(EvalGrad(y * y, x), Holds({{4}, {8}}));
}

}  // namespace
}  // namespace opgrad
