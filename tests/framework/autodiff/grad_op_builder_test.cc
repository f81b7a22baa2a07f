#include "opgrad/framework/autodiff/grad_op_builder.h"

#include <map>

#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/io/program_file.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tests/values.h"

namespace opgrad {

// Most of these are only described, never run.
void Unused(const KernelContext&) { Fail("this kernel is not meant to run."); }
template <int kOutputs>
std::vector<Shape> Scalars(const OpInfo&) {
  return std::vector<Shape>(kOutputs);
}

OPGRAD_REGISTER_OP(pair)
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Attr("gain", 1.0, "")
    .Shape(Scalars<1>)
    .Kernel(Unused);
OPGRAD_REGISTER_OP(pair_grad).Kernel(Unused);

OPGRAD_REGISTER_OP(many)
    .Input("In1")
    .Input("In2", kDuplicable)
    .Input("In3")
    .Output("Out1")
    .Output("Out2", kDuplicable)
    .Shape(Scalars<3>)
    .Kernel(Unused);
OPGRAD_REGISTER_OP(many_grad).Kernel(Unused);

OPGRAD_REGISTER_OP(forgetful)
    .Input("In1")
    .Input("In2", kDuplicable | kNotInGradient)
    .Input("In3")
    .Output("Out1")
    .Output("Out2", kDuplicable | kNotInGradient)
    .Shape(Scalars<3>)
    .Kernel(Unused);
OPGRAD_REGISTER_OP(forgetful_grad).Kernel(Unused);

OPGRAD_REGISTER_OP(marked)
    .Input("X")
    .Input("Weight", kNoGradient)
    .Input("Label", kAnyDType)
    .Input("Bias", kOptional)
    .Output("Out")
    .Output("Saved", kIntermediate)
    .Output("Count")
    .Shape([](const OpInfo&) { return std::vector<TensorType>{{}, {}, {DType::kInt64}}; })
    .Kernel(Unused);
OPGRAD_REGISTER_OP(marked_grad).Kernel(Unused);

// The sum of all elements of a list. Its grad op sees neither inputs nor output.
OPGRAD_REGISTER_OP(total)
    .Input("X", kDuplicable | kNotInGradient)
    .Output("Out", kNotInGradient)
    .Body([](const OpContext& op) { return Sum(op.Input("X", 0)) + Sum(op.Input("X", 1)); });
OPGRAD_REGISTER_OP(total_grad).Kernel([]<typename T>(const KernelContext& k) {
  for (int i = 0; i < k.Count("X@GRAD"); ++i) {
    for (T& value : k.Output<T>("X@GRAD", i))
      value = k.Input<T>("Out@GRAD")[0] + k.Wanted("X@GRAD", 1 - i);
  }
});

namespace {

using Slots = std::map<std::string, std::vector<std::string>>;

Slots Read(const google::protobuf::RepeatedPtrField<OpDesc::Slot>& descs) {
  Slots slots;
  for (const OpDesc::Slot& slot : descs) {
    slots[slot.parameter()].assign(slot.arguments().begin(), slot.arguments().end());
  }
  return slots;
}

OpDesc Describe(const std::string& type, const Slots& inputs, const Slots& outputs) {
  OpDesc desc;
  desc.set_type(type);
  for (const Slots* side : {&inputs, &outputs}) {
    for (const auto& [name, vars] : *side) {
      OpDesc::Slot& slot = side == &inputs ? *desc.add_inputs() : *desc.add_outputs();
      slot.set_parameter(name);
      slot.mutable_arguments()->Add(vars.begin(), vars.end());
    }
  }
  return desc;
}

class GradOpBuilder : public ::testing::Test {
 protected:
  GradOpBuilder() {
    for (const char* name : {"a", "b", "c", "d"}) program_.Input(name, {});
    program_.Input("n", {}, DType::kInt64);
  }

