#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "opgrad/framework/core/strided.h"
#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

// A list of elementwise loops over one shape, run a tile at a time. What passes between the loops
// stays in the first-level cache, so a chain reads its inputs and writes its outputs once.
class TileProgram {
 public:
  using Value = int;

  explicit TileProgram(const Shape& shape) : shape_(shape) {}

  // An array whose shape broadcasts to the program's, at whatever `*address` is at each run.
  Value Read(const TensorType& type, void* const* address);

  // The loop's result, which is also written to `*address` unless that is null. An exception from
  // the loop becomes an Error that starts with `place`.
  Value Compute(Loop loop, std::vector<Value> inputs, DType dtype, void* const* address,
                std::string place);

  // Ends the list, and returns how many bytes of scratch memory Run needs.
  int64_t Finish();

  void Run(std::byte* scratch) const;

 private:
  struct Array {
    int64_t element_size;
    void* const* address = nullptr;  // Null for a value that lives only in a tile.
    int64_t offset = 0;              // Of its tile in a part's scratch memory.

    // Of a broadcast input. If it only repeats along leading axes, `period` is its length.
    std::optional<StridedCopy> broadcast;
    int64_t period = 0;
  };

  struct Instruction {
    Loop loop;
    std::vector<Value> inputs;
    Value output;
    std::string place;
  };

  void RunPart(int64_t begin, int64_t end, std::byte* scratch) const;

  Shape shape_;
  std::vector<Array> arrays_;
  std::vector<Instruction> instructions_;
  int parts_ = 1;
  int64_t part_bytes_ = 0;
};

}  // namespace opgrad
