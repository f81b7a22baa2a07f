#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using DetTest = BackendTest;
ON_BOTH_BACKENDS(DetTest);

// The sizes span scalars, one vector and several.
TEST_P(DetTest, CofactorsAndTheMatrixMultiplyToTheDeterminant) {
  for (int64_t size : {2, 5, 7, 8, 13, 21}) {
    const Var x = Input(StrCat("x", size),
                        Init::Uniform(-1, 1).Make({DType::kFloat64, {3, size, size}}, {0, 1}),
                        DType::kFloat64);
    const Var product = Gemm(x, Grad(Sum(Det(x)), {x})[0], false, true);
    const Var identity = Tril(Triu(OnesLike(x)));
    EXPECT_THAT(Eval(product / Unsqueeze(Det(x), {1, 2})), Holds(Eval(identity), 1e-10)) << size;
  }
}

TEST_P(DetTest, KeepsTheSignOfSwapsAndPassesOnWhatIsNotFinite) {
  const Var diagonal = Input("diagonal", {{{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}},
                                          {{1, 1, 1, 1, 0, 1, 1, 1, 0, 1, 1}},
                                          {{1, 1, 1, 1, 1, 1, 1, 1, INFINITY, 1, 1}},
                                          {{0, 0, 0, 1, 1, 1, 1, 1, 1, NAN, 1}}});
  const Var x = Flip(Tril(Triu(BroadcastTo(diagonal, {4, 11, 11}))), 1);
  EXPECT_THAT(Eval(Det(x)), Holds({-39916800, 0, -INFINITY, NAN}));
}

}  // namespace
}  // namespace opgrad
