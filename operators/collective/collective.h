#pragma once

#include "opgrad/framework/graph/apply.h"

// Operators over the ranks of World(). Every rank must run the same ones in the same order.
// docs/operators.md describes each.
namespace opgrad {

inline Var AllReduce(const Operand& x) { return Apply("all_reduce", {x}); }
inline Var AllGather(const Operand& x) { return Apply("all_gather", {x}); }
inline Var BroadcastFrom(const Operand& x, int64_t root = 0) {
  return Apply("broadcast", {x}, {{"root", root}});
}
inline Var ProcessRank(const Program& program, Location at = Here::current()) {
  return Apply(program, "process_rank", {}, {}, at);
}

}  // namespace opgrad
