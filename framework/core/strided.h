#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "opgrad/framework/core/shape.h"

namespace opgrad {

// Walks N strided arrays of one shape together, in row-major order, a row at a time. Axes that
// follow each other in every array are merged, so rows are as long as they can be.
template <size_t N>
class StridedWalk {
 public:
  using Offsets = std::array<int64_t, N>;

  struct Axis {
    int64_t size = 1;
    Offsets steps = {};
  };

  StridedWalk(const Shape& shape, const std::array<Strides, N>& strides) : count_(shape.count()) {
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (shape[axis] == 1) continue;
      Axis next{shape[axis], {}};
      bool merges = rank_ > 0;
      for (size_t i = 0; i < N; ++i) {
        next.steps[i] = strides[i][axis];
        merges = merges && next.steps[i] == axes_[rank_ - 1].steps[i] * axes_[rank_ - 1].size;
      }
      if (merges) {
        axes_[rank_ - 1].size *= next.size;
      } else {
        axes_[rank_++] = next;
      }
    }
  }

  int64_t count() const { return count_; }
  int64_t row_length() const { return axes_[0].size; }

  // Each array's step along a row.
  const Offsets& steps() const { return axes_[0].steps; }

  // The merged axes, innermost first. Those from rank() on have size 1.
  int rank() const { return rank_; }
  const Axis& axis(int index) const { return axes_[index]; }

  // Calls visit(offsets, length) for each row, or part of one, among elements [begin, end).
  template <typename Visitor>
  void ForEachRow(int64_t begin, int64_t end, Visitor&& visit) const {
    if (begin >= end) return;
    int64_t index[kMaxRank] = {};
    Offsets at = {};
    const auto move = [&](int axis, int64_t by) {
      index[axis] += by;
      for (size_t i = 0; i < N; ++i) at[i] += by * axes_[axis].steps[i];
    };
    for (int64_t axis = 0, rest = begin; rest > 0; rest /= axes_[axis++].size) {
      move(axis, rest % axes_[axis].size);
    }
    while (true) {
      const int64_t length = std::min(axes_[0].size - index[0], end - begin);
      visit(at, length);
      if ((begin += length) == end) return;
      int axis = 0;
      do {
        move(axis, -index[axis]);
        ++axis;
      } while (index[axis] + 1 == axes_[axis].size);
      move(axis, 1);
    }
  }

  // Calls visit(offsets) for each element: the short way to write a plain kernel.
  template <typename Visitor>
  void ForEach(Visitor&& visit) const {
    ForEachRow(0, count_, [&](Offsets at, int64_t length) {
      for (; length > 0; --length) {
        visit(at);
        for (size_t i = 0; i < N; ++i) at[i] += steps()[i];
      }
    });
  }

 private:
  int64_t count_;
  int rank_ = 0;
  Axis axes_[kMaxRank];
};

// A copy between two strided arrays of one shape, which must not overlap.
class StridedCopy {
 public:
  StridedCopy(const TensorType& type, const Strides& from, const Strides& to);

  // Copies everything, in an order that suits the caches, on several threads if that pays.
  void operator()(const void* from, void* to) const;

  // Copies elements [begin, end) to the start of the packed array `to`, on this thread.
  void Gather(const void* from, int64_t begin, int64_t end, void* to) const;

  // Gather, unless the elements are packed as they lie. Returns where they are.
  const void* GatherUnlessPacked(const void* from, int64_t begin, int64_t end, void* to) const;

 private:
  int64_t element_size_;
  StridedWalk<2> walk_;
};

}  // namespace opgrad
