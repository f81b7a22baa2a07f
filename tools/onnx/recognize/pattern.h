#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "opgrad/framework/graph/var.h"
#include "opgrad/tools/onnx/import/known_values.h"
#include "opgrad/tools/onnx/model.h"

namespace opgrad::onnx::recognize {

// How a value is computed. Add and Mul match with their inputs in either order, and nodes that
// change nothing are looked through.
struct Pattern {
  enum Kind : uint8_t { kAny, kNumber, kNode, kEither };

  // Any value. A label that occurs twice stands for one value.
  Pattern(const char* label) : kind(kAny), label(label) {}

  // A constant of one element that equals `number` but for rounding.
  Pattern(double number) : kind(kNumber), number(number) {}

  // The output of a node of this type whose first inputs match.
  Pattern(std::string type, std::vector<Pattern> inputs, std::string label = "")
      : kind(kNode), label(std::move(label)), type(std::move(type)), parts(std::move(inputs)) {}

  static Pattern Either(std::vector<Pattern> choices);

  Kind kind;
  std::string label;
  std::string type;
  double number = 0;
  std::vector<Pattern> parts;
};

struct Match {
  // The name of the value with this label.
  const std::string& operator[](const std::string& label) const { return labelled.at(label); }

  std::map<std::string, std::string> labelled;
  std::vector<std::string> inner;  // Every value that the match has taken apart or relied on.
};

// A graph that is being imported. Its nodes may refer to anything, since none is checked yet.
class Source {
 public:
  // `lookup` gives a value's Var, or an empty one if it has none yet.
  using Lookup = std::function<Var(const std::string&)>;

  Source(const Model& model, Lookup lookup, KnownValues& known);

  int64_t opset() const { return opset_; }
  Var var(const std::string& name) const { return lookup_(name); }

  // The node that writes a value, if it is ONNX's own operator of this type.
  const Node* Producer(const std::string& name, std::string_view type) const;

  // The node that reads a value, if there is just one besides those that read its shape.
  const Node* OnlyReader(const std::string& name) const;

  // Of a value that follows from constants and fixed sizes.
  std::optional<double> Number(const std::string& name) const;
  std::optional<std::vector<int64_t>> Ints(const std::string& name) const;

  // Adds to `match` if the value fits, and leaves it alone otherwise.
  bool Fits(const std::string& name, const Pattern& pattern, Match& match) const;

 private:
  std::optional<Tensor> Constant(const std::string& name) const;
  std::string Origin(std::string name, Match& match) const;
  bool Extend(const std::string& name, const Pattern& pattern, Match& match) const;

  int64_t opset_;
  Lookup lookup_;
  KnownValues& known_;
  std::unordered_map<std::string, const Node*> producers_;
  std::unordered_multimap<std::string, const Node*> readers_;
};

// A node's attribute of integers, or `fallback` if it has none.
std::vector<int64_t> IntsOf(const Node& node, std::string_view name,
                            const std::vector<int64_t>& fallback);

// The axes that a Reduce node names, if they are known and it keeps them. Otherwise none.
std::vector<int64_t> KeptAxes(const Source& source, const Node& node);

}  // namespace opgrad::onnx::recognize
