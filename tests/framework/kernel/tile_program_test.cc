#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using ::testing::HasSubstr;
using Binary = std::function<Var(const Var&, const Var&)>;

const Binary kArithmetic[] = {std::plus(), std::minus(), std::multiplies(), std::divides(),
                              [](const Var& a, const Var& b) { return Maximum(a, b); }};
const Binary kComparisons[] = {std::less(), std::less_equal(), std::greater(), std::greater_equal(),
                               [](const Var& a, const Var& b) { return Equal(a, b); }};

class TileProgramTest : public ::testing::TestWithParam<DType> {
 protected:
  // Small whole numbers, if `whole`, so that many are equal.
  Var Random(const Shape& shape, bool whole = false) {
    Tensor values = Init::Uniform(-3, 3).Make({GetParam(), shape}, {0, feeds_.size()});
    if (whole) values = values.As(DType::kInt32).As(GetParam());
    const std::string name = StrCat("x", feeds_.size());
    feeds_.push_back({name, values});
    return program_.Input(name, shape, GetParam());
  }

  // One result a run, since a value that two of them share would be kept in a tile.
  void ExpectAsReference(const Var& y, double tolerance = 0) {
    const Tensor expected = reference_.Run(feeds_, {y})[0];
    EXPECT_THAT(tuned_.Run(feeds_, {y})[0], Holds(expected, tolerance))
        << tuned_.DescribeLastPlan();
    EXPECT_THAT(tuned_.DescribeLastPlan(), HasSubstr("1 steps"));
  }

  Program program_;
  std::vector<Feed> feeds_;
  Executor reference_{program_, {}, {.backend = Backend::kReference}};
  Executor tuned_{program_, {}, {.threads = 3}};
};
INSTANTIATE_TEST_SUITE_P(Floats, TileProgramTest,
                         ::testing::Values(DType::kFloat32, DType::kFloat64));

TEST_P(TileProgramTest, TwoOpsInOneLoopRoundAsTheyDoApart) {
  const Var a = Random({1003}), b = Random({1003}), c = Random({1003});
  for (const Binary& first : kArithmetic) {
    for (const Binary& second : kArithmetic) {
      ExpectAsReference(second(first(a, b), c));
      ExpectAsReference(second(c, first(a, b)));
      ExpectAsReference(second(first(a, b), first(b, c)));
    }
  }
}

TEST_P(TileProgramTest, ChoosesByEachComparison) {
  const Var a = Random({1003}, true), b = Random({1003}, true), c = Random({1003});
  for (const Binary& compare : kComparisons) ExpectAsReference(Where(compare(a / a * a, b), c, -c));
}

TEST_P(TileProgramTest, TakesAColumnOnEitherSide) {
  for (const auto& [whole, column] : {std::pair<Shape, Shape>{{700, 3}, {700, 1}},
                                      {{9, 70, 67}, {70, 1}},
                                      {{3, 2, 9001}, {3, 1, 1}}}) {
    const Var x = Random(whole), c = Random(column);
    for (const Binary& op : kArithmetic) {
      ExpectAsReference(op(x, c));
      ExpectAsReference(op(c, x * x) - Flip(c));
    }
  }
}

TEST_P(TileProgramTest, TakesARowOfAnyLength) {
  for (int64_t length : {67, 700, 1024, 9001}) {
    const Var x = Random({100000 / length, length}), row = Random({length});
    ExpectAsReference(x + row);
    ExpectAsReference(Slice(x, {1}, {1}, {kEnd}) * 3);
  }
}

TEST_P(TileProgramTest, SumsAChainOverLeadingAndTrailingAxes) {
  const double tolerance = GetParam() == DType::kFloat32 ? 3e-7 : 1e-14;
  for (const Shape& shape : {Shape{9, 70, 67}, Shape{2, 3, 9001}, Shape{300, 5, 16}}) {
    const Var terms = Abs(Random(shape));
    for (const std::vector<int64_t>& axes : {std::vector<int64_t>{2}, {0, 2}, {1, 2}, {0, 1, 2}}) {
      ExpectAsReference(Sum(terms, axes), tolerance);
    }
  }
}

}  // namespace
}  // namespace opgrad
