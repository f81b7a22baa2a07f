// Operators that are wrong on purpose. CheckOperator must catch each, and blame the right slot.

#include <gmock/gmock.h>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/framework/testing/op_check.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Most operators here are meant to be a * b * b.
void Declare(OpBuilder& op) {
  op.Doc("a * b * b.").Input("A").Input("B").Output("Out");
  op.Example({{"A", {1.0, 2.0, 3.0}}, {"B", {2.0, 3.0, -1.0}}}, {{"Out", {4.0, 18.0, 3.0}}});
}

void Composite(OpBuilder& op) {
  op.With(Declare).Body([](Var a, Var b) { return a * b * b; });
}

Vars Right(const GradContext& op, const Var& for_b = {}) {
  const Var dy = op.Grad("Out"), a = op.Input("A"), b = op.Input("B");
  return {dy * b * b, for_b ? for_b : 2 * dy * a * b};
}

Var RightForB(const GradContext& op) { return Right(op)[1]; }

Shape SameShapes(const OpInfo& op) {
  OPGRAD_REQUIRE(Compatible(op.shape("A"), op.shape("B")), "A and B must have one shape.");
  return op.shape("A");
}

template <typename T>
struct Arrays {
  explicit Arrays(const KernelContext& k)
      : a(k.Input<T>("A")), b(k.Input<T>("B")), out(k.Output<T>("Out")) {}

  void Compute(int64_t begin, int64_t end) const {
    for (int64_t i = begin; i < end; ++i) out[i] = a[i] * b[i] * b[i];
  }
  void Compute() const { Compute(0, out.size()); }

  Buffer<const T> a, b;
  Buffer<T> out;
};

using Doubles = Arrays<double>;

void Primitive(OpBuilder& op) {
  op.With(Declare).Shape(SameShapes);
  op.Kernel([]<typename T>(const KernelContext& k) { Arrays<T>(k).Compute(); });
}

// The kernel of a `_grad` operator.
template <typename T>
void Backward(const KernelContext& k) {
  const auto a = k.Input<T>("A"), b = k.Input<T>("B"), dy = k.Input<T>("Out@GRAD");
  for (int64_t i = 0; i < dy.size(); ++i) {
    if (k.Wanted("A@GRAD")) k.Output<T>("A@GRAD")[i] = dy[i] * b[i] * b[i];
    if (k.Wanted("B@GRAD")) k.Output<T>("B@GRAD")[i] = 2 * dy[i] * a[i] * b[i];
  }
}

using Define = void (*)(OpBuilder&);

struct Fault {
  const char* type;
  Check check;
  const char* slot;
  const char* message;
  Define define;
  Define define_grad = nullptr;
};

void PrintTo(const Fault& fault, std::ostream* out) { *out << fault.type; }

template <Var (*kForB)(const GradContext&)>
void RuleForB(OpBuilder& op) {
  op.With(Composite).Gradient([](const GradContext& g) { return Right(g, kForB(g)); });
}

// Runs the right kernel, and then does harm.
template <void (*kHarm)(const Doubles&)>
void KernelThen(OpBuilder& op) {
  op.With(Composite).Shape(SameShapes).FastKernel<DType::kFloat64>([](const KernelContext& k) {
    Doubles(k).Compute();
    kHarm(Doubles(k));
  });
}

template <Call (*kBind)(const KernelContext&)>
void BoundKernel(OpBuilder& op) {
  op.With(Composite).Shape(SameShapes).FastKernel<DType::kFloat64>(kBind);
}

// It has no Domain, and is NaN for every random value.
void RootFromFive(OpBuilder& op) {
  op.Doc("sqrt(x - 5).").Input("X").Output("Out").Body([](Var x) { return Sqrt(x - 5); });
}

Var WrongSign(const GradContext& op) { return -RightForB(op); }
Var OnePercentMore(const GradContext& op) { return 1.01 * RightForB(op); }
Var Zero(const GradContext& op) { return ZerosLike(op.Input("B")); }
Var NotANumber(const GradContext& op) { return RightForB(op) * NAN; }
Var Permuted(const GradContext& op) {
  return 2 * Flip(op.Grad("Out")) * op.Input("A") * op.Input("B");
}
Var OneWrongElement(const GradContext& op) {
  const Var b = op.Input("B");
  const Var place = Reshape(Arange(op.program(), 0, b.count()), b.sizes());
  return Where(Equal(place, 7345), 1.01 * RightForB(op), RightForB(op));
}
Var RightOnlyOnce(const GradContext& op) {
  return 2 * op.Grad("Out") * op.Input("A") * StopGradient(op.Input("B"));
}
Var CutFromOutputGradient(const GradContext& op) {
  return 2 * StopGradient(op.Grad("Out")) * op.Input("A") * op.Input("B");
}
Var WrongInFloat32(const GradContext& op) {
  return op.dtype() == DType::kFloat32 ? OnePercentMore(op) : RightForB(op);
}
Var NeedsTheOther(const GradContext& op) { return op.Wanted("A") ? RightForB(op) : Zero(op); }

