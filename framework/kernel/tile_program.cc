#include "opgrad/framework/kernel/tile_program.h"

#include <algorithm>
#include <utility>

#include "opgrad/framework/core/threads.h"

namespace opgrad {
namespace {

// Long enough to hide a loop's call, and short enough for a dozen tiles to share 32 KB.
constexpr int64_t kTileLength = 512;

// Parts begin at multiples of this, so that two threads never write one cache line.
constexpr int64_t kPartUnit = 64;

int64_t Aligned(int64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

}  // namespace

TileProgram::Value TileProgram::Read(const TensorType& type, const Strides& strides,
                                     void* const* address) {
  Array& array = arrays_.emplace_back(Array{Array::kPacked, SizeOf(type.dtype), address});
  const StridedWalk<1> walk(type.shape, {strides});
  if (walk.rank() > 1 || (walk.rank() == 1 && walk.steps()[0] != 1)) {
    const auto& outermost = walk.axis(walk.rank() - 1);
    array.period = outermost.steps[0] == 0 ? count_ / outermost.size : count_;
    array.kind =
        array.period <= kTileLength && array.period < count_ ? Array::kPattern : Array::kStrided;
    array.gather.emplace(type, strides, PackedStrides(type.shape));
  }
  return static_cast<Value>(arrays_.size() - 1);
}

TileProgram::Value TileProgram::Compute(Loop loop, std::vector<Value> inputs, DType dtype,
                                        void* const* address, std::string place) {
  const auto output = static_cast<Value>(arrays_.size());
  arrays_.push_back({address == nullptr ? Array::kTile : Array::kPacked, SizeOf(dtype), address});
  instructions_.push_back({std::move(inputs), std::move(loop), output, std::move(place)});
  return output;
}

void TileProgram::Sum(Value input, DType dtype, int64_t period, void* const* address) {
  instructions_.push_back(
      {.inputs = {input}, .sum = TileSum(dtype, period), .sum_address = address});
}

int64_t TileProgram::Finish(int parts) {
  std::vector<size_t> last_use(arrays_.size());
  size_t arity = 0;
  for (size_t i = 0; i < instructions_.size(); ++i) {
    for (Value input : instructions_[i].inputs) last_use[input] = i;
    arity = std::max(arity, instructions_[i].inputs.size());
  }

  // Scratch memory starts with each array's current address, and an instruction's arguments.
  int64_t part_bytes = Aligned(static_cast<int64_t>((arrays_.size() + arity) * sizeof(void*)));
  const auto reserve = [&](int64_t bytes) {
    return std::exchange(part_bytes, part_bytes + Aligned(bytes));
  };
  const int64_t tile = std::min(kTileLength, count_);
  int64_t widest = 1;
  for (Value value = 0; value < arrays_.size(); ++value) {
    Array& array = arrays_[value];
    const int64_t extra = array.kind == Array::kPattern ? array.period : 0;
    if (array.gather) array.offset = reserve((tile + extra) * array.element_size);
    if (array.kind == Array::kTile) widest = std::max(widest, array.element_size);
    if (array.kind != Array::kTile && extra != 1) moving_.push_back(value);
  }
  std::vector<int64_t> free_tiles;
  for (size_t i = 0; i < instructions_.size(); ++i) {
    Instruction& instruction = instructions_[i];
    if (instruction.sum) {
      instruction.sum_offset = reserve(instruction.sum->state_bytes());
    } else if (Array& output = arrays_[instruction.output]; output.kind == Array::kTile) {
      if (free_tiles.empty()) free_tiles.push_back(reserve(tile * widest));
      output.offset = free_tiles.back();
      free_tiles.pop_back();
    }
    for (Value input : instruction.inputs) {
      if (arrays_[input].kind != Array::kTile || last_use[input] != i) continue;
      free_tiles.push_back(arrays_[input].offset);
      last_use[input] = instructions_.size();
    }
  }
  parts_ = PartCount(count_, 2 * kCheapGrain / static_cast<int64_t>(instructions_.size() + 1));
  parts_ = static_cast<int>(std::clamp<int64_t>(count_ / kPartUnit, 1, std::max(parts, parts_)));
  threads_.resize(ThreadCount());
  return part_bytes;
}

void TileProgram::Run(ThreadMemory scratch) {
  const int64_t units = (count_ + kPartUnit - 1) / kPartUnit;
  Begin();
  ParallelParts(parts_, [&](int part) {
    const int64_t begin = PartBegin(units, parts_, part) * kPartUnit;
    const int64_t end = std::min(count_, PartBegin(units, parts_, part + 1) * kPartUnit);
    RunRows(scratch, part, begin, end - begin, 1, 0);
  });
  End(scratch);
}

void TileProgram::RunRows(ThreadMemory scratch, int part, int64_t first, int64_t length,
                          int64_t rows, int64_t stride) {
  if (std::exchange(threads_[part].run, run_) != run_) StartPart(scratch[part]);
  if (length == stride) length *= std::exchange(rows, 1);
  for (; rows > 0; --rows, first += stride) RunRange(first, first + length, scratch[part]);
}

void TileProgram::End(ThreadMemory scratch) const {
  for (const Instruction& instruction : instructions_) {
    if (!instruction.sum) continue;
    std::byte* total = nullptr;
    for (int part = 0; part < threads_.size(); ++part) {
      if (threads_[part].run != run_) continue;
      std::byte* const state = scratch[part] + instruction.sum_offset;
      total == nullptr ? void(total = state) : instruction.sum->Merge(total, state);
    }
    instruction.sum->Finish(total, *instruction.sum_address);
  }
}

void* TileProgram::Locate(const Array& array, int64_t first, int64_t length,
                          std::byte* scratch) const {
  std::byte* const tile = scratch + array.offset;
  if (array.kind == Array::kPattern) {
    const bool power_of_two = (array.period & (array.period - 1)) == 0;
    const int64_t place = power_of_two ? first & (array.period - 1) : first % array.period;
    return tile + place * array.element_size;
  }
  std::byte* const whole = static_cast<std::byte*>(*array.address);
  if (array.kind == Array::kPacked) return whole + first * array.element_size;
  return const_cast<void*>(array.gather->GatherUnlessPacked(whole, first, first + length, tile));
}

void TileProgram::StartPart(std::byte* scratch) const {
  void** const at = reinterpret_cast<void**>(scratch);
  for (size_t i = 0; i < arrays_.size(); ++i) {
    const Array& array = arrays_[i];
    at[i] = scratch + array.offset;
    if (array.kind != Array::kPattern) continue;
    // Long enough for a tile to start anywhere in the period.
    array.gather->Gather(*array.address, 0, std::min(count_, kTileLength + array.period - 1),
                         at[i]);
  }
  for (const Instruction& instruction : instructions_) {
    if (instruction.sum) instruction.sum->Start(scratch + instruction.sum_offset);
  }
}

void TileProgram::RunRange(int64_t begin, int64_t end, std::byte* scratch) const {
  void** const at = reinterpret_cast<void**>(scratch);
  void** const arguments = at + arrays_.size();
  for (int64_t first = begin; first < end; first += kTileLength) {
    const int64_t length = std::min(kTileLength, end - first);
    for (Value value : moving_) at[value] = Locate(arrays_[value], first, length, scratch);
    for (const Instruction& instruction : instructions_) {
      const std::vector<Value>& inputs = instruction.inputs;
      if (instruction.sum) {
        instruction.sum->Add(scratch + instruction.sum_offset, at[inputs[0]], first, length);
        continue;
      }
      for (size_t i = 0; i < inputs.size(); ++i) arguments[i] = at[inputs[i]];
      try {
        instruction.loop(arguments, at[instruction.output], length);
      } catch (...) {
        RethrowAt(instruction.place);
      }
    }
  }
}

}  // namespace opgrad
