#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/nn/softmax_loops.h"
#include "opgrad/operators/reduce/reduce.h"

namespace opgrad {
namespace {

// A scalar counts as a vector of one element, as in PyTorch.
int SoftmaxAxis(const OpInfo& op) {
  return NormalizeAxis(op.Int("axis"), std::max(op.shape("X").rank(), 1));
}

Axes ReducedAxis(const OpInfo& op) {
  return op.shape("X").rank() == 0 ? Axes() : Axes(SoftmaxAxis(op));
}

Var Total(const OpContext& op, const Var& x) { return Sum(x, ReducedAxis(op), true); }

// The shift changes no result, so it needs no gradient.
Var BelowZero(const OpContext& op, const Var& x) {
  const Attrs attrs = ReducedAxis(op).With({{"keepdims", true}, {"allow_empty", true}});
  return x - Apply("max", {StopGradient(x)}, attrs);
}

Lines LinesOf(const OpInfo& op) {
  return op.shape("X").rank() == 0 ? Lines() : Lines::Along(op.shape("X"), SoftmaxAxis(op));
}

// Shares the lines among threads, each of which calls `loop` on the buffers.
template <typename LineLoop, typename... Buffers>
Call BindLines(const KernelContext& k, LineLoop loop, Buffers... buffers) {
  return [=, lines = LinesOf(k)] {
    ParallelFor(lines.count(), SoftmaxGrain(lines),
                [&](int64_t begin, int64_t end) { loop({lines, begin, end}, buffers.data()...); });
  };
}

template <typename T>
Call BindForward(const KernelContext& k, typename SoftmaxLoops<T>::Forward loop) {
  return BindLines(k, loop, k.Input<T>("X"), k.Output<T>("Out"));
}

template <typename T>
Call BindBackward(const KernelContext& k, typename SoftmaxLoops<T>::Backward loop) {
  return BindLines(k, loop, k.Input<T>("Out"), k.Input<T>("Out@GRAD"), k.Output<T>("X@GRAD"));
}

void AlongOneAxis(OpBuilder& record) {
  record.Input("X", kNotInGradient)
      .Output("Out")
      .Attr("axis", -1, "The axis whose probabilities add up to 1.")
      .Shape([](const OpInfo& op) {
        SoftmaxAxis(op);
        return op.shape("X");
      })
      .Sample({{"X", Draw({5, 10})}})
      .Sample({{"X", Draw({2, 150})}})
      .Sample({{"X", Draw({2, 5, 19})}}, {{"axis", 1}})
      .Sample({{"X", Draw({140, 37})}}, {{"axis", 0}})
      .Sample({{"X", Draw({3, 0})}})
      .Sample({{"X", Draw({})}})
      .Invalid({{"X", Draw({2, 3})}}, {{"axis", 2}}, "out of range");
}

}  // namespace

OPGRAD_REGISTER_OP(softmax)
    .Doc(
        "exp(x) / sum(exp(x)) along the axis, without overflow. An entry of -inf gives 0, and a "
        "row of nothing else gives NaN.")
    .With(AlongOneAxis)
    .Body([](const OpContext& op, Var x) {
      const Var exp = Exp(BelowZero(op, x));
      return exp / Total(op, exp);
    })
    .FastKernel([]<typename T>(const KernelContext& k) {
      return BindForward<T>(k, SoftmaxLoops<T>::Get().softmax);
    })
    .Example({{"X", {1.0, 2.0, 3.0}}}, {{"Out", {0.09003057, 0.2447285, 0.665241}}});

OPGRAD_REGISTER_OP(softmax_grad)
    .Body([](const OpContext& op) {
      const Var y = op.Input("Out"), dy = op.Input("Out@GRAD");
      return y * (dy - Total(op, dy * y));
    })
    .FastKernel([]<typename T>(const KernelContext& k) {
      return BindBackward<T>(k, SoftmaxLoops<T>::Get().softmax_grad);
    });

OPGRAD_REGISTER_OP(log_softmax)
    .Doc("x - log(sum(exp(x))) along the axis, without overflow.")
    .With(AlongOneAxis)
    .Body([](const OpContext& op, Var x) {
      const Var shifted = BelowZero(op, x);
      return shifted - Log(Total(op, Exp(shifted)));
    })
    .FastKernel([]<typename T>(const KernelContext& k) {
      return BindForward<T>(k, SoftmaxLoops<T>::Get().log_softmax);
    })
    .Example({{"X", {1.0, 2.0, 3.0}}}, {{"Out", {-2.407606, -1.407606, -0.407606}}});

OPGRAD_REGISTER_OP(log_softmax_grad)
    .Body([](const OpContext& op) {
      const Var dy = op.Input("Out@GRAD");
      return dy - Exp(op.Input("Out")) * Total(op, dy);
    })
    .FastKernel([]<typename T>(const KernelContext& k) {
      return BindBackward<T>(k, SoftmaxLoops<T>::Get().log_softmax_grad);
    });

}  // namespace opgrad
