#include "opgrad/framework/show/outline.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/errors.h"

namespace opgrad {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

// The types of the ops in this role, without constants.
std::string TypesIn(const Program& program, OpRole role) {
  const Graph& graph = program.graph();
  const Outline outline(graph);
  std::vector<std::string> types;
  for (int index = 0; index < graph.ops.size(); ++index) {
    const std::string& type = graph.ops[index].def->type;
    if (outline.RoleOf(index) == role && type != "constant") types.push_back(type);
  }
  return Join(types, " ");
}

TEST(Listing, GivesShapesCountsAndPlaces) {
  const Program program = ParseProgram(R"(
    vars { name: "x" shape: [-1, 500] }
    vars { name: "größe" shape: [500, 3] init { constant: 1 } }
    vars { name: "last total" dtype: float32 trainable: false init { constant: 0 } }
    ops { type: "matmul" inputs { parameter: "X" arguments: "x" }
          inputs { parameter: "Y" arguments: "größe" } outputs { parameter: "Out" arguments: "y" } }
    ops { type: "sum" inputs { parameter: "X" arguments: "y" } attrs { name: "keepdims" b: false }
          attrs { name: "axis" ints: [0, 1] } outputs { parameter: "Out" arguments: "a\nb" } }
    updates { state: "last total" value: "a\nb" })",
                                       "p.txt");
  EXPECT_EQ(Listing(program), R"(inputs
  x             float32 [-1, 500]
parameters
  größe         float32 [500, 3]   1,500
other state
  "last total"  float32 []             1

forward
  0  y       float32 [-1, 3]  = matmul(x, größe)     p.txt:5
  1  "a\nb"  float32 []       = sum(y, axis=[0, 1])  p.txt:7

replaced by "assign"
  "last total"  <- "a\nb"

2 ops
1,500 parameters in 1 tensor (5.9 KiB)
1 other state value in 1 tensor (4 bytes)
)");
}

TEST(Listing, ShowsSmallConstantsWhereTheyAreRead) {
  const Program program;
  const Var x = program.Input("x", {100});
  (0.5 - x) * program.Constant(Tensor::Full({100}, 2), DType::kFloat32);
  EXPECT_THAT(Listing(program),
              AllOf(HasSubstr("= subtract(0.5, x)"), HasSubstr(", constant [100])"),
                    Not(HasSubstr("= constant"))));
  EXPECT_EQ(Listing(Program()), "0 ops\n");
}

TEST(Roles, DoNotDependOnNamesAndSurviveAFile) {
  const Program program;
  const Var w = program.Parameter("w", Tensor::Of(1)), total = program.State("total", {});
  const Var loss = Exp(program.Input("x", {}) * w).Named("loss@GRAD");
  Assign(w, w - 0.5 * Grad(loss, {w})[0].Named("slope"));
  Assign(total, total + Sqrt(loss));
  for (const Program& form : {program, ParseProgram(ToString(program))}) {
    EXPECT_EQ(TypesIn(form, OpRole::kForward), "multiply exp sqrt");
    EXPECT_EQ(TypesIn(form, OpRole::kBackward), "multiply multiply");
    EXPECT_EQ(TypesIn(form, OpRole::kUpdate), "multiply subtract add");
  }
}

TEST(Roles, KeepAnOptimizerOutOfTheForwardPassEvenWithoutItsUpdates) {
  const Program program;
  Minimize(Sum(Linear(program.Input("x", {-1, 2}), 3)), Adam{});
  EXPECT_EQ(TypesIn(program, OpRole::kForward), "matmul add sum");
  EXPECT_EQ(TypesIn(program.ForInference(), OpRole::kForward), "matmul add sum");
}

TEST(Roles, CountForwardModeAsForward) {
  const Program program;
  const Var x = program.Input("x", {});
  Jvp(Exp(x), {x}, {x});
  EXPECT_EQ(TypesIn(program, OpRole::kBackward), "");
}

TEST(Dot, PutsBackwardAndUpdateOpsInTheRowOfTheirForwardOp) {
  const Program program;
  const Var w = program.Parameter("w", Tensor::Of(1));
  Assign(w, w - Grad(Exp(program.Input("x", {}) * w), {w})[0]);
  EXPECT_THAT(ToDot(program),
              AllOf(ContainsRegex("n1 \\[class=forward[^\n]*\n[^\n]*<b>multiply</b>"),
                    ContainsRegex("n4 \\[class=backward[^\n]*\n[^\n]*<b>multiply</b>"),
                    ContainsRegex("n5 \\[class=update[^\n]*\n[^\n]*<b>subtract</b>"),
                    HasSubstr("{ rank=same; n1; n4; n5 }"), HasSubstr("n4 -> n5 "),
                    ContainsRegex("n4 -> n3 [^\n]*dir=back")));
}

TEST(Dot, EscapesBytesThatAreNoText) {
  const Program program;
  program.Input("a\xff<\xc3", {});
  EXPECT_THAT(ToDot(program), HasSubstr(R"(<b>a\\xff&lt;\\xc3</b>)"));
}

TEST(Dot, GivesSizesNoBoxes) {
  const Program program;
  const Var x = program.Input("x", {-1, 6});
  Reshape(x, {x.size(0) * 3, 2});
  EXPECT_THAT(ToDot(program), AllOf(HasSubstr("Shape=[?, 2]"), Not(HasSubstr("size_of"))));
}

}  // namespace
}  // namespace opgrad
