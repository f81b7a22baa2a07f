// Sequences and optional values. They exist only at import, as lists of Vars.

#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

// The position in an input, or else the last one. `room` is 1 where the end is a position too.
int64_t Position(const Call& n, size_t input, int64_t room) {
  const int64_t length = std::ssize(n.Sequence(0));
  const int64_t given =
      n.Has(input) ? n.Require(n[input], "its position").item<int64_t>() : length + room - 1;
  OPGRAD_REQUIRE(given >= -length && given < length + room, "position ", given,
                 " is out of range for a sequence of ", length, ".");
  return given < 0 ? given + length : given;
}

Values Construct(Call& n) {
  n.Tensors();
  return {Value::Sequence(n.inputs())};
}

Values Insert(Call& n) {
  Values items = n.Sequence(0);
  n.Unroll(std::ssize(items) / 64);
  items.insert(items.begin() + Position(n, 2, 1), {n[1], n.ElementAt(1)});
  return {Value::Sequence(items)};
}

Values Erase(Call& n) {
  Values items = n.Sequence(0);
  items.erase(items.begin() + Position(n, 1, 0));
  return {Value::Sequence(items)};
}

Values Join(Call& n) {
  Vars parts;
  for (const Value& item : n.Sequence(0)) parts.push_back(item.var);
  OPGRAD_REQUIRE(!parts.empty(), "its sequence is empty.");
  const int64_t axis = n.Int("axis");
  return {
      {n.Bool("new_axis") ? Stack(parts, axis) : Concat(parts, axis), n.Sequence(0)[0].element}};
}

Values Cut(Call& n) {
  const int64_t axis = n.Int("axis", 0);
  Sizes sizes;
  if (n.Has(1) && n[1].rank() > 0) {
    sizes = n.SizesIn(n[1]);
  } else {
    const int64_t part = n.Has(1) ? n.Require(n[1], "the size of its parts").item<int64_t>() : 1;
    OPGRAD_REQUIRE(part > 0, "its parts must not be empty.");
    const int64_t whole = n.Require(n[0].size(axis), "the number of its parts");
    n.Unroll(whole / part);
    sizes.assign(whole / part, part);
    if (whole % part != 0) sizes.emplace_back(whole % part);
  }
  const bool keeps_axis = n.Has(1) || n.Bool("keepdims", true);
  Values items;
  for (const Var& part : sizes.empty() ? Vars() : SplitSizes(n[0], sizes, axis)) {
    items.emplace_back(keeps_axis ? part : Squeeze(part, axis), n.ElementAt(0));
  }
  return {Value::Sequence(items)};
}

Values Map(Call& n) {
  const size_t length = n.Sequence(0).size();
  std::vector<Values> columns(n.Attr("body", NodeAttr::kGraph).graphs[0].outputs.size());
  for (size_t item = 0; item < length; ++item) {
    Values inputs = n.inputs();
    for (Value& input : inputs) {
      if (!input.sequence) continue;
      OPGRAD_REQUIRE(input.sequence->size() == length, "its sequences differ in length.");
      input = Value((*input.sequence)[item]);
    }
    const Values results = n.Run("body", inputs);
    for (size_t i = 0; i < columns.size(); ++i) {
      OPGRAD_REQUIRE(results[i].var, "its body must give tensors.");
      columns[i].push_back(results[i]);
    }
  }
  Values sequences;
  for (const Values& column : columns) sequences.push_back(Value::Sequence(column));
  return sequences;
}

Values Same(Call& n) { return {n.Has(0) ? n.inputs()[0] : Value()}; }

const Converters kSequences = {
    {"ConcatFromSequence", 1, "axis new_axis", Join},
    {"Identity", 1, "", Same},
    {"Optional", 1, "type", Same},
    {"OptionalGetElement", 1, "", Same},
    {"OptionalHasElement", 1, "", [](Call& n) { return n.Constant(n.Has(0), DType::kBool); }},
    {"SequenceAt", 2, "", [](Call& n) { return Values{n.Sequence(0)[Position(n, 1, 0)]}; }},
    {"SequenceConstruct", kAnyNumber, "", Construct},
    {"SequenceEmpty", 0, "dtype", [](Call&) { return Values{Value::Sequence({})}; }},
    {"SequenceErase", 2, "", Erase},
    {"SequenceInsert", 3, "", Insert},
    {"SequenceLength", 1, "",
     [](Call& n) { return n.Constant(n.Sequence(0).size(), DType::kInt64); }},
    {"SequenceMap", kAnyNumber, "body", Map},
    {"SplitToSequence", 2, "axis keepdims", Cut},
};

}  // namespace
}  // namespace opgrad::onnx
