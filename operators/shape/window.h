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

// A kernel that makes Out from windows of X.
class WindowKernel {
 public:
  explicit WindowKernel(const KernelContext& k, int output = 0);

  // `from`, a window of X, goes to `to`, a window of Out with the same shape.
  WindowKernel& Copy(const Window& from, const Window& to);

  // Along each axis, Out is that axis's stretches of `from`, one after another. It takes a copy for
  // each combination of stretches.
  WindowKernel& Assemble(const Window& from, const std::vector<std::vector<Stretch>>& axes);

  void operator()() const;

 private:
  struct Move {
    StridedCopy copy;
    int64_t from_byte, to_byte;
  };

  TensorType type_;  // Out's.
  Buffer<const std::byte> x_;
  Buffer<std::byte> out_;
  std::vector<Move> copies_;
};

// A kernel that writes all of X to `to`, a window of Out, and `value` to the rest.
Call BindEmbedding(const KernelContext& k, const Window& to, double value);

}  // namespace opgrad
