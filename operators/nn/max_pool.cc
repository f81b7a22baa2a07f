#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/nn/kernel/pool.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

template <typename T>
void FindMaxima(const KernelContext& k) {
  const PoolGeometry g(k);
  const auto x = k.Input<T>("X");
  const auto out = k.Output<int64_t>("Out");
  g.ForEachWindow([&](int64_t plane, int64_t at, int64_t pixel) {
    const auto value = [&](int64_t source) { return x[plane + source * g.x.pixel_stride()]; };
    int64_t best = -1;
    g.window.ForEachTap(pixel, [&](int64_t source, int64_t) {
      if (best < 0 || (!std::isnan(value(best)) && !(value(source) <= value(best)))) best = source;
    });
    out[at] = best;
  });
}

template <int kAxes>
void MaxPool(OpBuilder& record) {
  record.Input("X")
      .With(PoolAttrs)
      .With(DilationAttr)
      .Output("Out", kNotInGradient)
      .Accepts(kNumbers)
      .Shape([](const OpInfo& op) { return PoolGeometry(op, kAxes).y.shape(); })
      .Body([](const OpContext& op, Var x) {
        const int axis = Images(op, "X").first_spatial_axis();
        const auto flat = [&](const Var& images) {
          return Flatten(images, axis, axis + kAxes - 1);
        };
        const Var indices = Apply("max_pool_indices", {x}, op.attrs());
        return Reshape(TakeAlongAxis(flat(x), flat(indices), axis), indices.sizes());
      })
      .FastKernel(PoolKernel{PoolPass::kMax});
}

}  // namespace

OPGRAD_REGISTER_OP(max_pool_indices)
    .Doc(
        "Where max_pool1d or max_pool2d finds each result: an int64 position in X's flattened "
        "spatial axes.")
    .Input("X")
    .With(PoolAttrs)
    .With(DilationAttr)
    .Output("Out")
    .Shape([](const OpInfo& op) { return TensorType{DType::kInt64, PoolGeometry(op).y.shape()}; })
    .Kernel<kNumbers>([]<typename T>(const KernelContext& k) { FindMaxima<T>(k); })
    .FastKernel(PoolKernel{PoolPass::kMaxPosition})
    .NotDifferentiable()
    .Example({{"X", {{{1.0, 4.0, 3.0, 2.0}}}}}, {{"Out", {{{1, 2}}}}}, {{"kernel_size", 2}})
    .Sample({{"X", Draw({2, 3, 7, 6})}}, {{"kernel_size", 3}, {"stride", 2}, {"padding", 1}})
    .Sample({{"X", Draw({2, 5, 4, 19})}}, {{"kernel_size", 2}, {"channels_last", true}});

OPGRAD_REGISTER_OP(max_pool1d)
    .Doc("max_pool2d along one axis: X is [N, C, L].")
    .With(MaxPool<1>)
    .Example({{"X", {{{1.0, 4.0, 3.0, 2.0}}}}}, {{"Out", {{{4.0, 3.0}}}}}, {{"kernel_size", 2}})
    .Sample({{"X", Draw({2, 3, 37})}}, {{"kernel_size", 2}})
    .Sample({{"X", Draw({2, 3, 11})}},
            {{"kernel_size", 3}, {"stride", 2}, {"padding", 1}, {"dilation", 2}})
    .Invalid({{"X", Draw({1, 1, 4})}}, {{"kernel_size", 2}, {"padding", 2}}, "must be less");

OPGRAD_REGISTER_OP(max_pool2d)
    .Doc(
        "The largest element of each window of X, which is [N, C, H, W]. The padding never wins, "
        "and NaN always does. The gradient goes to the first winner in row-major order; among "
        "several NaNs, PyTorch takes the last. Sizes are as for conv2d, or rounded up.")
    .With(MaxPool<2>)
    .Example({{"X", {{{{1.0, 5.0, 2.0, 0.0}, {3.0, 4.0, 6.0, 1.0}}}}}}, {{"Out", {{{{5.0, 6.0}}}}}},
             {{"kernel_size", 2}})
    .Sample({{"X", Draw({1, 2, 4, 38})}}, {{"kernel_size", 2}})
    .Sample({{"X", Draw({2, 2, 5, 9})}}, {{"kernel_size", 2}})
    .Sample({{"X", Draw({2, 4, 6, 19})}}, {{"kernel_size", 2}, {"channels_last", true}})
    .Sample({{"X", Draw({2, 9, 4, 5})}}, {{"kernel_size", 2}, {"ceil_mode", true}})
    .Sample({{"X", Draw({1, 4, 3, 21})}},
            {{"kernel_size", {3, 2}}, {"stride", 1}, {"padding", 1}, {"channels_last", true}})
    .Invalid({{"X", Draw({1, 4, 4})}}, {{"kernel_size", 2}}, "and 2 more");

// These find the winners again, which costs about what storing and loading their positions would.
OPGRAD_REGISTER_OP(max_pool1d_grad).Body(GradientOfBody).FastKernel(PoolKernel{PoolPass::kMaxGrad});
OPGRAD_REGISTER_OP(max_pool2d_grad).Body(GradientOfBody).FastKernel(PoolKernel{PoolPass::kMaxGrad});

}  // namespace opgrad
