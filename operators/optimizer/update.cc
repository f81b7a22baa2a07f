#include "opgrad/operators/optimizer/update.h"

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/core/threads.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace opgrad {
namespace {

// While it lives, this thread takes subnormal numbers for zero. A moment whose gradient stays zero
// decays into that range and, by rounding, never leaves it; x86 cores compute there up to a hundred
// times more slowly.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | kFlushResults | kFlushOperands); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushResults = 1 << 15, kFlushOperands = 1 << 6;

  unsigned saved_ = _mm_getcsr();
#endif
};

constexpr std::string_view kOutSuffix = "Out";

std::string InputReplacedBy(const SlotDef& output) {
  return output.name.substr(0, output.name.size() - kOutSuffix.size());
}

std::vector<Shape> UpdatedShapes(const OpInfo& op) {
  const auto like_parameter = [&](std::string_view slot) {
    OPGRAD_REQUIRE(Compatible(op.shape(slot), op.shape("Param")), op.Describe("Param"), " and ",
                   op.Describe(slot), "; they must have one shape.");
    return op.shape("Param");
  };
  like_parameter("Grad");
  for (std::string_view slot : {"LearningRate", "Step"}) {
    OPGRAD_REQUIRE(op.def().InputIndex(slot) < 0 || op.shape(slot).rank() == 0, op.Describe(slot),
                   "; it must be a scalar.");
  }
  std::vector<Shape> shapes;
  for (const SlotDef& output : op.def().outputs) {
    shapes.push_back(like_parameter(InputReplacedBy(output)));
  }
  return shapes;
}

}  // namespace

void DeclareUpdate(OpBuilder& record, std::initializer_list<std::string_view> moments) {
  const auto replaces = [&](std::string_view input) {
    const std::string output = StrCat(input, kOutSuffix);
    record.Output(output).InPlace(output, input);
  };
  record.Input("Param").Input("Grad").Input("LearningRate").Shape(UpdatedShapes);
  replaces("Param");
  for (std::string_view moment : moments) {
    record.Input(moment);
    replaces(moment);
  }
}

void WeightDecay(OpBuilder& record) {
  record.Attr("weight_decay", 0.0, "g is Grad + weight_decay * Param.").Range(0);
}

Var DecayedGradient(const OpContext& op) {
  const double decay = op.Float("weight_decay");
  return decay == 0 ? op.Input("Grad") : op.Input("Grad") + decay * op.Input("Param");
}

Call BindUpdate(const KernelContext& k, UpdateRule rule, const UpdateCoefficients& coefficients,
                const std::function<void(UpdateCoefficients&)>& adjust) {
  std::vector<Buffer<const std::byte>> from;
  std::vector<Buffer<std::byte>> to;
  for (const SlotDef& output : k.def().outputs) {
    from.push_back(k.Input<std::byte>(InputReplacedBy(output)));
    to.push_back(k.Output<std::byte>(output.name));
  }
  const UpdateLoop loop = FindUpdateLoop(rule, k.dtype());
  const int64_t count = k.shape("Param").count();
  Call call;
  VisitDType<kFloats>(k.dtype(), [&]<typename T>() {
    call = [=, gradient = k.Input<T>("Grad"), rate = k.Input<T>("LearningRate")] {
      UpdateCoefficients now = coefficients;
      now.rate = rate[0];
      if (adjust) adjust(now);
      UpdateArrays arrays{gradient.data()};
      for (size_t i = 0; i < from.size(); ++i) {
        arrays.from[i] = from[i].data();
        arrays.to[i] = to[i].data();
      }
      // Threads take whole cache lines, so that no vector straddles two.
      constexpr int64_t kLine = kAlignment / sizeof(T);
      ParallelFor(DivideUp(count, kLine), kCheapGrain / kLine, [&](int64_t begin, int64_t end) {
        [[maybe_unused]] const FlushSubnormals flush;
        loop(now, arrays, begin * kLine, std::min(end * kLine, count));
      });
    };
  });
  return call;
}

}  // namespace opgrad
