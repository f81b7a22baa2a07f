#pragma once

#include <optional>
#include <vector>

#include "opgrad/framework/core/window.h"
#include "opgrad/framework/planner/bind.h"

namespace opgrad {

// Where elements lie: in the memory of the variable `root`, from `offset` bytes on.
struct Memory {
  VarId root;
  int64_t offset = 0;
};

// A piece of work before fusion: an op, or a copy that packs a window for a reader that needs it
// so.
struct Task {
  enum Kind : uint8_t {
    kKernel,
    kCopy,
    kLoop,  // Can be fused.
    kSum,   // Can end a fused chain, and has a kernel otherwise.
  };

  struct Read {
    Memory memory;
    std::optional<Window> window;  // How a loop or a copy walks the memory.

    // Whether element i of the task is element i of `root`, for all its elements. Only then can the
    // value pass in a tile.
    bool aligned = false;
  };

  Kind kind;
  const OpNode* op;
  Implementation implementation;
  std::vector<Read> reads;  // A kernel has one for each input buffer that it uses.
  std::vector<VarId> writes;
  int64_t count = 0;   // The elements that a loop or a sum walks.
  int64_t period = 0;  // A sum's number of results.
};

}  // namespace opgrad
