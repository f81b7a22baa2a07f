#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "opgrad/framework/core/strided.h"
#include "opgrad/framework/core/tensor.h"
#include "opgrad/framework/kernel/tile_loops.h"
#include "opgrad/framework/kernel/tile_sum.h"
#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

// A list of elementwise loops and sums over one number of elements, run a tile at a time. What
// passes between them stays in the first-level cache, so a chain reads its inputs and writes its
// outputs once. Arrays are at whatever their `*address` is at each run.
class TileProgram {
 public:
  using Value = int;

  explicit TileProgram(int64_t count) : count_(count) {}

  // A strided array with as many elements as the program. Broadcast axes have a stride of 0.
  Value Read(const TensorType& type, const Strides& strides, void* const* address);

  // The loop's result, which is also written to `*address` unless that is null. An exception from
  // the loop becomes an Error that starts with `place`.
  Value Compute(Loop loop, std::vector<Value> inputs, DType dtype, void* const* address,
                std::string place);

  // Writes sums of a float value.
  void Sum(Value input, DType dtype, SumLayout layout, void* const* address);

  // Ends the list, and returns how many bytes of scratch memory each thread needs. The work is cut
  // into `parts` if its size does not ask for more.
  int64_t Finish(int parts);

  void Run(ThreadMemory scratch);

  // Run, for a caller who cuts up the work: Begin, RunRows as an Epilogue, and End.
  void Begin() { ++run_; }
  void RunRows(ThreadMemory scratch, int part, int64_t first, int64_t length, int64_t rows,
               int64_t stride);
  void End(ThreadMemory scratch) const;

 private:
  struct Array {
    enum Kind : uint8_t {
      kTile,     // Lives only in a tile.
      kPacked,   // Used where it lies.
      kPattern,  // Repeats after `period` elements, so it is laid out once.
      kStrided,  // Gathered into a tile, unless that lies within one packed row.
      kColumn,   // Has one element for each `run`, and only those are gathered.
    };

    Kind kind;
    int64_t element_size;
    void* const* address = nullptr;
    int64_t offset = 0;  // Of its tile in a part's scratch memory.
    int64_t period = 0;
    std::optional<StridedCopy> gather;
    int64_t packed_row = 0;  // The length of its rows, if they are packed.
    int64_t run = 1;
    std::optional<StridedCopy> gather_column;
  };

  struct Instruction {
    std::vector<Value> inputs;
    Loop loop;
    Value output = -1;
    std::string place;

    ElementLoop plain_loop = nullptr;  // What `loop` calls, if it is only that.
    ColumnLoop column_loop = nullptr;  // In place of `loop`. The column is the second input.

    std::optional<TileSum> sum;  // In place of a loop.
    void* const* sum_address = nullptr;
    int64_t sum_offset = 0;
  };

  struct alignas(kAlignment) Part {
    int64_t run = 0;  // The last in which it had work.
  };

  void KeepColumns();
  void JoinPairs();
  void ChooseTile();
  int64_t LayOutScratch();

  void* Locate(const Array& array, int64_t first, int64_t length, std::byte* scratch) const;
  void StartPart(std::byte* scratch) const;
  void Prefetch(int64_t begin, int64_t end) const;
  void RunRange(int64_t begin, int64_t end, std::byte* scratch) const;

  int64_t count_;
  std::vector<Array> arrays_;
  std::vector<Instruction> instructions_;
  std::vector<Value> moving_;   // The arrays whose place differs from tile to tile.
  std::vector<Value> streams_;  // Those that are fetched ahead.
  std::vector<Part> threads_;
  int64_t tile_ = 0;
  int parts_ = 1;
  int64_t run_ = 0;
};

}  // namespace opgrad
