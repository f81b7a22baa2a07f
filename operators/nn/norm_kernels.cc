#include "opgrad/operators/nn/norm_kernels.h"

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/operators/nn/norm_rows.h"
#include "opgrad/operators/wanted_output.h"

namespace opgrad {
namespace {

// The rows of an op, as its kernels deal them out to threads.
template <typename T>
struct BoundRows {
  BoundRows(const KernelContext& k, const NormLayout& layout)
      : x(k.Input<T>("X")),
        scale(k.Input<T>("Scale")),
        layout(layout),
        length(layout.length),
        count(x.size() / length),
        parts(PartCount(count, kCheapGrain / 2 / length)),
        epsilon(k.Float("epsilon")) {}

  int64_t Begin(int part) const { return PartBegin(count, parts, part); }

  NormRows<T> Range(int64_t begin, int64_t end, const T* bias = nullptr) const {
    return {end - begin,
            length,
            layout.centred,
            epsilon,
            &x[begin * length],
            scale.data(),
            bias,
            layout.run,
            layout.entries,
            begin * (length / layout.run) % layout.entries};
  }

  Buffer<const T> x, scale;
  NormLayout layout;
  int64_t length, count;
  int parts;
  T epsilon;
  NormLoops<T> loops = FindNormLoops<T>(layout.run > 1);
};

template <typename T>
Call BindForward(const KernelContext& k, const NormLayout& layout) {
  return [rows = BoundRows<T>(k, layout), bias = k.Input<T>("Bias"), y = k.Output<T>("Out")] {
    ParallelParts(rows.parts, [&](int part) {
      const int64_t begin = rows.Begin(part);
      rows.loops.forward(rows.Range(begin, rows.Begin(part + 1), bias.data()),
                         &y[begin * rows.length]);
    });
  };
}

// The gradients of Scale and Bias are sums over all rows. Each thread adds a few rows at a time in
// T, and those sums in double, so that the error does not grow with the batch.
template <typename T>
class BoundBackward {
 public:
  BoundBackward(const KernelContext& k, const NormLayout& layout)
      : rows_(k, layout),
        dy_(k.Input<T>("Out@GRAD")),
        dx_(WantedOutput<T>(k, "X@GRAD")),
        dscale_(WantedOutput<T>(k, "Scale@GRAD")),
        dbias_(WantedOutput<T>(k, "Bias@GRAD")),
        // Whole cache lines, so that threads share none.
        width_(dscale_ || dbias_ ? 2 * RoundUp(layout.entries, 16) : 0),
        recent_(k.Scratch<T>(rows_.parts * width_)),
        totals_(k.Scratch<double>(rows_.parts * width_)) {}

  void operator()() const {
    ParallelParts(rows_.parts, [&](int part) { RunPart(part); });
    if (dscale_) AddParts(0, dscale_);
    if (dbias_) AddParts(width_ / 2, dbias_);
  }

 private:
  static constexpr int64_t kRowsAtOnce = 64;

  void RunPart(int part) const {
    T* const recent = width_ > 0 ? &recent_[part * width_] : nullptr;
    double* const totals = totals_.data() + part * width_;
    std::fill_n(totals, width_, 0);
    const int64_t end = rows_.Begin(part + 1);
    for (int64_t row = rows_.Begin(part); row < end; row += kRowsAtOnce) {
      const int64_t at = row * rows_.length;
      std::fill_n(recent, width_, 0);
      rows_.loops.backward(rows_.Range(row, std::min(row + kRowsAtOnce, end)), &dy_[at],
                           dx_ ? &dx_[at] : nullptr, recent,
                           recent != nullptr ? recent + width_ / 2 : nullptr);
      for (int64_t i = 0; i < width_; ++i) totals[i] += recent[i];
    }
  }

  void AddParts(int64_t first, const Buffer<T>& out) const {
    for (int64_t i = 0; i < out.size(); ++i) {
      double sum = 0;
      for (int part = 0; part < rows_.parts; ++part) sum += totals_[part * width_ + first + i];
      out[i] = static_cast<T>(sum);
    }
  }

  BoundRows<T> rows_;
  Buffer<const T> dy_;
  Buffer<T> dx_, dscale_, dbias_;
  int64_t width_;  // Of a thread's sums: Scale's, then Bias's.
  Buffer<T> recent_;
  Buffer<double> totals_;
};

}  // namespace

Call BindNorm(const KernelContext& k, const NormLayout& layout) {
  Call call;
  if (k.shape("X").count() == 0) return call;
  VisitDType<kFloats>(k.dtype(), [&]<typename T>() {
    call = k.def().forward == nullptr ? BindForward<T>(k, layout) : BoundBackward<T>(k, layout);
  });
  return call;
}

}  // namespace opgrad
