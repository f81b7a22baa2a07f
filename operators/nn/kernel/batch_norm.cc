#include "opgrad/operators/nn/kernel/batch_norm.h"

#include <algorithm>
#include <cmath>

#include "opgrad/operators/nn/kernel/channel_sweep.h"

namespace opgrad {
namespace {

// What both directions read from the op.
struct Settings {
  explicit Settings(const OpInfo& op)
      : channels(op.shape("X")[op.Int("axis")]),
        count(static_cast<double>(op.shape("X").count()) / channels),
        fixed(HasFixedStatistics(op)),
        kept(fixed ? 1 : (op.Has("Mean") ? op.Float("momentum") : 0)),
        divisor(op.Bool("unbiased") ? std::max(count - 1, 1.0) : count) {}

  int64_t channels;
  double count;  // Of values in a channel.
  bool fixed;
  double kept;     // The share of an old running value in the new one.
  double divisor;  // Turns a sum of squares into the variance that is returned.
};

// Leaves each channel's mean in `mean`, and the sum of squares around it in sweep.products().
//
// Sums taken around a point within one deviation of the mean are as accurate as centred ones, so
// one pass around the mean of the first few rows nearly always does. If not, it is repeated.
template <typename T>
void MeasureBatch(const ChannelSweep<T>& sweep, const Settings& s, const T* x, T* mean) {
  constexpr int kSampledShare = 16, kMostPasses = 2;
  double *sums = sweep.sums(), *squares = sweep.products();
  const int64_t sampled = (sweep.rows() + kSampledShare - 1) / kSampledShare;
  std::fill_n(mean, s.channels, 0);
  sweep.Reduce(x, nullptr, mean, sampled);
  for (int64_t c = 0; c < s.channels; ++c) {
    if (std::isfinite(sums[c])) mean[c] = sums[c] / (s.count / sweep.rows() * sampled);
  }
  bool near = false;
  for (int pass = 0; pass < kMostPasses && !near; ++pass) {
    sweep.Reduce(x, nullptr, mean, sweep.rows());
    near = true;
    for (int64_t c = 0; c < s.channels; ++c) {
      const double shift = sums[c] / s.count, excess = sums[c] * shift;
      if (!std::isinf(mean[c])) mean[c] += shift;
      squares[c] = std::max(squares[c] - excess, 0.0);
      if (excess > squares[c]) near = false;
    }
  }
}

}  // namespace

template <typename T>
Call BindBatchNorm(const KernelContext& k) {
  if (k.shape("X").count() == 0) return {};
  const Settings s(k);
  return [s, sweep = ChannelSweep<T>(k, k.shape("X"), k.Int("axis")), epsilon = k.Float("epsilon"),
          x = k.Input<T>("X"), scale = k.Input<T>("Scale"), bias = k.Input<T>("Bias"),
          old_mean = k.Input<T>("Mean"), old_variance = k.Input<T>("Variance"),
          y = k.Output<T>("Y"), new_mean = k.Output<T>("MeanOut"),
          new_variance = k.Output<T>("VarianceOut"), mean = k.Output<T>("SavedMean"),
          inverse_std = k.Output<T>("SavedInverseStd"), slope = k.Scratch<T>(s.channels),
          offset = k.Scratch<T>(s.channels)] {
    if (!s.fixed) MeasureBatch(sweep, s, x.data(), mean.data());
    for (int64_t c = 0; c < s.channels; ++c) {
      const auto running = [&](const Buffer<const T>& old, double batch) {
        return old ? s.kept * old[c] + (1 - s.kept) * batch : batch;
      };
      if (s.fixed) mean[c] = old_mean[c];
      const double variance = s.fixed ? old_variance[c] : sweep.products()[c] / s.count;
      new_mean[c] = s.fixed ? mean[c] : running(old_mean, mean[c]);
      new_variance[c] = s.fixed ? variance : running(old_variance, sweep.products()[c] / s.divisor);
      inverse_std[c] = 1 / std::sqrt(variance + epsilon);
      slope[c] = scale ? inverse_std[c] * scale[c] : inverse_std[c];
      offset[c] = bias ? bias[c] : 0;
    }
    sweep.Map(x.data(), nullptr, {mean.data(), slope.data(), offset.data()}, y.data());
  };
}

template <typename T>
Call BindBatchNormGrad(const KernelContext& k) {
  if (k.shape("X").count() == 0) return {};
  const Settings s(k);
  const auto wanted = [&](std::string_view slot) {
    return k.Has(slot) && k.Wanted(slot) ? k.Output<T>(slot) : Buffer<T>(nullptr, 0);
  };
  return [s, sweep = ChannelSweep<T>(k, k.shape("X"), k.Int("axis")), x = k.Input<T>("X"),
          scale = k.Input<T>("Scale"), mean = k.Input<T>("SavedMean"),
          inverse_std = k.Input<T>("SavedInverseStd"), dy = k.Input<T>("Y@GRAD"),
          dnew_mean = k.Input<T>("MeanOut@GRAD"), dnew_variance = k.Input<T>("VarianceOut@GRAD"),
          dx = wanted("X@GRAD"), dscale = wanted("Scale@GRAD"), dbias = wanted("Bias@GRAD"),
          dold_mean = wanted("Mean@GRAD"), dold_variance = wanted("Variance@GRAD"),
          gain = k.Scratch<T>(s.channels), slope = k.Scratch<T>(s.channels),
          offset = k.Scratch<T>(s.channels), zeros = k.Scratch<T>(s.channels)] {
    const bool sums_needed = !s.fixed || dscale || dbias || dold_mean || dold_variance;
    sweep.Reduce(x.data(), dy.data(), mean.data(), sums_needed ? sweep.rows() : 0);
    for (int64_t c = 0; c < s.channels; ++c) {
      const double r = inverse_std[c], g = scale ? r * scale[c] : r;
      const double sum = sweep.sums()[c], product = sweep.products()[c];
      // Of the statistics that normalised X, whichever those were.
      const double dmean = -g * sum, dvariance = -0.5 * g * r * r * product;
      if (dscale) dscale[c] = r * product;
      if (dbias) dbias[c] = sum;
      if (dold_mean) dold_mean[c] = s.kept * dnew_mean[c] + (s.fixed ? dmean : 0);
      if (dold_variance) dold_variance[c] = s.kept * dnew_variance[c] + (s.fixed ? dvariance : 0);
      gain[c] = g;
      zeros[c] = 0;
      slope[c] = 2 * (dvariance / s.count + (1 - s.kept) * dnew_variance[c] / s.divisor);
      offset[c] = (dmean + (1 - s.kept) * dnew_mean[c]) / s.count;
    }
    if (!dx) return;
    if (s.fixed) {
      sweep.Map(dy.data(), nullptr, {zeros.data(), gain.data(), zeros.data()}, dx.data());
    } else {
      sweep.Map(x.data(), dy.data(), {mean.data(), slope.data(), offset.data(), gain.data()},
                dx.data());
    }
  };
}

template Call BindBatchNorm<float>(const KernelContext&);
template Call BindBatchNorm<double>(const KernelContext&);
template Call BindBatchNormGrad<float>(const KernelContext&);
template Call BindBatchNormGrad<double>(const KernelContext&);

}  // namespace opgrad
