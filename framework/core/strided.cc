#include "opgrad/framework/core/strided.h"

#include <cstdlib>
#include <cstring>

#include "opgrad/framework/core/row_copy.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/core/wide.h"

namespace opgrad {
namespace {

using Axis = StridedWalk<2>::Axis;
constexpr int kFrom = 0, kTo = 1;

// A tile, in elements. Its source and its target fit the first-level cache together.
constexpr int64_t kSide = 64, kArea = kSide * kSide;

template <int kVectorBytes, typename T>
void CopyRow(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t length) {
  if (from_step == 1 && to_step == 1) {
    MoveRow<kVectorBytes>(from, to, length);
  } else if (from_step == 0 && to_step == 1) {
    FillRow<kVectorBytes>(*from, to, length);
  } else if (from_step == -1 && to_step == 1) {
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) std::memcpy(to + i, from - i, sizeof(T));
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < length; ++i) to[i * to_step] = from[i * from_step];
  }
}

// Transposes a square whose rows are 16 bytes, the vector that every processor has.
void TransposeSquare(const Bytes<4>* from, int64_t from_step, Bytes<4>* to, int64_t to_step) {
  using Row [[gnu::vector_size(16), gnu::aligned(1), gnu::may_alias]] = uint32_t;
  const auto in = [&](int i) { return *reinterpret_cast<const Row*>(from + i * from_step); };
  const auto zip = [](Row a, Row b, Row& low, Row& high) {
    low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  };
  const auto out = [&](int i) -> Row& { return *reinterpret_cast<Row*>(to + i * to_step); };
  Row even_low, even_high, odd_low, odd_high;
  zip(in(0), in(2), even_low, even_high);
  zip(in(1), in(3), odd_low, odd_high);
  zip(even_low, odd_low, out(0), out(1));
  zip(even_high, odd_high, out(2), out(3));
}

template <typename T>
void TransposeSquare(const T* from, int64_t from_step, T* to, int64_t to_step) {
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j) to[i * to_step + j] = from[j * from_step + i];
  }
}

// `from` is `rows` by `columns`, both at least 4. The last square steps back to end at the edge.
template <typename T>
void TransposeTile(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t rows,
                   int64_t columns) {
  for (int64_t next_i = 0; next_i < columns; next_i += 4) {
    const int64_t i = std::min(next_i, columns - 4);
    for (int64_t next_j = 0; next_j < rows; next_j += 4) {
      const int64_t j = std::min(next_j, rows - 4);
      TransposeSquare(from + j * from_step + i, from_step, to + i * to_step + j, to_step);
    }
  }
}

// Any two axes, with the longer loop innermost where one is short.
template <typename T>
void CopyPlain(const T* from, T* to, Axis row, Axis column) {
  if (row.size < 8 && column.size > row.size) std::swap(row, column);
  const auto copy = [=]<int kVectorBytes>() {
    for (int64_t i = 0; i < column.size; ++i) {
      CopyRow<kVectorBytes>(from + i * column.steps[kFrom], row.steps[kFrom],
                            to + i * column.steps[kTo], row.steps[kTo], row.size);
    }
  };
  row.size* column.size < kFewestForWide ? wide::Call<16>(copy) : RunWide(copy);
}

// `row` is the axis along which the target's elements lie closest.
template <typename T>
void CopyTile(const T* from, T* to, const Axis& row, const Axis& column) {
  constexpr int64_t kSize = sizeof(T);
  const int64_t from_step = row.steps[kFrom], to_step = column.steps[kTo];
  if (row.steps[kTo] == 1 && from_step == 1) {
    return CopyRows(from, column.steps[kFrom] * kSize, to, to_step * kSize, column.size,
                    row.size * kSize);
  }
  if (row.steps[kTo] != 1 || from_step == 0 || column.steps[kFrom] != 1 || row.size < 4 ||
      column.size < 4) {
    return CopyPlain(from, to, row, column);
  }
  constexpr int64_t kConflicting = 1024 / kSize;
  if (from_step % kConflicting != 0 || row.size > kSide || column.size > kSide) {
    return TransposeTile(from, from_step, to, to_step, row.size, column.size);
  }
  // Rows this far apart compete for a few sets of the cache, so each is read once, into a buffer.
  T buffer[kArea];
  CopyRows(from, from_step * kSize, buffer, kSide * kSize, row.size, column.size * kSize);
  TransposeTile(buffer, kSide, to, to_step, row.size, column.size);
}

