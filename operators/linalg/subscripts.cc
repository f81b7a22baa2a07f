#include "opgrad/operators/linalg/subscripts.h"

#include <algorithm>

namespace opgrad {
namespace {

constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kEllipsis = "...";
constexpr size_t kNowhere = std::string::npos;

std::vector<std::string> SplitAtCommas(std::string_view text) {
  std::vector<std::string> terms(1);
  for (char c : text) c == ',' ? void(terms.emplace_back()) : terms.back().push_back(c);
  return terms;
}

// `term`, with `labels` in place of its ellipsis if it has one.
std::string SpellOut(std::string term, std::string_view labels) {
  const size_t at = term.find(kEllipsis);
  return at == kNowhere ? term : term.replace(at, kEllipsis.size(), labels);
}

std::string LettersOf(const std::string& term) {
  std::string letters = SpellOut(term, "");
  OPGRAD_REQUIRE(letters.find_first_not_of(kLetters) == kNowhere, "the term ", Quoted(term),
                 " of `subscripts` may hold only letters and one \"...\".");
  return letters;
}

// How many axes of an input its ellipsis stands for.
size_t CountUnnamed(const OpInfo& op, int input, const std::string& term) {
  const size_t rank = op.shape("X", input).rank(), named = LettersOf(term).size();
  OPGRAD_REQUIRE(named == rank || (named < rank && named < term.size()), op.Describe("X", input),
                 ", but its term ", Quoted(term), " names ", named, " axes.");
  return rank - named;
}

void NoteSizes(const OpInfo& op, int input, const std::string& labels,
               std::map<char, int64_t>& sizes) {
  const Shape& shape = op.shape("X", input);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto first = static_cast<int>(labels.find(labels[axis]));
    OPGRAD_REQUIRE(Compatible(shape[first], shape[axis]), op.Describe("X", input), "; axes ", first,
                   " and ", axis, " share a label, so they must have one size.");
    int64_t& size = sizes.try_emplace(labels[axis], 1).first->second;
    OPGRAD_REQUIRE(CanBroadcast({size}, {shape[axis]}), op.Describe("X", input), "; in ",
                   Quoted(op.String("subscripts")), " its axis ", axis, " meets one of size ", size,
                   ", so they must be equal, or either must be 1.");
    size = Broadcast({size}, {shape[axis]})[0];
  }
}

std::string Filter(std::string_view labels, std::string_view others, bool in_others) {
  std::string result;
  for (char label : labels) {
    if (HasLabel(others, label) == in_others && !HasLabel(result, label)) result += label;
  }
  return result;
}

}  // namespace

Subscripts::Subscripts(const OpInfo& op) {
  std::string text = op.String("subscripts");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  inputs = SplitAtCommas(left);
  OPGRAD_REQUIRE(inputs.size() == op.Count("X"), Quoted(text), " has terms for ", inputs.size(),
                 " inputs, but there are ", op.Count("X"), ".");

  std::vector<size_t> unnamed;
  for (int i = 0; i < inputs.size(); ++i) unnamed.push_back(CountUnnamed(op, i, inputs[i]));
  const size_t most = std::ranges::max(unnamed);
  const std::string batch = LabelsNotIn(kLetters, text).substr(0, most);
  OPGRAD_REQUIRE(batch.size() == most, Quoted(text), " stands for more than ", kLetters.size(),
                 " different axes.");
  for (int i = 0; i < inputs.size(); ++i) {
    inputs[i] = SpellOut(inputs[i], batch.substr(most - unnamed[i]));
    NoteSizes(op, i, inputs[i], sizes);
  }

  if (arrow == kNowhere) {
    output = batch;
    for (char label : kLetters) {
      if (std::ranges::count(left, label) == 1) output += label;
    }
    return;
  }
  const std::string right = text.substr(arrow + 2), letters = LettersOf(right);
  OPGRAD_REQUIRE(LabelsIn(letters, left) == letters, "in ", Quoted(text),
                 ", each label of the output must come once, and from an input.");
  OPGRAD_REQUIRE(most == 0 || letters != right, "in ", Quoted(text), ", \"...\" stands for ", most,
                 " axes, so the output needs one too.");
  output = SpellOut(right, batch);
}

Shape Subscripts::ShapeOf(std::string_view labels) const {
  Shape shape;
  for (char label : labels) shape.push_back(sizes.at(label));
  return shape;
}

std::string LabelsIn(std::string_view labels, std::string_view others) {
  return Filter(labels, others, true);
}

std::string LabelsNotIn(std::string_view labels, std::string_view others) {
  return Filter(labels, others, false);
}

}  // namespace opgrad
