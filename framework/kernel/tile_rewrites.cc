// How a TileProgram trades its instructions for the loops of tile_loops.h.

#include <algorithm>
#include <ranges>
#include <utility>

#include "opgrad/framework/kernel/tile_program.h"

namespace opgrad {

// A column stays one if each of its readers has a loop that takes it so.
void TileProgram::KeepColumns() {
  for (Value value = 0; value < arrays_.size(); ++value) {
    if (!arrays_[value].gather_column) continue;
    const auto loop_of = [value](const Instruction& reader) -> ColumnLoop {
      if (reader.column_loop != nullptr || std::ranges::count(reader.inputs, value) != 1) return {};
      return FindColumnLoop(reader.plain_loop, reader.inputs[0] == value ? 0 : 1);
    };
    auto readers = instructions_ | std::views::filter([value](const Instruction& each) {
                     return std::ranges::count(each.inputs, value) > 0;
                   });
    if (!std::ranges::all_of(readers, loop_of)) continue;
    arrays_[value].kind = Array::kColumn;
    for (Instruction& reader : readers) {
      reader.column_loop = loop_of(reader);
      reader.plain_loop = nullptr;
      if (reader.inputs[0] == value) std::swap(reader.inputs[0], reader.inputs[1]);
    }
  }
}

// An instruction whose tile has one reader moves into that. It does not pass one that writes
// memory, which may be the memory of its inputs.
void TileProgram::JoinPairs() {
  std::vector<int> readers(arrays_.size());
  for (const Instruction& instruction : instructions_) {
    for (Value input : instruction.inputs) ++readers[input];
  }
  std::vector<Instruction*> movable(arrays_.size());
  for (Instruction& second : instructions_) {
    for (int slot = 0; slot < second.inputs.size() && second.plain_loop != nullptr; ++slot) {
      Instruction* const first = movable[second.inputs[slot]];
      if (first == nullptr) continue;
      const ElementLoop joined = JoinedLoop(first->plain_loop, second.plain_loop, slot);
      if (joined == nullptr) continue;
      second.plain_loop = joined;
      second.inputs.erase(second.inputs.begin() + slot);
      second.inputs.insert(second.inputs.begin(), first->inputs.begin(), first->inputs.end());
      *first = {};
      break;
    }
    if (second.sum) continue;
    if (arrays_[second.output].kind != Array::kTile) {
      std::ranges::fill(movable, nullptr);
    } else if (readers[second.output] == 1) {
      movable[second.output] = &second;
    }
  }
  std::erase_if(instructions_,
                [](const Instruction& each) { return each.output < 0 && !each.sum; });
}

}  // namespace opgrad
