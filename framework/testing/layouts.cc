#include "opgrad/framework/testing/layouts.h"

#include <cstring>

namespace opgrad::testing {
namespace {

// A copy with these strides, which starts at element `first` of a block of `count`.
Tensor Relaid(const Tensor& tensor, const Strides& strides, int64_t first, int64_t count) {
  if (tensor.count() == 0) return tensor.Clone();
  const int64_t size = SizeOf(tensor.dtype());
  const std::shared_ptr<void> block = Allocate(count * size);
  std::memset(block.get(), 0xFF, count * size);
  Tensor copy = Tensor::Wrap(tensor.type(), static_cast<std::byte*>(block.get()) + first * size,
                             strides, /*writable=*/true, block);
  copy.CopyFrom(tensor);
  return copy;
}

}  // namespace

Tensor ToFortranOrder(const Tensor& tensor) {
  Strides strides;
  int64_t step = 1;
  for (int64_t size : tensor.shape()) {
    strides.push_back(step);
    step *= size;
  }
  return Relaid(tensor, strides, 0, tensor.count());
}

Tensor ToReversedWithGaps(const Tensor& tensor) {
  Strides strides;
  for (int64_t step : PackedStrides(tensor.shape())) strides.push_back(-2 * step);
  return Relaid(tensor, strides, 2 * (tensor.count() - 1), 2 * tensor.count());
}

}  // namespace opgrad::testing
