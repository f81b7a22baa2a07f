#pragma once

#include "opgrad/framework/registry/kernel.h"
#include "opgrad/operators/nn/kernel/channel_loops.h"

namespace opgrad {

// Passes, on several threads, over an array that is not empty, seen as [rows, channels, run].
//
// A long run is a vector loop of its own. With short ones, as when channels come last, vectors go
// along whole rows, as many as fill whole vectors, and each channel's values are repeated to match.
template <typename T>
class ChannelSweep {
 public:
  // Takes its scratch memory from `k`.
  ChannelSweep(const KernelContext& k, const Shape& shape, int64_t axis);

  int64_t rows() const { return rows_; }

  // Over the first `rows`, sums each channel's w into sums(), and w * (x - centre) into
  // products(). A null w stands for x - centre.
  void Reduce(const T* x, const T* w, const T* centre, int64_t rows) const;
  double* sums() const { return totals_.data(); }
  double* products() const { return totals_.data() + width_; }

  void Map(const T* x, const T* w, const ChannelMap<T>& map, T* out) const;

 private:
  static constexpr int64_t kLongRun = 32;

  // `values` with one for each column. `place` picks one of four arrays to hold them.
  const T* ByColumn(const T* values, int place) const;

  // Calls visit(part, first element, count, width, first channel) for pieces of the first `rows`.
  template <typename Visitor>
  void ForEachPiece(int64_t rows, int parts, const Visitor& visit) const;

  int64_t rows_, channels_, run_;
  bool by_column_;
  int64_t width_;  // How many separate sums a thread keeps.
  int64_t part_stride_;
  int parts_;
  typename ChannelLoops<T>::Form loops_;
  Buffer<double> totals_;
  Buffer<T> repeated_;
};

}  // namespace opgrad
