#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/graph/graph.h"

namespace opgrad {

enum class OpRole : uint8_t { kForward, kBackward, kUpdate };

std::string ToString(OpRole role);

// What the listing and the picture both need to know about a program.
class Outline {
 public:
  explicit Outline(const Graph& graph);

  // A backward op bears a mark. An update op serves only to compute new state.
  OpRole RoleOf(int op) const { return roles_[op]; }

  // The index of the first op that reads it, or -1.
  int FirstReader(VarId var) const { return first_readers_[var]; }

  // The states that it replaces.
  const std::vector<VarId>& Replaces(VarId var) const { return replaces_[var]; }

  // Whether the user chose its name.
  bool IsNamed(VarId var) const;

  // Whether it is a nameless constant that ops read, and so best shown among their inputs.
  bool IsLiteral(VarId var) const;

  // "1,024 parameters in 2 tensors (4.0 KiB)", or the same of other state. Empty if there is none.
  std::string StateTotal(bool trainable) const;

 private:
  bool IsLeftByOptimizer(const OpNode& op) const;
  void FindUpdateOps();

  const Graph& graph_;
  std::vector<OpRole> roles_;
  std::vector<int> first_readers_;
  std::vector<std::vector<VarId>> replaces_;
};

// "1,024", and "1 op" or "1,024 ops".
std::string Grouped(int64_t number);
std::string Counted(int64_t number, std::string_view noun);

// The values if they are few, and else the type.
std::string Brief(const Tensor& tensor);

// "axis=1" for each attribute that differs from its default.
std::vector<std::string> BriefAttrs(const OpNode& op);

}  // namespace opgrad