void SpoilTail(const Doubles& x) {
  for (int64_t i = x.out.size() / 16 * 16; i > 0 && i < x.out.size(); ++i) x.out[i] = x.a[i];
}
void WritePastEnd(const Doubles& x) { x.out[x.out.size()] = 0; }
void WriteBeforeStart(const Doubles& x) { x.out[-1] = 0; }
void ModifyInput(const Doubles& x) { const_cast<double&>(x.b[0]) += 1; }
void ReadPastEnd(const Doubles& x) { x.out[0] += 0 * x.a[x.a.size()]; }
void LoseDigits(const Doubles& x) { x.out[0] = static_cast<float>(x.out[0]); }

Call SkipsLast(const KernelContext& k) {
  return [x = Doubles(k)] { x.Compute(0, x.out.size() - 1); };
}
Call ReadsLastAxis(const KernelContext& k) {
  return [x = Doubles(k), count = k.shape("A")[-1]] { x.Compute(0, count); };
}
Call WrongInSecondThread(const KernelContext& k) {
  return [x = Doubles(k)] {
    ParallelFor(x.out.size(), kCheapGrain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) x.out[i] = x.a[i - begin] * x.b[i] * x.b[i];
    });
  };
}
Call TrustsScratch(const KernelContext& k) {
  return [x = Doubles(k), zero = k.Scratch<double>(1)] {
    x.Compute();
    x.out[0] += zero[0];
  };
}
Call OverrunsScratch(const KernelContext& k) {
  return [x = Doubles(k), scratch = k.Scratch<double>(2)] {
    x.Compute();
    scratch[2] = 0;
  };
}
Call WritesBeforeReading(const KernelContext& k) {
  return [x = Doubles(k)] {
    for (int64_t i = 0; i < x.out.size(); ++i) {
      x.out[i] = x.b[i] * x.b[i];
      x.out[i] *= x.a[i];
    }
  };
}

constexpr Fault kGradientFaults[] = {
    {"wrong_sign", Check::kGradient, "B", "finite differences", RuleForB<WrongSign>},
    {"factor", Check::kGradient, "B", "finite differences", RuleForB<OnePercentMore>},
    {"zero_gradient", Check::kGradient, "B", "is 0, but", RuleForB<Zero>},
    {"nan_gradient", Check::kGradient, "B", "nan, but", RuleForB<NotANumber>},
    {"permuted", Check::kGradient, "B", "finite differences", RuleForB<Permuted>},
    {"float32_factor", Check::kGradient, "B", "B float32", RuleForB<WrongInFloat32>},
    {"one_element", Check::kGradient, "B", "at [73, 45]",
     [](OpBuilder& op) {
       op.With(RuleForB<OneWrongElement>);
       op.Sample({{"A", Draw({100, 100}, 1, 2)}, {"B", Draw({100, 100}, 1, 2)}});
     }},
    {"small_beside_large", Check::kGradient, "A", "finite differences",
     [](OpBuilder& op) {
       op.With(Composite).Broadcasts().Gradient(
           [](const GradContext& g) { return Vars{1.01 * Right(g)[0], RightForB(g)}; });
       op.Sample({{"A", Draw({1}, 1e3, 2e3)}, {"B", Draw({5000}, 1e-6, 2e-6)}});
     }},
    {"missed_broadcast_sum", Check::kGradient, "B", "finite differences",
     [](OpBuilder& op) {
       op.With(Composite).Gradient([](const GradContext& g, Var, Var, Var a, Var b) {
         return Right(g, a.rank() > b.rank() ? Gather(RightForB(g), 0) : Var());
       });
       op.Sample({{"A", Draw({4, 3})}, {"B", Draw({3})}});
     }},
    {"overwrites", Check::kGradient, "Table", "at [1]",
     [](OpBuilder& op) {
       op.Doc("Rows of a table.").Input("Table").Input("Ids", kIndices).Output("Out");
       op.Body([](Var table, Var ids) { return Gather(table, ids); });
       op.Gradient(
           [](Var dy, Var, Var table, Var ids) { return Scatter(ZerosLike(table), ids, dy); });
       op.Example({{"Table", {5.0, 6.0}}, {"Ids", {1, 0, 1}}}, {{"Out", {6.0, 5.0, 6.0}}});
     }},
    {"partly_outside_domain", Check::kGradient, "X", "finite differences",
     [](OpBuilder& op) {
       op.Doc("x * log(x).").Input("X").Output("Out").Body([](Var x) { return x * Log(x); });
       op.Gradient([](Var dy, Var, Var x) { return dy * Log(x); });
       op.Example({{"X", {1.0, 2.0}}}, {{"Out", {0.0, 1.386294}}});
     }},
    {"zero_outside_domain", Check::kGradient, "X", "is 0, but",
     [](OpBuilder& op) {
       op.With(RootFromFive).Gradient([](Var, Var, Var x) { return ZerosLike(x); });
       op.Example({{"X", {6.0, 9.0}}}, {{"Out", {1.0, 2.0}}});
     }},
    {"right_but_for_its_domain", Check::kGradient, "X", "need a Domain",
     [](OpBuilder& op) {
       op.Doc("log(x).").Input("X").Output("Out").Body([](Var x) { return Log(x); });
       op.Gradient([](Var dy, Var, Var x) { return dy / x; });
       op.Example({{"X", 1.0}}, {{"Out", 0.0}}).Sample({{"X", {-1.0, 2.0}}});
     }},
    {"never_inside_domain", Check::kGradient, "", "Give it a Domain",
     [](OpBuilder& op) { op.With(RootFromFive).Example({{"X", 5.0}}, {{"Out", 0.0}}); }},
    {"second_order_only", Check::kSecondOrder, "B", "second-order", RuleForB<RightOnlyOnce>},
    {"forward_mode", Check::kForwardMode, "B", "forward-mode", RuleForB<CutFromOutputGradient>},
    {"needs_other_gradient", Check::kSubsets, "B", "only the gradient of B",
     RuleForB<NeedsTheOther>},
};

