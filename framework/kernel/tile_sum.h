#pragma once

#include <cstddef>

#include "opgrad/framework/kernel/tile_loops.h"

namespace opgrad {

// Element i goes into sum i / run % period: a sum over leading axes, and over trailing ones that
// hold `run` elements.
struct SumLayout {
  int64_t period = 0, run = 1;
};

// Adds up a stream of floats. Vectors add a few dozen terms, and doubles take over before rounding
// can build up. Each thread has a state of its own.
class TileSum {
 public:
  TileSum(DType dtype, SumLayout layout);

  int64_t state_bytes() const;

  void Start(std::byte* state) const;

  // Takes elements [first, first + count) of the stream.
  void Add(std::byte* state, const void* values, int64_t first, int64_t count) const;

  // Adds another thread's sums to `state`.
  void Merge(std::byte* state, std::byte* other) const;

  void Finish(std::byte* state, void* out) const;

 private:
  struct State;

  State Open(std::byte* state) const;
  void Flush(const State& state) const;
  void AddRecent(const State& from, double* totals) const;

  DType dtype_;
  int64_t period_, run_;
  int64_t width_;  // A multiple of the period that is long enough for vectors.
  ElementLoop add_;
  RunSumLoop add_runs_;
};

}  // namespace opgrad
