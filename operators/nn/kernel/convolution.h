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

// Scratch memory for each part of a kernel's work. A single part's may be large: its own threads
// share it.
template <typename T>
class PartScratch {
 public:
  PartScratch() = default;
  PartScratch(const KernelContext& k, int parts, int64_t count) {
    if (parts == 1) {
      shared_ = k.Scratch<T>(count);
    } else {
      own_ = k.ThreadScratch<T>(count);
    }
  }

  T* operator[](int part) const { return shared_ ? shared_.data() : own_[part]; }

 private:
  Buffer<T> shared_{nullptr, 0};
  ThreadBuffer<T> own_;
};

// These two are for channels last and one group. The first takes 3x3 windows at stride 1, where
// there are enough channels and pixels.
template <typename T>
Call BindWinogradConvolution(const KernelContext& k, const ConvGeometry& g);
template <typename T>
Call BindPatchConvolution(const KernelContext& k, const ConvGeometry& g);

// float32 only. Declines what oneDNN has no tuned code for.
Call BindOneDnnConvolution(const KernelContext& k, const ConvGeometry& g);

// Matrix products with windows unfolded into columns. Takes anything that is not empty.
template <typename T>
Call BindUnfoldedConvolution(const KernelContext& k, const ConvGeometry& g);

template <typename T>
Call BindConvolution(const KernelContext& k, ConvResult result) {
  const ConvGeometry g = ConvGeometry::Of(k, result);
  if (g.x.shape().count() == 0 || g.w.count() == 0) return {};
  k.CountFlops(2.0 * g.y.shape().count() * g.group_inputs() * g.window.taps());
  if (g.x.channels_last && g.groups == 1) {
    if (Call call = BindWinogradConvolution<T>(k, g)) return call;
    return BindPatchConvolution<T>(k, g);
  }
  // oneDNN rounds channels up to whole vectors, which a picture's few would leave mostly empty.
  // Unfolding has nothing better to offer where they come last.
  constexpr int64_t kFewChannels = 4;
  if (std::is_same_v<T, float> && (g.x.channels > kFewChannels || g.x.channels_last)) {
    if (Call call = BindOneDnnConvolution(k, g)) return call;
  }
  return BindUnfoldedConvolution<T>(k, g);
}

}  // namespace opgrad
