#pragma once

#include <cstdint>
#include <vector>

#include "opgrad/framework/core/strided.h"
#include "opgrad/framework/core/window.h"
#include "opgrad/framework/registry/kernel.h"

// What the operators that only move elements share.
namespace opgrad {

// Places along one axis: first, first + step, and so on.
struct Stretch {
  int64_t first, count, step = 1;
};

// A kernel that makes Out from windows of X, and from a value.
class WindowKernel {
 public:
  explicit WindowKernel(const KernelContext& k, int output = 0);

  // `from`, a window of X, goes to `to`, a window of Out with the same shape.
  WindowKernel& Copy(const Window& from, const Window& to);

  // Along each axis, Out is that axis's stretches of `from`, one after another. It takes a copy for
  // each combination of stretches.
  WindowKernel& Assemble(const Window& from, const std::vector<std::vector<Stretch>>& axes);

  // All of X goes to `to`, and `value` to the rest of Out.
  WindowKernel& Embed(const Window& to, double value);

  void operator()() const;

 private:
  struct Move {
    StridedCopy copy;
    int64_t from_byte, to_byte;
  };

  void Add(std::vector<Move>& moves, const Window& from, const Window& to) const;
  void Fill(const Window& to);

  TensorType type_;  // Out's.
  Buffer<const std::byte> x_;
  Buffer<std::byte> out_;
  Tensor value_;
  std::vector<Move> fills_, copies_;
};

// An array as [outer, size, inner], where `size` is that of one axis.
struct AroundAxis {
  AroundAxis(const Shape& shape, int64_t axis);

  int64_t outer, size, inner;
};

}  // namespace opgrad
