#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/descs.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/tests/values.h"

namespace opgrad {

OPGRAD_REGISTER_OP(scale)
    .Doc("factor * x.")
    .Input("X")
    .Input("Offsets", kDuplicable | kOptional)
    .Output("Out")
    .Attr("factor", 1.0, "Not negative.")
    .Range(0)
    .Attr("mode", "plain", "Unused.")
    .OneOf({"plain", "fancy"})
    .Shape([](const OpInfo& op) { return op.shape("X"); })
    .Kernel([]<typename T>(const KernelContext& k) {
      const auto x = k.Input<T>("X");
      for (int64_t i = 0; i < x.size(); ++i) k.Output<T>("Out")[i] = k.Float("factor") * x[i];
    });

// Each kernel reports itself. The fast one declines odd lengths.
template <int kMark>
Call Mark(const KernelContext& k) {
  if (kMark == 2 && k.shape("X").count() % 2 == 1) return {};
  return [out = k.Output<int32_t>("Out")] { out[0] = kMark; };
}
OPGRAD_REGISTER_OP(which_kernel)
    .Input("X")
    .Output("Out")
    .Shape([](const OpInfo&) { return TensorType{DType::kInt32, {}}; })
    .Kernel(Mark<1>);
OPGRAD_REGISTER_KERNEL(which_kernel).FastKernel<DType::kFloat32>(Mark<2>);

struct Counter {
  int binds = 0;
  double offset = 0;
};
OPGRAD_REGISTER_OP(reverse_and_offset)
    .Input("X")
    .Output("Out")
    .Shape([](const OpInfo& op) { return op.shape("X"); })
    .Impure()
    .Kernel([]<typename T>(const KernelContext& k) -> Call {
      Counter& counter = k.Host<Counter>("counter");
      ++counter.binds;
      const auto x = k.Input<T>("X");
      return [&counter, x, out = k.Output<T>("Out"), scratch = k.Scratch<T>(x.size())] {
        std::reverse_copy(x.begin(), x.end(), scratch.begin());
        for (int64_t i = 0; i < x.size(); ++i) out[i] = scratch[i] + counter.offset;
      };
    });

OPGRAD_REGISTER_OP(reports_wanted)
    .Input("X")
    .Output("A")
    .Output("B")
    .Shape([](const OpInfo&) { return std::vector<Shape>(2); })
    .Kernel([]<typename T>(const KernelContext& k) {
      k.Output<T>("A")[0] = k.Output<T>("B")[0] = k.Wanted("A") + 10 * k.Wanted("B");
    });

OPGRAD_REGISTER_OP(throws_in_thread)
    .Input("X")
    .Output("Out")
    .Shape(BroadcastInputs)
    .Kernel([](const KernelContext&) {
      ParallelParts(2, [](int part) {
        if (part == 1) throw std::out_of_range("the solver diverged");
      });
    });

OPGRAD_REGISTER_OP(misreads)
    .Input("X")
    .Output("Out")
    .Shape(BroadcastInputs)
    .Kernel([](const KernelContext& k) { k.Input<double>("X"); });

OPGRAD_REGISTER_OP(endless).Input("X").Output("Out").Body([](Var x) {
  return Apply("endless", {x});
});

OPGRAD_REGISTER_OP(reads_size).Input("X").Output("Out").Body([](Var x) {
  return x * x.size(0).value();
});

namespace {

Var Same(Var x) { return x; }

class Operator : public BackendTest {};
ON_BOTH_BACKENDS(Operator);

TEST_P(Operator, TakesDefaultsAndReadsAnIntegerAsAFloat) {
  const Var x = Input("x", {1, 2});
  EXPECT_THAT(Eval(Apply("scale", {x})), Holds({1, 2}));
  EXPECT_THAT(Eval(Apply("scale", {x}, {{"factor", 3}})), Holds({3, 6}));
}

TEST_P(Operator, ChoosesKernelsByBackEndAndDTypeAndLetsThemDecline) {
  const auto mark = [&](const Var& x) { return Eval(Apply("which_kernel", {x})).item<int>(); };
  EXPECT_EQ(mark(Input("even", {1, 2})), GetParam() == Backend::kCpu ? 2 : 1);
  EXPECT_EQ(mark(Input("odd", {1, 2, 3})), 1);
  EXPECT_EQ(mark(Input("wide", {1, 2}, DType::kFloat64)), 1);
}

TEST_P(Operator, BindsOnceWithScratchMemoryAndAHostObject) {
  const Var y = Apply("reverse_and_offset", {Input("x", {1, 2, 3})});
  Executor executor = MakeExecutor();
  EXPECT_ERROR(executor.Run(feeds_, {y}), "needs the host object \"counter\"");
  int wrong = 0;
  executor.Bind("counter", wrong);
  EXPECT_ERROR(executor.Run(feeds_, {y}), "another type");
  Counter counter;
  executor.Bind("counter", counter);
  EXPECT_THAT(executor.Run(feeds_, {y})[0], Holds({3, 2, 1}));
  counter.offset = 10;
  EXPECT_THAT(executor.Run(feeds_, {y})[0], Holds({13, 12, 11}));
  EXPECT_EQ(counter.binds, 1);
}

TEST_P(Operator, KnowsWhichOutputsAreWantedAndMayWriteTheOthers) {
  const Vars out = ApplyAll("reports_wanted", {Input("x", 0)});
  EXPECT_THAT(Eval(out[0]), Holds(1));
  EXPECT_THAT(Eval(out[1]), Holds(10));
  EXPECT_THAT(Eval(out[0] + out[1]), Holds(22));
}

TEST_P(Operator, TurnsAnExceptionInAThreadIntoAnErrorWithItsPlace) {
  const Var y = Apply("throws_in_thread", {Input("x", 0)});
  const std::string line = std::to_string(__LINE__ - 1);
  EXPECT_ERROR(Eval(y), "op 0 (throws_in_thread, made at operator_test.cc:" + line +
                            "): the solver diverged");
}

TEST_P(Operator, RefusesAKernelThatMisreadsItsInput) {
  EXPECT_ERROR(Eval(Apply("misreads", {Input("x", 0)})), "takes X for float64, but it is float32");
}

TEST(OperatorUse, ChecksAttributes) {
  const Var x = Program().Input("x", {2});
  EXPECT_ERROR(Apply("scale", {x}, {{"facter", 1}}), "Did you mean \"factor\"?");
  EXPECT_ERROR(Apply("scale", {x}, {{"factor", -1}}), "-1 is out of range; it must be at least 0");
  EXPECT_ERROR(Apply("scale", {x}, {{"factor", NAN}}), "out of range");
  EXPECT_ERROR(Apply("scale", {x}, {{"factor", "two"}}), "is float, but it was given the string");
  EXPECT_ERROR(Apply("scale", {x}, {{"factor", {1, 2}}}), "was given the int list [1, 2]");
  EXPECT_ERROR(Apply("scale", {x}, {{"factor", {1, "a"}}}), "all of one kind");
  EXPECT_ERROR(Apply("scale", {x}, {{"mode", "fency"}}), "Did you mean \"fancy\"?");
  EXPECT_ERROR(Apply("cast", {x}), "the attribute \"dtype\" (dtype) is missing");
}

TEST(OperatorUse, ChecksInputs) {
  const Program program;
  const Var x = program.Input("x", {2}), n = program.Input("n", {2}, DType::kInt64);
  EXPECT_ERROR(Apply("scael", {x}), "Did you mean \"scale\"?");
  EXPECT_ERROR(Apply("scale", {Var(), x}), "the input X is missing");
  EXPECT_ERROR(Apply("scale", {Vars{x, x}}), "takes one variable, but was given 2");
  EXPECT_ERROR(Apply("scale", {x, x, x}), "it has 2 input slots");
  EXPECT_ERROR(Apply("scale", {n}), "X \"n\" is int64; it must be float32 or float64");
  EXPECT_ERROR(Apply("scale", {x, n}), "they must have one dtype");
}

TEST(OperatorUse, StopsABodyThatUsesItselfOrReadsAnUnknownSize) {
  const Var x = Program().Input("x", {-1});
  EXPECT_ERROR(Apply("endless", {x}), "Does one use itself?");
  EXPECT_ERROR(Apply("reads_size", {x}), "not known until the program runs");
}

TEST(Registry, DescribesAnOperator) {
  const OpProto proto = ToDesc(GetOp("scale"));
  EXPECT_EQ(proto.doc(), "factor * x.");
  ASSERT_EQ(proto.inputs_size(), 2);
  EXPECT_TRUE(proto.inputs(1).duplicable() && proto.inputs(1).optional());
  EXPECT_EQ(proto.attrs(0).default_value().f(), 1);
  EXPECT_TRUE(proto.attrs(0).has_min() && !proto.attrs(0).has_max());
}

TEST(Registry, RefusesATypeTwiceAndNamesBothPlaces) {
  EXPECT_ERROR(Register(OpBuilder("add").Input("X").Output("Out").Body(Same).record()),
               "already registered at arithmetic.cc");
}

TEST(Registry, RefusesRecordsThatCannotWork) {
  const auto add = [](const OpBuilder& builder) { Register(builder.record()); };
  EXPECT_ERROR(add(OpBuilder("a").Input("X").Body(Same)), "it has no output");
  EXPECT_ERROR(add(OpBuilder("a").Input("X").Output("X").Body(Same)), "declares \"X\" twice");
  EXPECT_ERROR(add(OpBuilder("a").Input("X").Output("Out")), "needs a Body, or a Kernel");
  EXPECT_ERROR(add(OpBuilder("a").Output("Out").Kernel(Mark<1>)), "needs a Shape");
  EXPECT_ERROR(add(OpBuilder("a").Output("Out").Body(Same).Kernel(Mark<1>)),
               "must be a FastKernel");
  EXPECT_ERROR(add(OpBuilder("a").Output("Out").Attr("n", 0, "").Range(1)), "out of range");
  EXPECT_ERROR(add(OpBuilder("a").Example({{"X", {{1}, {2, 3}}}}, {})), "ragged");
  EXPECT_ERROR(add(OpBuilder("scale_grad").Input("X")), "must not declare any");
  EXPECT_ERROR(add(OpBuilder("scael", true).FastKernel(Mark<1>)), "Did you mean \"scale\"?");
  EXPECT_ERROR(add(OpBuilder("scale", true).Impure()), "adds only kernels and samples");
  EXPECT_ERROR(add(OpBuilder("a").Input("X", kShapeOnly).Output("Out").View()), "given and read");
  EXPECT_EQ(FindOp("a"), nullptr);
}

TEST(Registry, TheGradOpOfAnImpureOperatorIsImpure) {
  Register(OpBuilder("moody").Input("X").Output("Out").Body(Same).Impure().record());
  EXPECT_TRUE(Register(OpBuilder("moody_grad").Kernel(Mark<1>).record()).impure);
}

TEST(OperatorUse, RefusesASumsToShapeThatIsNotTheResults) {
  Register(OpBuilder("wrong_sum")
               .Input("X")
               .Output("Out")
               .Shape([](const OpInfo&) { return Shape(); })
               .Kernel([]<typename T>(const KernelContext& k) { k.Output<T>("Out")[0] = 0; })
               .SumsTo([](const OpInfo& op) { return op.shape("X"); })
               .record());
  const Program program;
  const Var y = Apply("wrong_sum", {-program.Input("x", {1000})});
  EXPECT_ERROR(Executor(program).Run({{"x", Tensor::Full({1000}, 1)}}, {y}), "SumsTo shape [1000]");
}

TEST(Registry, RegistersAQueueWholeOrNotAtAll) {
  RegisterQueued();
  QueueRecord(OpBuilder("sound").Input("X").Output("Out").Body(Same).record());
  QueueRecord(OpBuilder("unsound").record());
  EXPECT_ERROR(FindOp("add"), "operator unsound (registered at operator_test.cc");
  EXPECT_EQ(FindOp("sound"), nullptr);
  EXPECT_NE(FindOp("add"), nullptr);
}

}  // namespace
}  // namespace opgrad
