#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/nn/kernel/pool.h"

namespace opgrad {
namespace {

// Averaging and its transpose add the same terms, in opposite directions.
template <typename T>
void PlainKernel(const KernelContext& k, bool backward) {
  const PoolGeometry g(k);
  const auto from = k.Input<T>(backward ? "Out@GRAD" : "X");
  const auto to = k.Output<T>(backward ? "X@GRAD" : "Out");
  const SlidingWindow& window = g.window;
  std::vector<long double> sums(to.size());
  g.ForEachWindow([&](int64_t plane, int64_t y, int64_t pixel) {
    const long double count = g.Counted(window.rows, pixel / window.columns.output) *
                              g.Counted(window.columns, pixel % window.columns.output);
    window.ForEachTap(pixel, [&](int64_t source, int64_t) {
      const int64_t x = plane + source * g.x.pixel_stride();
      sums[backward ? x : y] += from[backward ? y : x] / count;
    });
  });
  std::ranges::copy(sums, to.begin());
}

template <int kAxes>
void AvgPool(OpBuilder& record) {
  record.Input("X", kNotInGradient)
      .Output("Out", kNotInGradient)
      .With(PoolAttrs)
      .Attr("count_include_pad", true, "Whether the padding counts, as zeros.")
      .Shape([](const OpInfo& op) { return PoolGeometry(op, kAxes).y.shape(); })
      .Kernel([]<typename T>(const KernelContext& k) { PlainKernel<T>(k, false); })
      .FastKernel(PoolKernel{PoolPass::kAverage});
}

void AvgPoolGrad(OpBuilder& record) {
  record.Kernel([]<typename T>(const KernelContext& k) { PlainKernel<T>(k, true); })
      .FastKernel(PoolKernel{PoolPass::kAverageGrad})
      .Gradient([](const GradContext& op) {
        return Vars{{}, Apply(op.def().forward->type, {op.Grad("X@GRAD")}, op.attrs())};
      });
}

}  // namespace

OPGRAD_REGISTER_OP(avg_pool1d)
    .Doc("avg_pool2d along one axis: X is [N, C, L].")
    .With(AvgPool<1>)
    .Example({{"X", {{{1.0, 3.0, 4.0, 8.0}}}}}, {{"Out", {{{2.0, 6.0}}}}}, {{"kernel_size", 2}})
    .Sample({{"X", Draw({2, 3, 10})}},
            {{"kernel_size", 3}, {"stride", 2}, {"padding", 1}, {"ceil_mode", true}})
    .Invalid({{"X", Draw({1, 1, 2})}}, {{"kernel_size", 3}}, "the window spans 3");

OPGRAD_REGISTER_OP(avg_pool2d)
    .Doc(
        "The mean of each window of X, which is [N, C, H, W]. Sizes are as for conv2d, or rounded "
        "up; what then lies beyond the padding never counts.")
    .With(AvgPool<2>)
    .Example({{"X", {{{{1.0, 5.0, 2.0, 0.0}, {2.0, 4.0, 5.0, 1.0}}}}}}, {{"Out", {{{{3.0, 2.0}}}}}},
             {{"kernel_size", 2}})
    .Sample({{"X", Draw({2, 9, 5, 5})}},
            {{"kernel_size", 3}, {"stride", 2}, {"padding", 1}, {"count_include_pad", false}})
    .Sample({{"X", Draw({2, 4, 3, 21})}}, {{"kernel_size", {3, 2}}, {"channels_last", true}});

OPGRAD_REGISTER_OP(avg_pool1d_grad).With(AvgPoolGrad);
OPGRAD_REGISTER_OP(avg_pool2d_grad).With(AvgPoolGrad);

}  // namespace opgrad