constexpr Fault kKernelFaults[] = {
    {"vector_tail", Check::kKernels, "Out", "but should be", KernelThen<SpoilTail>},
    {"two_threads", Check::kKernels, "Out", "on 2 threads", BoundKernel<WrongInSecondThread>},
    {"past_the_end", Check::kKernels, "Out", "past its end", KernelThen<WritePastEnd>},
    {"before_the_start", Check::kKernels, "Out", "before its start", KernelThen<WriteBeforeStart>},
    {"modified_input", Check::kKernels, "B", "is modified", KernelThen<ModifyInput>},
    {"reads_past_the_end", Check::kKernels, "Out", "beyond an input", KernelThen<ReadPastEnd>},
    {"float32_inside", Check::kKernels, "Out", "but should be", KernelThen<LoseDigits>},
    {"needs_an_axis", Check::kKernels, "", "made 0-d", BoundKernel<ReadsLastAxis>},
    {"unwritten", Check::kKernels, "Out", "not written at [2]", BoundKernel<SkipsLast>},
    {"dirty_scratch", Check::kKernels, "Out", "scratch", BoundKernel<TrustsScratch>},
    {"scratch_overrun", Check::kKernels, "scratch memory", "past its end",
     BoundKernel<OverrunsScratch>},
    {"not_in_place", Check::kKernels, "Out", "run in place",
     [](OpBuilder& op) { op.With(BoundKernel<WritesBeforeReading>).InPlace("Out", "A"); }},
    {"adds_to_gradient", Check::kKernels, "A", "A@GRAD", Primitive,
     [](OpBuilder& op) {
       op.Kernel([]<typename T>(const KernelContext& k) {
         const T before = k.Output<T>("A@GRAD")[0];
         Backward<T>(k);
         k.Output<T>("A@GRAD")[0] += before;
       });
     }},
    {"skips_lone_gradient", Check::kKernels, "B", "only B@GRAD wanted", Primitive,
     [](OpBuilder& op) {
       op.Kernel([]<typename T>(const KernelContext& k) {
         if (k.Wanted("A@GRAD")) Backward<T>(k);
       });
     }},
};

constexpr Fault kRecordFaults[] = {
    {"no_text", Check::kRecord, "", "no text", [](OpBuilder& op) { op.With(Composite).Doc(""); }},
    {"no_gradient", Check::kRecord, "", "no gradient", Primitive},
    {"no_example", Check::kRecord, "", "no Example",
     [](OpBuilder& op) { op.Doc("x.").Input("X").Output("Out").View().NotDifferentiable(); }},
    {"wrong_example", Check::kExamples, "Out", "should be 4.001",
     [](OpBuilder& op) { op.With(Composite).Example({{"A", 1.0}, {"B", 2.0}}, {{"Out", 4.001}}); }},
    {"accepts_invalid", Check::kInvalid, "", "does not refuse",
     [](OpBuilder& op) {
       op.With(Composite).Invalid({{"A", 1.0}, {"B", {2.0}}}, {}, "one shape");
     }},
    {"counts_unknown_size", Check::kShapes, "", "declared as A [-1]",
     [](OpBuilder& op) {
       op.With(Composite).Shape([](const OpInfo& info) {
         const Shape& shape = info.shape("A");
         return shape.rank() == 1 ? Shape{std::abs(shape[0])} : shape;
       });
     }},
};

