#include "opgrad/operators/nn/cross_entropy_kernels.h"

#include <numeric>

#include "opgrad/operators/nn/labels.h"
#include "opgrad/operators/nn/softmax_loops.h"

namespace opgrad {
namespace {

// Lines that the vector loops take at a time. Their values of one a line fit on the stack.
constexpr int64_t kBlock = 1024;

struct Totals {
  void operator+=(const Totals& other) {
    loss += other.loss;
    weight += other.weight;
  }

  double loss = 0;
  double weight = 0;
};

// The vector loops do what is the same for every class, and this adds what concerns the label.
template <typename T>
class CrossEntropyKernel {
 public:
  explicit CrossEntropyKernel(const KernelContext& k)
      : lines_(Lines::Along(k.shape("Logits"), ClassAxis(k))),
        parts_(PartCount(lines_.count(), SoftmaxGrain(lines_))),
        logits_(k.Input<T>("Logits")),
        weight_(k.Input<T>("Weight")),
        labels_(k),
        on_label_(1 - k.Float("label_smoothing")),
        on_each_(k.Float("label_smoothing") / static_cast<double>(lines_.length)),
        reduces_(k.String("reduction") != "none"),
        averages_(k.String("reduction") == "mean") {}

  int parts() const { return parts_; }

  void Forward(Totals* of_parts, T* out) const {
    const double all_weights = SumOfWeights();
    std::fill_n(of_parts, parts_, Totals());
    ForEachBlock([&](int part, const LineRange& block) {
      of_parts[part] += Losses(block, all_weights, out);
    });
    if (!reduces_) return;
    Totals totals;
    for (int part = 0; part < parts_; ++part) totals += of_parts[part];
    *out = static_cast<T>(averages_ ? Average(totals.loss, totals.weight) : totals.loss);
  }

  void Backward(const T* dy, T* dx) const {
    const double all_weights = SumOfWeights();
    const double dtotal = averages_ ? Average(dy[0], SumOfLabelWeights()) : dy[0];
    ForEachBlock([&](int, const LineRange& block) {
      Gradients(block, all_weights, [&](int64_t line) { return reduces_ ? dtotal : dy[line]; }, dx);
    });
  }

 private:
  static double Average(double total, double weight) { return weight == 0 ? 0 : total / weight; }

  double WeightOf(int64_t label) const {
    if (label == Labels::kIgnored) return 0;
    return weight_ ? weight_[label] : 1;
  }

  // Only smoothing needs it.
  double SumOfWeights() const {
    if (!weight_ || on_each_ == 0) return static_cast<double>(lines_.length);
    return std::accumulate(weight_.begin(), weight_.end(), 0.0);
  }

  double SumOfLabelWeights() const {
    double sum = 0;
    for (int64_t line = 0; line < lines_.count(); ++line) sum += WeightOf(labels_[line]);
    return sum;
  }

  template <typename Work>
  void ForEachBlock(const Work& work) const {
    ParallelParts(parts_, [&](int part) {
      const int64_t end = PartBegin(lines_.count(), parts_, part + 1);
      for (int64_t begin = PartBegin(lines_.count(), parts_, part); begin < end; begin += kBlock) {
        work(part, LineRange{lines_, begin, std::min(begin + kBlock, end)});
      }
    });
  }

  Totals Losses(const LineRange& block, double all_weights, T* out) const {
    const T* logits = logits_.data();
    T largest[kBlock], log_sum[kBlock], spread[kBlock];
    loops_.normalizers(block, logits, weight_.data(), largest, log_sum,
                       on_each_ > 0 ? spread : nullptr);
    Totals totals;
    for (BandWalk walk(block, 1); walk.Next();) {
      const int64_t label = labels_[walk.line], i = walk.line - block.begin;
      double loss = 0;
      if (label != Labels::kIgnored) {
        const T surprise = (largest[i] - logits[walk.start + label * lines_.inner]) + log_sum[i];
        loss = on_label_ * WeightOf(label) * surprise;
        if (on_each_ > 0) loss += on_each_ * (spread[i] + all_weights * log_sum[i]);
      }
      totals += {loss, WeightOf(label)};
      if (!reduces_) out[walk.line] = static_cast<T>(loss);
    }
    return totals;
  }

  template <typename GradientOfLine>
  void Gradients(const LineRange& block, double all_weights, GradientOfLine dloss, T* dx) const {
    T scale[kBlock], shift[kBlock], at_label[kBlock];
    for (int64_t line = block.begin, i = 0; line < block.end; ++line, ++i) {
      const double target = on_label_ * WeightOf(labels_[line]);
      scale[i] = static_cast<T>(dloss(line) * (target + on_each_ * all_weights));
      shift[i] = static_cast<T>(dloss(line) * on_each_);
      at_label[i] = static_cast<T>(dloss(line) * target);
    }
    loops_.affine_softmax(block, logits_.data(), on_each_ > 0 ? weight_.data() : nullptr, scale,
                          shift, dx);
    for (BandWalk walk(block, 1); walk.Next();) {
      if (const int64_t label = labels_[walk.line]; label != Labels::kIgnored) {
        dx[walk.start + label * lines_.inner] -= at_label[walk.line - block.begin];
      } else {
        for (int64_t i = 0; i < lines_.length; ++i) dx[walk.start + i * lines_.inner] = 0;
      }
    }
  }

  SoftmaxLoops<T> loops_ = SoftmaxLoops<T>::Get();
  Lines lines_;
  int parts_;
  Buffer<const T> logits_;
  Buffer<const T> weight_;
  Labels labels_;
  double on_label_;  // The target's share that lies on the label alone,
  double on_each_;   // and that on each class.
  bool reduces_;
  bool averages_;
};

}  // namespace

Call BindCrossEntropy(const KernelContext& k) {
  Call call;
  if (k.shape("Logits").count() == 0) return call;
  VisitDType<kFloats>(k.dtype(), [&]<typename T>() {
    const CrossEntropyKernel<T> kernel(k);
    call = [kernel, totals = k.Scratch<Totals>(kernel.parts()), out = k.Output<T>("Out")] {
      kernel.Forward(totals.data(), out.data());
    };
  });
  return call;
}

Call BindCrossEntropyGrad(const KernelContext& k) {
  Call call;
  if (k.shape("Logits").count() == 0 || (k.Has("Weight") && k.Wanted("Weight@GRAD"))) return call;
  VisitDType<kFloats>(k.dtype(), [&]<typename T>() {
    call = [kernel = CrossEntropyKernel<T>(k), dy = k.Input<T>("Out@GRAD"),
            dx = k.Output<T>("Logits@GRAD")] { kernel.Backward(dy.data(), dx.data()); };
  });
  return call;
}

}  // namespace opgrad