  OpDesc OnlyGradOp(const OpDesc& forward, const std::set<std::string>& no_grad_set = {}) {
    const std::vector<OpDesc> ops = BuildGradOps(forward, program_, no_grad_set);
    EXPECT_EQ(ops.size(), 1);
    return ops.at(0);
  }

  static OpDesc Pair() { return Describe("pair", {{"X", {"a"}}, {"Y", {"b"}}}, {{"Out", {"y"}}}); }
  static OpDesc WithLists(const std::string& type) {
    return Describe(type, {{"In1", {"a"}}, {"In2", {"b", "c"}}, {"In3", {"d"}}},
                    {{"Out1", {"p"}}, {"Out2", {"q", "r"}}});
  }

  Program program_;
};

TEST_F(GradOpBuilder, TwoInputsAndOneOutputGiveFourAndTwoSlots) {
  OpDesc forward = Pair();
  forward.add_attrs()->set_name("gain");
  forward.mutable_attrs(0)->set_f(2.5);
  const OpDesc grad = OnlyGradOp(forward);
  EXPECT_EQ(grad.type(), "pair_grad");
  EXPECT_EQ(Read(grad.inputs()),
            (Slots{{"X", {"a"}}, {"Y", {"b"}}, {"Out", {"y"}}, {"Out@GRAD", {"y@GRAD"}}}));
  EXPECT_EQ(Read(grad.outputs()), (Slots{{"X@GRAD", {"a@GRAD"}}, {"Y@GRAD", {"b@GRAD"}}}));
  ASSERT_EQ(grad.attrs_size(), 1);
  EXPECT_EQ(grad.attrs(0).f(), 2.5);
}

TEST_F(GradOpBuilder, ThreeInputsAndTwoOutputsGiveSevenAndThreeSlotsInOrder) {
  const OpDesc grad = OnlyGradOp(WithLists("many"));
  EXPECT_EQ(grad.inputs_size(), 7);
  EXPECT_EQ(Read(grad.inputs())["Out2@GRAD"], (std::vector<std::string>{"q@GRAD", "r@GRAD"}));
  EXPECT_EQ(Read(grad.outputs()), (Slots{{"In1@GRAD", {"a@GRAD"}},
                                         {"In2@GRAD", {"b@GRAD", "c@GRAD"}},
                                         {"In3@GRAD", {"d@GRAD"}}}));
}

TEST_F(GradOpBuilder, WithholdsValuesThatAreNotInGradientButKeepsTheirGradients) {
  const OpDesc grad = OnlyGradOp(WithLists("forgetful"));
  EXPECT_EQ(Read(grad.inputs()), (Slots{{"In1", {"a"}},
                                        {"In3", {"d"}},
                                        {"Out1", {"p"}},
                                        {"Out1@GRAD", {"p@GRAD"}},
                                        {"Out2@GRAD", {"q@GRAD", "r@GRAD"}}}));
  EXPECT_EQ(grad.outputs_size(), 3);
  EXPECT_EQ(Read(grad.withheld()), (Slots{{"In2", {"b", "c"}}}));
}

TEST_F(GradOpBuilder, SkipsNoGradientIntegerIntermediateAndAbsentSlots) {
  const OpDesc grad =
      OnlyGradOp(Describe("marked", {{"X", {"a"}}, {"Weight", {"b"}}, {"Label", {"n"}}},
                          {{"Out", {"y"}}, {"Saved", {"s"}}, {"Count", {"k"}}}));
  EXPECT_EQ(Read(grad.inputs()), (Slots{{"X", {"a"}},
                                        {"Weight", {"b"}},
                                        {"Label", {"n"}},
                                        {"Out", {"y"}},
                                        {"Saved", {"s"}},
                                        {"Count", {"k"}},
                                        {"Out@GRAD", {"y@GRAD"}}}));
  EXPECT_EQ(Read(grad.outputs()), (Slots{{"X@GRAD", {"a@GRAD"}}}));
}

TEST_F(GradOpBuilder, LeavesOutVariablesInTheNoGradSetOrWithStopGradient) {
  EXPECT_EQ(Read(OnlyGradOp(Pair(), {"a"}).outputs()), (Slots{{"Y@GRAD", {"b@GRAD"}}}));
  program_.var("b").set_stop_gradient(true);
  EXPECT_EQ(Read(OnlyGradOp(Pair()).outputs()), (Slots{{"X@GRAD", {"a@GRAD"}}}));
  EXPECT_TRUE(BuildGradOps(Pair(), program_, {"a"}).empty());
}

TEST_F(GradOpBuilder, KeepsEveryPositionOfAPartlyWantedList) {
  EXPECT_EQ(Read(OnlyGradOp(WithLists("many"), {"a", "b", "d"}).outputs()),
            (Slots{{"In2@GRAD", {"b@GRAD", "c@GRAD"}}}));
}

TEST_F(GradOpBuilder, SumsTheContributionsToAVariableThatIsReadTwice) {
  const std::vector<OpDesc> ops =
      BuildGradOps(Describe("pair", {{"X", {"a"}}, {"Y", {"a"}}}, {{"Out", {"y"}}}), program_);
  ASSERT_EQ(ops.size(), 2);
  EXPECT_EQ(Read(ops[0].outputs()),
            (Slots{{"X@GRAD", {"a@GRAD@part0"}}, {"Y@GRAD", {"a@GRAD@part1"}}}));
  EXPECT_EQ(ops[1].type(), "add_n");
  EXPECT_EQ(Read(ops[1].outputs()), (Slots{{"Out", {"a@GRAD"}}}));
}

TEST_F(GradOpBuilder, GivesOpsOfARuleOrABodyThatRunWhenAppended) {
  const OpDesc first = Describe("reciprocal", {{"X", {"a"}}}, {{"Out", {"h"}}});
  const OpDesc second = Describe("tanh", {{"X", {"h"}}}, {{"Out", {"y"}}});
  AppendOp(program_, first);
  AppendOp(program_, second);
  program_.Input("y@GRAD", {});
  for (const OpDesc& forward : {second, first}) {
    for (const OpDesc& op : BuildGradOps(forward, program_)) AppendOp(program_, op);
  }
  const auto result =
      Executor(program_).Run({{"a", Tensor::Of(2)}, {"y@GRAD", Tensor::Of(3)}}, {"a@GRAD"});
  EXPECT_THAT(result[0], Holds(-0.75 / std::pow(std::cosh(0.5), 2)));
}

TEST_F(GradOpBuilder, AWithheldInputStillShapesItsGradientAfterARoundTrip) {
  const Var u = program_.Input("u", {-1}), v = program_.Input("v", {2});
  Grad(Apply("total", {{u, v}}), {u}, {.grad_outputs = {program_.var("a")}});
  const Program read = ParseProgram(ToString(program_));
  // The kernel adds 1 if the other gradient is wanted. v is not needed, so it is not fed.
  EXPECT_THAT(
      Executor(read).Run({{"u", Tensor::Of({5, 6, 7})}, {"a", Tensor::Of(4)}}, {"u@GRAD"})[0],
      Holds({4, 4, 4}));
  EXPECT_ERROR(BuildGradOps(*ToDesc(read).ops().rbegin(), read), "total is first order only");
}

TEST_F(GradOpBuilder, RefusesWhatItCannotDescribe) {
  EXPECT_ERROR(BuildGradOps(Describe("tanh", {{"X", {"e"}}}, {}), program_), "no variable \"e\"");
  EXPECT_ERROR(BuildGradOps(Describe("many", {{"In1", {"a"}}, {"In2", {"b"}}, {"In3", {"c"}}},
                                     {{"Out1", {"p"}}}),
                            program_),
               "Name every output");
}

}  // namespace
}  // namespace opgrad
