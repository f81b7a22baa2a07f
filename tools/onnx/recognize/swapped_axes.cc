#include "opgrad/tools/onnx/recognize/swapped_axes.h"

#include <algorithm>

#include "opgrad/framework/core/text.h"

namespace opgrad::onnx::recognize {
namespace {

// Sizes as text that is equal only where they are: a number, or a value's name and an axis. An
// entry that cannot be followed is empty.
using Symbols = std::vector<std::string>;

Symbols SizesOf(const Source& source, const std::string& name) {
  const Var var = source.var(name);
  Symbols sizes;
  for (int64_t size : var ? var.shape() : Shape()) {
    sizes.push_back(size == kUnknown ? StrCat(name, ":", sizes.size()) : StrCat(size));
  }
  return sizes;
}

Symbols Part(const Symbols& all, int64_t start, int64_t stop) {
  const auto at = [&](int64_t bound) {
    return all.begin() +
           std::clamp<int64_t>(bound < 0 ? bound + std::ssize(all) : bound, 0, std::ssize(all));
  };
  return {at(start), std::max(at(start), at(stop))};
}

// Of a constant, a shape, or a slice of a shape.
Symbols PieceOf(const Source& source, const std::string& name) {
  if (const auto numbers = source.Ints(name)) {
    Symbols sizes;
    for (int64_t number : *numbers) sizes.push_back(StrCat(number));
    return sizes;
  }
  const Node* slice = source.Producer(name, "Slice");
  const bool sliced = slice != nullptr && slice->inputs.size() == 3;
  const Node* shape = source.Producer(sliced ? slice->inputs[0] : name, "Shape");
  if (shape == nullptr || shape->inputs.empty()) return {""};
  Symbols sizes = Part(SizesOf(source, shape->inputs[0]), IntsOf(*shape, "start", {0})[0],
                       IntsOf(*shape, "end", {INT64_MAX})[0]);
  if (!sliced) return sizes;
  const auto start = source.Ints(slice->inputs[1]), stop = source.Ints(slice->inputs[2]);
  if (!start || !stop || start->size() != 1 || stop->size() != 1) return {""};
  return Part(sizes, start->front(), stop->front());
}

Symbols EntriesOf(const Source& source, const std::string& name) {
  const Node* concat = source.Producer(name, "Concat");
  if (concat == nullptr) return PieceOf(source, name);
  Symbols entries;
  for (const std::string& piece : concat->inputs) {
    std::ranges::copy(PieceOf(source, piece), std::back_inserter(entries));
  }
  return entries;
}

}  // namespace

bool FitsSwappedAxes(const Source& source, const std::string& name, Match& match) {
  static const Pattern kSwap = {
      "Reshape", {{"Transpose", {{"Reshape", {"x", "stack"}}}, "transposed"}, "back"}};
  Match found = match;
  if (!source.Fits(name, kSwap, found)) return false;
  const Symbols sizes = SizesOf(source, found["x"]), stack = EntriesOf(source, found["stack"]);
  const std::vector<int64_t> axes =
      IntsOf(*source.Producer(found["transposed"], "Transpose"), "perm", {});
  if (axes != std::vector<int64_t>{0, 2, 1} || sizes.size() < 2 || stack.size() != 3 ||
      Part(stack, 1, 3) != Part(sizes, -2, INT64_MAX)) {
    return false;
  }
  Symbols swapped = sizes;
  std::swap(swapped.end()[-2], swapped.end()[-1]);
  if (EntriesOf(source, found["back"]) != swapped) return false;
  match = found;
  return true;
}

}  // namespace opgrad::onnx::recognize