// A copy as loops over two-dimensional tiles. If the source and the target are contiguous along
// different axes, a tile spans both, so that every cache line is used whole while it is at hand.
class Tiling {
 public:
  explicit Tiling(const StridedWalk<2>& walk) : rank_(std::max(walk.rank(), 2)) {
    for (int i = 0; i < rank_; ++i) loops_[i] = walk.axis(i);
    const auto nearest = [&](int first, int array) {
      return std::min_element(loops_ + first, loops_ + rank_, [=](const Axis& a, const Axis& b) {
        return Distance(a, array) < Distance(b, array);
      });
    };
    const auto move_to = [&](int place, Axis* axis) {
      std::rotate(loops_ + place, axis, axis + 1);
    };
    move_to(0, nearest(0, kTo));
    Axis* across = nearest(1, kFrom);
    const bool transposes =
        loops_[0].steps[kFrom] != 0 && Distance(*across, kFrom) < Distance(loops_[0], kFrom);
    if (transposes) move_to(1, across);

    // Two short axes make too small a tile, so the next axis takes the second's place in it.
    if (rank_ > 2 && loops_[0].size * loops_[1].size < 32 && loops_[2].size > loops_[1].size) {
      tiled_[1] = 2;
    }

    whole_[0] = loops_[0], whole_[1] = loops_[tiled_[1]];
    const int64_t area = tiled_[1] == 1 ? kArea : kArea / loops_[1].size;
    tile_[0] =
        std::min(whole_[0].size, transposes ? std::max(kSide, area / whole_[1].size) : kCheapGrain);
    tile_[1] = std::clamp<int64_t>(area / tile_[0], 1, whole_[1].size);
    for (int i = 0; i < 2; ++i) {
      Axis& loop = loops_[tiled_[i]];
      loop.size = (whole_[i].size + tile_[i] - 1) / tile_[i];
      for (int64_t& step : loop.steps) step *= tile_[i];
    }
    for (int i = 0; i < rank_; ++i) count_ *= loops_[i].size;
  }

  int64_t count() const { return count_; }

  // Copies tiles [begin, end).
  template <typename T>
  void Copy(const T* from, T* to, int64_t begin, int64_t end) const {
    int64_t index[kMaxRank] = {}, from_at = 0, to_at = 0;
    const auto move = [&](int loop, int64_t by) {
      index[loop] += by;
      from_at += by * loops_[loop].steps[kFrom];
      to_at += by * loops_[loop].steps[kTo];
    };
    const auto side = [&](int i) {
      return Axis{std::min(tile_[i], whole_[i].size - index[tiled_[i]] * tile_[i]),
                  whole_[i].steps};
    };
    for (int64_t loop = 0, rest = begin; rest > 0; rest /= loops_[loop++].size) {
      move(loop, rest % loops_[loop].size);
    }
    while (true) {
      CopyTile(from + from_at, to + to_at, side(0), side(1));
      if (++begin == end) return;
      int loop = 0;
      for (; index[loop] + 1 == loops_[loop].size; ++loop) move(loop, -index[loop]);
      move(loop, 1);
    }
  }

 private:
  // An axis that does not move is never the one to follow.
  static int64_t Distance(const Axis& axis, int array) {
    return axis.steps[array] == 0 ? INT64_MAX : std::abs(axis.steps[array]);
  }

  int rank_;
  Axis loops_[kMaxRank];  // Innermost first.

  // For each side of a tile: the loop that steps from tile to tile, the axis, and the tile's size.
  int tiled_[2] = {0, 1};
  Axis whole_[2];
  int64_t tile_[2];

  int64_t count_ = 1;
};

}  // namespace

StridedCopy::StridedCopy(const TensorType& type, const Strides& from, const Strides& to)
    : element_size_(SizeOf(type.dtype)), walk_(type.shape, {from, to}) {}

void StridedCopy::operator()(const void* from, void* to) const {
  const int64_t count = walk_.count();
  if (count == 0) return;
  const int threads = PartCount(count, kCheapGrain);
  VisitElement(element_size_, [&]<typename T>(T) {
    const auto* source = static_cast<const T*>(from);
    auto* target = static_cast<T*>(to);
    if (walk_.rank() <= 2 && count <= kArea) {
      return CopyTile(source, target, walk_.axis(0), walk_.axis(1));
    }
    const Tiling tiling(walk_);
    const int64_t tiles = tiling.count();
    const auto parts = static_cast<int>(std::min<int64_t>(threads, tiles));
    ParallelParts(parts, [&](int part) {
      tiling.Copy(source, target, PartBegin(tiles, parts, part), PartBegin(tiles, parts, part + 1));
    });
  });
}

const void* StridedCopy::GatherUnlessPacked(const void* from, int64_t begin, int64_t end,
                                            void* to) const {
  const int64_t row = walk_.row_length();
  if (walk_.steps()[kFrom] != 1 || begin % row + (end - begin) > row) {
    Gather(from, begin, end, to);
    return to;
  }
  walk_.ForEachRow(begin, begin + 1, [&](const auto& at, int64_t) {
    from = static_cast<const char*>(from) + at[kFrom] * element_size_;
  });
  return from;
}

void StridedCopy::Gather(const void* from, int64_t begin, int64_t end, void* to) const {
  VisitElement(element_size_, [&]<typename T>(T) {
    RunWide([=, this]<int kVectorBytes>() {
      T* next = static_cast<T*>(to);
      const int64_t step = walk_.steps()[kFrom];
      walk_.ForEachRow(begin, end, [&](const auto& at, int64_t length) {
        CopyRow<kVectorBytes>(static_cast<const T*>(from) + at[kFrom], step, next, 1, length);
        next += length;
      });
    });
  });
}

}  // namespace opgrad
