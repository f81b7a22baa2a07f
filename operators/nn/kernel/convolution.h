#pragma once

#include "opgrad/framework/registry/kernel.h"
#include "opgrad/operators/nn/conv_geometry.h"

namespace opgrad {

// The memory of a convolution primitive. Of x, w and y, the one that it computes is empty.
template <typename T>
struct ConvBuffers {
  ConvBuffers(const KernelContext& k, ConvResult result)
      : x(result == ConvResult::kX ? Buffer<const T>(nullptr, 0) : k.Input<T>("X")),
        w(result == ConvResult::kW ? Buffer<const T>(nullptr, 0) : k.Input<T>("W")),
        y(result == ConvResult::kY ? Buffer<const T>(nullptr, 0) : k.Input<T>("Y")),
        out(k.Output<T>("Out")) {}

  Buffer<const T> x, w, y;
  Buffer<T> out;
};

// Takes 3x3 windows at stride 1, where there are enough channels and pixels.
template <typename T>
Call BindWinogradConvolution(const KernelContext& k, const ConvGeometry& g);

// float32 only. Declines what oneDNN has no tuned code for.
Call BindOneDnnConvolution(const KernelContext& k, const ConvGeometry& g);

// Matrix products with windows unfolded into columns. Takes anything that is not empty.
template <typename T>
Call BindUnfoldedConvolution(const KernelContext& k, const ConvGeometry& g);

template <typename T>
Call BindConvolution(const KernelContext& k, ConvResult result) {
  const ConvGeometry g = ConvGeometry::Of(k, result);
  if (g.x.shape().count() == 0 || g.w.count() == 0) return {};
  if (Call call = BindWinogradConvolution<T>(k, g)) return call;
  // oneDNN rounds channels up to whole vectors, which a picture's few would leave mostly empty.
  constexpr int64_t kFewChannels = 4;
  if (std::is_same_v<T, float> && g.x.channels > kFewChannels) {
    if (Call call = BindOneDnnConvolution(k, g)) return call;
  }
  return BindUnfoldedConvolution<T>(k, g);
}

}  // namespace opgrad
