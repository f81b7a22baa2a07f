#pragma once

#include <optional>
#include <vector>

#include "opgrad/framework/core/window.h"
#include "opgrad/framework/kernel/tile_sum.h"
#include "opgrad/framework/planner/bind.h"

namespace opgrad {

// Where elements lie: in the memory of the variable `root`, from `offset` bytes on.
struct Memory {
  VarId root;
  int64_t offset = 0;
};

inline bool IsRead(const KernelBuffer& buffer) {
  return buffer.used &&
         (buffer.role == KernelBuffer::kInput || buffer.role == KernelBuffer::kPrepared);
}

// A piece of work before fusion: an op, or a copy of an input in the form that a reader needs.
struct Task {
  enum Kind : uint8_t {
    kKernel,
    kCopy,
    kPrepare,
    kLoop,  // Can be fused.
    kSum,   // Can end a fused chain, and has a kernel otherwise.
  };

  struct Read {
    Memory memory;
    std::optional<Window> window;  // How a loop or a copy walks the memory.

    // Whether element i of the task is element i of `root`, for all its elements. Only then can the
    // value pass in a tile.
    bool aligned = false;

    // What a kPrepare makes of the memory, or the form in which a kernel reads state.
    std::shared_ptr<const Preparation> preparation;
  };

  Kind kind;
  const OpNode* op;
  Implementation implementation;
  std::vector<Read> reads;  // A kernel has one for each buffer that IsRead.
  std::vector<VarId> writes;
  int64_t count = 0;  // The elements that a loop or a sum walks, or that an epilogue would.
  int parts = 1;      // The threads that have a share of its data.
  bool takes_epilogue = false;
  SumLayout sum;
};

}  // namespace opgrad
