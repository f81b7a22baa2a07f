#include "opgrad/framework/kernel/tile_program.h"

#include <algorithm>
#include <utility>

#include "opgrad/framework/core/threads.h"

namespace opgrad {
namespace {

// Long enough to hide a loop's call, and short enough for a dozen tiles to share 32 KB.
constexpr int64_t kTile = 512;

// Parts begin at multiples of this, so that two threads never write one cache line.
constexpr int64_t kPartUnit = 64;

int64_t Aligned(int64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

bool OnlyLeadingAxesRepeat(const Shape& from, const Shape& to) {
  int64_t rest = from.count();
  for (int back = 1; rest > 1; rest /= from[-back++]) {
    if (from[-back] != to[-back]) return false;
  }
  return true;
}

}  // namespace

TileProgram::Value TileProgram::Read(const TensorType& type, void* const* address) {
  Array& array = arrays_.emplace_back(Array{SizeOf(type.dtype), address});
  if (type.shape.count() != shape_.count()) {
    array.broadcast.emplace(TensorType{type.dtype, shape_}, BroadcastStrides(type.shape, shape_),
                            PackedStrides(shape_));
    if (OnlyLeadingAxesRepeat(type.shape, shape_)) array.period = type.shape.count();
  }
  return static_cast<Value>(arrays_.size() - 1);
}

TileProgram::Value TileProgram::Compute(Loop loop, std::vector<Value> inputs, DType dtype,
                                        void* const* address, std::string place) {
  const auto output = static_cast<Value>(arrays_.size());
  arrays_.push_back({SizeOf(dtype), address});
  instructions_.push_back({std::move(loop), std::move(inputs), output, std::move(place)});
  return output;
}

int64_t TileProgram::Finish() {
  std::vector<size_t> last_use(arrays_.size());
  size_t arity = 0;
  for (size_t i = 0; i < instructions_.size(); ++i) {
    for (Value input : instructions_[i].inputs) last_use[input] = i;
    arity = std::max(arity, instructions_[i].inputs.size());
  }

  // Scratch memory starts with each array's current address, and an instruction's arguments.
  part_bytes_ = Aligned(static_cast<int64_t>((arrays_.size() + arity) * sizeof(void*)));
  const auto reserve = [&](int64_t bytes) {
    return std::exchange(part_bytes_, part_bytes_ + Aligned(bytes));
  };
  int64_t widest = 1;
  for (Array& array : arrays_) {
    if (array.address == nullptr) widest = std::max(widest, array.element_size);
    if (!array.broadcast) continue;
    array.offset =
        reserve((kTile + (array.period <= kTile ? array.period : 0)) * array.element_size);
  }
  std::vector<int64_t> free_tiles;
  for (size_t i = 0; i < instructions_.size(); ++i) {
    if (Array& output = arrays_[instructions_[i].output]; output.address == nullptr) {
      if (free_tiles.empty()) free_tiles.push_back(reserve(kTile * widest));
      output.offset = free_tiles.back();
      free_tiles.pop_back();
    }
    for (Value input : instructions_[i].inputs) {
      if (arrays_[input].address != nullptr || last_use[input] != i) continue;
      free_tiles.push_back(arrays_[input].offset);
      last_use[input] = instructions_.size();
    }
  }
  parts_ =
      PartCount(shape_.count(), 2 * kCheapGrain / static_cast<int64_t>(instructions_.size() + 1));
  return parts_ * part_bytes_;
}

void TileProgram::Run(std::byte* scratch) const {
  const int64_t count = shape_.count();
  if (parts_ == 1) return RunPart(0, count, scratch);
  const int64_t units = (count + kPartUnit - 1) / kPartUnit;
  ParallelParts(parts_, [&](int part) {
    RunPart(PartBegin(units, parts_, part) * kPartUnit,
            std::min(count, PartBegin(units, parts_, part + 1) * kPartUnit),
            scratch + part * part_bytes_);
  });
}

void TileProgram::RunPart(int64_t begin, int64_t end, std::byte* scratch) const {
  void** const at = reinterpret_cast<void**>(scratch);
  void** const arguments = at + arrays_.size();
  for (int64_t first = begin; first < end; first += kTile) {
    const int64_t length = std::min(kTile, end - first);
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const Array& array = arrays_[i];
      std::byte* const tile = scratch + array.offset;
      std::byte* const whole = array.address ? static_cast<std::byte*>(*array.address) : nullptr;
      if (!array.broadcast) {
        at[i] = array.address ? whole + first * array.element_size : tile;
      } else if (array.period != 0 && array.period <= kTile) {
        // A short pattern is laid out once, long enough for a tile to start anywhere in it.
        if (first == begin) {
          array.broadcast->Gather(whole, 0, std::min(end, length + array.period - 1), tile);
        }
        at[i] = tile + first % array.period * array.element_size;
      } else if (array.period != 0 && first % array.period + length <= array.period) {
        at[i] = whole + first % array.period * array.element_size;
      } else {
        array.broadcast->Gather(whole, first, first + length, at[i] = tile);
      }
    }
    for (const Instruction& instruction : instructions_) {
      for (size_t i = 0; i < instruction.inputs.size(); ++i)
        arguments[i] = at[instruction.inputs[i]];
      try {
        instruction.loop(arguments, at[instruction.output], length);
      } catch (...) {
        RethrowAt(instruction.place);
      }
    }
  }
}

}  // namespace opgrad
