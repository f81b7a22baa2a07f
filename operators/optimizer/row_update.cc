#include "opgrad/operators/optimizer/row_update.h"

#include <algorithm>
#include <vector>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/kernel/vector_math.h"
#include "opgrad/operators/optimizer/first_occurrence.h"
#include "opgrad/operators/optimizer/update_loops.h"

namespace opgrad {
namespace {

template <typename T>
class RowUpdate {
 public:
  RowUpdate(const KernelContext& k, bool adaptive)
      : size_(k.shape("Param")[0]),
        width_(k.shape("Param").count() / size_),
        epsilon_(adaptive ? k.Float("epsilon") : 0),
        update_(FindUpdateLoop(adaptive ? UpdateRule::kAdaptive : UpdateRule::kPlain, k.dtype())),
        add_(vectorized::Add(k.dtype())),
        index_(k.Input<int64_t>("Index")),
        rows_(k.Input<T>("Rows")),
        rate_(k.Input<T>("LearningRate")),
        tables_{{k.Input<T>("Param"), k.Output<T>("ParamOut")}},
        occurrences_(k, index_.size()),
        places_(k.Scratch<int64_t>(index_.size())),
        firsts_(k.Scratch<int64_t>(index_.size())),
        next_(k.Scratch<int64_t>(index_.size())),
        sums_(k.ThreadScratch<T>(width_)) {
    if (adaptive) tables_.push_back({k.Input<T>("Squares"), k.Output<T>("SquaresOut")});
  }

  void operator()() const {
    for (const auto& [from, to] : tables_) {
      if (from.data() != to.data()) std::ranges::copy(from, to.data());
    }
    const int64_t count = LinkRepeats();
    const int parts = PartCount(count, kCheapGrain / (width_ + kCostOfARow));
    ParallelParts(parts, [&](int part) {
      UpdateRows(PartBegin(count, parts, part), PartBegin(count, parts, part + 1), sums_[part]);
    });
  }

 private:
  static constexpr int64_t kNone = -1;
  static constexpr int64_t kCostOfARow = 32;  // Beyond that of its elements.

  struct Table {
    Buffer<const T> from;
    Buffer<T> to;
  };

  // Leaves in `firsts_` the first entry of Index for each place, and in `next_` each entry's next
  // for the same place. Returns the number of places.
  int64_t LinkRepeats() const {
    std::ranges::transform(index_, places_.data(), [last = size_ - 1](int64_t i) {
      return std::clamp<int64_t>(i, 0, last);
    });
    int64_t *const firsts = firsts_.data(), *const next = next_.data(), count = 0;
    occurrences_.Find(places_.data(), firsts);
    std::ranges::fill(next_, kNone);
    for (int64_t i = index_.size() - 1; i >= 0; --i) {
      next[i] = next[firsts[i]];
      next[firsts[i]] = firsts[i] == i ? next[i] : i;
    }
    for (int64_t i = 0, end = index_.size(); i < end; ++i) {
      const bool first = firsts[i] == i;
      firsts[count] = i;
      count += first ? 1 : 0;
    }
    return count;
  }

  void UpdateRows(int64_t begin, int64_t end, T* sum) const {
    constexpr int64_t kAhead = 8;  // Rows of a large table each miss the cache.
    const UpdateCoefficients coefficients{.rate = rate_[0], .epsilon = epsilon_};
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = firsts_[i], later = firsts_[std::min(i + kAhead, end - 1)];
      UpdateArrays arrays{&rows_[first * width_]};
      for (int64_t repeat = next_[first]; repeat != kNone; repeat = next_[repeat]) {
        const void* const terms[] = {arrays.gradient, &rows_[repeat * width_]};
        add_(terms, sum, width_);
        arrays.gradient = sum;
      }
      for (size_t table = 0; table < tables_.size(); ++table) {
        T* const rows = tables_[table].to.data();
        __builtin_prefetch(rows + places_[later] * width_, 1);
        arrays.from[table] = arrays.to[table] = rows + places_[first] * width_;
      }
      update_(coefficients, arrays, 0, width_);
    }
  }

  int64_t size_, width_;
  double epsilon_;
  UpdateLoop update_;
  ElementLoop add_;
  Buffer<const int64_t> index_;
  Buffer<const T> rows_, rate_;
  std::vector<Table> tables_;
  FirstOccurrences occurrences_;
  Buffer<int64_t> places_, firsts_, next_;
  ThreadBuffer<T> sums_;
};

}  // namespace

Call BindRowUpdate(const KernelContext& k) {
  const bool adaptive = k.def().InputIndex("Squares") >= 0;
  Call call;
  VisitDType<kFloats>(k.dtype(), [&]<typename T>() {
    // Without an epsilon, the dense loop would divide a row of zeros by zero.
    if (!adaptive || static_cast<T>(k.Float("epsilon")) > 0) call = RowUpdate<T>(k, adaptive);
  });
  return call;
}

}  // namespace opgrad