OpReport Checked(const std::string& type, Define define, Define define_grad = nullptr,
                 OpCheckOptions options = {}) {
  if (FindOp(type) == nullptr) {
    Register(OpBuilder(type).With(define).record());
    if (define_grad != nullptr) Register(OpBuilder(type + "_grad").With(define_grad).record());
  }
  options.threads = 2;
  return CheckOperator(type, options);
}

class PlantedFault : public ::testing::TestWithParam<Fault> {};

TEST_P(PlantedFault, IsCaughtAndBlamed) {
  const Fault& fault = GetParam();
  for (uint64_t seed = DefaultSeed(); seed < DefaultSeed() + 5; ++seed) {
    const OpReport report = Checked(fault.type, fault.define, fault.define_grad, {.seed = seed});
    const auto failure = std::ranges::find(report.failures, fault.check, &OpFailure::check);
    ASSERT_NE(failure, report.failures.end()) << report;
    EXPECT_EQ(failure->slot, fault.slot) << report;
    EXPECT_THAT(failure->message, HasSubstr(fault.message));
  }
}

const auto kName = [](const auto& test) { return std::string(test.param.type); };
INSTANTIATE_TEST_SUITE_P(Gradient, PlantedFault, ::testing::ValuesIn(kGradientFaults), kName);
INSTANTIATE_TEST_SUITE_P(Kernel, PlantedFault, ::testing::ValuesIn(kKernelFaults), kName);
INSTANTIATE_TEST_SUITE_P(Record, PlantedFault, ::testing::ValuesIn(kRecordFaults), kName);

TEST(CheckOperator, PassesTheSameOperatorsWithoutTheirFaults) {
  const OpReport report = Checked("right_rule", RuleForB<RightForB>);
  EXPECT_TRUE(report) << report;
  EXPECT_TRUE(report.Ran(Check::kSecondOrder) && report.Ran(Check::kForwardMode));
  const OpReport kernel = Checked("right_kernel", BoundKernel<WritesBeforeReading>);
  EXPECT_TRUE(kernel) << kernel;
}

TEST(CheckOperator, SaysFirstOrderOnly) {
  const OpReport report = Checked("first_order", Primitive, [](OpBuilder& op) {
    op.Kernel([]<typename T>(const KernelContext& k) { Backward<T>(k); });
  });
  EXPECT_TRUE(report && report.Ran(Check::kGradient) && !report.Ran(Check::kSecondOrder)) << report;
  EXPECT_THAT(report.notes, ElementsAre("first order only"));
  EXPECT_EQ(CheckOperator("first_order_grad").type, "first_order");
}

TEST(CheckOperator, SaysFloat32OnlyAndShowsATolerance) {
  const OpReport report = Checked("rough", [](OpBuilder& op) {
    op.With(RuleForB<OnePercentMore>).Accepts(DType::kFloat32).Tolerance(0.5);
  });
  EXPECT_TRUE(report) << report;
  EXPECT_THAT(report.notes, ElementsAre("float32 only", "tolerance 0.5"));
}

TEST(CheckOperator, RunsAKernelOnItsHostObject) {
  const Define define = [](OpBuilder& op) {
    op.With(Declare).Shape(SameShapes).Impure().NotDifferentiable();
    op.Kernel<DType::kFloat64>([](const KernelContext& k) {
      ++k.Host<int>("calls");
      Doubles(k).Compute();
    });
  };
  EXPECT_TRUE(Checked("hosted", define).skipped);
  int replaced = 0, calls = 0;
  const OpReport report = Checked("hosted", define, nullptr,
                                  OpCheckOptions().Bind("calls", replaced).Bind("calls", calls));
  EXPECT_EQ(replaced, 0);
  EXPECT_TRUE(report && !report.skipped && calls > 0) << report;
}

TEST(CheckOperator, PassesOperatorsWithKinksOverManySeeds) {
  for (const char* type : {"relu", "max", "remainder"}) {
    for (uint64_t seed = 0; seed < 20; ++seed) {
      const OpReport report = CheckOperator(type, {.seed = seed, .threads = 1});
      ASSERT_TRUE(report && report.Ran(Check::kSecondOrder)) << report;
    }
  }
}

}  // namespace
}  // namespace opgrad::testing
