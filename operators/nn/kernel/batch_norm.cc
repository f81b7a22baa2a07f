#include "opgrad/operators/nn/kernel/batch_norm.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/core/wide.h"
#include "opgrad/operators/collective/communicator.h"
#include "opgrad/operators/nn/kernel/channel_sweep.h"
#include "opgrad/operators/wanted_output.h"

namespace opgrad {
namespace {

// What both directions read from the op.
struct Settings {
  explicit Settings(const OpInfo& op)
      : channels(op.shape("X")[op.Int("axis")]),
        count(static_cast<double>(op.shape("X").count()) / std::max<int64_t>(channels, 1)),
        fixed(HasFixedStatistics(op)),
        unbiased(op.Bool("unbiased")),
        kept(fixed ? 1 : (op.Has("Mean") ? op.Float("momentum") : 0)),
        ranks(SyncsStatistics(op) ? &World() : nullptr) {}

  // Turns a sum of `total` squares into the variance that is returned.
  double Divisor(double total) const { return std::max(unbiased ? total - 1 : total, 1.0); }

  void SumOverRanks(double* values, int64_t size) const {
    if (ranks != nullptr) ranks->Sum(Tensor::Borrow(values, {size}));
  }

  int64_t channels;
  double count;  // Of values in a channel, on this rank.
  bool fixed;
  bool unbiased;
  double kept;          // The share of an old running value in the new one.
  Communicator* ranks;  // That share the batch, if any do.
};

// Nothing for an empty X. Its rank cannot leave the op to the body, which talks to the other ranks
// in its own way.
template <typename T>
std::optional<ChannelSweep<T>> SweepOf(const KernelContext& k) {
  if (k.shape("X").count() == 0) return std::nullopt;
  return ChannelSweep<T>(k, k.shape("X"), k.Int("axis"));
}

// Calls visit(c) for each channel, in vectors: a small batch can have more channels than rows.
template <typename Visitor>
void ForEachChannel(const Settings& s, Visitor visit) {
  RunWide([visit, channels = s.channels] {
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) visit(c);
  });
}

// out = old * kept + batch / divisor * (1 - kept), or only the quotient if there is no old value.
template <typename T, typename Batch>
void Blend(const Settings& s, const T* old, double kept, const Batch* batch, double divisor,
           T* out) {
  if (old == nullptr) return ForEachChannel(s, [=](int64_t c) { out[c] = batch[c] / divisor; });
  ForEachChannel(s, [=](int64_t c) { out[c] = kept * old[c] + (1 - kept) * (batch[c] / divisor); });
}

// Leaves each channel's mean in `mean`, and the sum of squares around it in sweep.products().
//
// Sums taken around a point within one deviation of the mean are as accurate as centred ones, so
// one pass around the mean of the first few rows nearly always does. If not, it is repeated.
template <typename T>
void MeasureBatch(const ChannelSweep<T>& sweep, const Settings& s, const T* x, T* mean) {
  constexpr int kSampledShare = 16, kMostPasses = 2;
  double *sums = sweep.sums(), *squares = sweep.products();
  const int64_t sampled = DivideUp(sweep.rows(), kSampledShare);
  std::fill_n(mean, s.channels, 0);
  sweep.Reduce(x, nullptr, mean, sampled);
  ForEachChannel(s, [=, count = s.count / sweep.rows() * sampled](int64_t c) {
    const auto guess = static_cast<T>(sums[c] / count);
    mean[c] = std::abs(guess) <= std::numeric_limits<T>::max() ? guess : 0;
  });
  for (int pass = 0; pass < kMostPasses; ++pass) {
    sweep.Reduce(x, nullptr, mean, sweep.rows());
    // The sums become what the squares were too large by.
    ForEachChannel(s, [=, count = s.count](int64_t c) {
      const double shift = sums[c] / count, excess = sums[c] * shift, rest = squares[c] - excess;
      const T old = mean[c], moved = static_cast<T>(old + shift);
      mean[c] = std::abs(old) == std::numeric_limits<T>::infinity() ? old : moved;
      squares[c] = rest < 0 ? 0 : rest;
      sums[c] = excess;
    });
    const auto near = [](double excess, double rest) { return !(excess > rest); };
    if (std::equal(sums, sums + s.channels, squares, near)) break;
  }
}

// Turns this rank's means and sums of squares into those of all ranks, and returns their count.
// `sums` has room for one more than the channels.
template <typename T>
double JoinBatches(const Settings& s, T* mean, double* squares, double* sums) {
  for (int64_t c = 0; c < s.channels; ++c) sums[c] = s.count * mean[c];
  sums[s.channels] = s.count;
  s.SumOverRanks(sums, s.channels + 1);
  for (int64_t c = 0; c < s.channels; ++c) {
    const double joint = sums[c] / std::max(sums[s.channels], 1.0), shift = mean[c] - joint;
    squares[c] += s.count * shift * shift;
    mean[c] = joint;
  }
  s.SumOverRanks(squares, s.channels);
  return sums[s.channels];
}

}  // namespace

template <typename T>
Call BindBatchNorm(const KernelContext& k) {
  const Settings s(k);
  if (s.count == 0 && s.ranks == nullptr) return {};
  return [s, sweep = SweepOf<T>(k), epsilon = k.Float("epsilon"), x = k.Input<T>("X"),
          scale = k.Input<T>("Scale"), bias = k.Input<T>("Bias"), old_mean = k.Input<T>("Mean"),
          old_variance = k.Input<T>("Variance"), y = k.Output<T>("Y"),
          new_mean = k.Output<T>("MeanOut"), new_variance = k.Output<T>("VarianceOut"),
          mean = k.Output<T>("SavedMean"), inverse_std = k.Output<T>("SavedInverseStd"),
          slope = k.Scratch<T>(s.channels), offset = k.Scratch<T>(s.channels),
          squares = k.Scratch<double>(s.channels), sums = k.Scratch<double>(s.channels + 1)] {
    if (!sweep) {
      std::ranges::fill(mean, 0);
      std::ranges::fill(squares, 0);
    } else if (!s.fixed) {
      MeasureBatch(*sweep, s, x.data(), mean.data());
      std::copy_n(sweep->products(), s.channels, squares.data());
    }
    const double count =
        s.ranks == nullptr ? s.count : JoinBatches(s, mean.data(), squares.data(), sums.data());
    const double kept = count == 0 ? 1 : s.kept;
    if (s.fixed) {
      std::ranges::copy(old_mean, mean.data());
      std::ranges::copy(old_mean, new_mean.data());
      std::ranges::copy(old_variance, new_variance.data());
      std::ranges::copy(old_variance, squares.data());
    } else {
      Blend(s, old_mean.data(), kept, mean.data(), 1, new_mean.data());
      Blend(s, old_variance.data(), kept, squares.data(), s.Divisor(count), new_variance.data());
    }
    scale ? void(std::ranges::copy(scale, slope.data())) : void(std::ranges::fill(slope, 1));
    bias ? void(std::ranges::copy(bias, offset.data())) : void(std::ranges::fill(offset, 0));
    ForEachChannel(s, [epsilon, divisor = s.fixed ? 1 : std::max(count, 1.0), from = squares.data(),
                       to = inverse_std.data(), gain = slope.data()](int64_t c) {
      to[c] = 1 / std::sqrt(from[c] / divisor + epsilon);
      gain[c] *= to[c];
    });
    if (sweep) sweep->Map(x.data(), nullptr, {mean.data(), slope.data(), offset.data()}, y.data());
  };
}

template <typename T>
Call BindBatchNormGrad(const KernelContext& k) {
  const Settings s(k);
  if (s.count == 0 && s.ranks == nullptr) return {};
  return [s, sweep = SweepOf<T>(k), x = k.Input<T>("X"), scale = k.Input<T>("Scale"),
          mean = k.Input<T>("SavedMean"), inverse_std = k.Input<T>("SavedInverseStd"),
          dy = k.Input<T>("Y@GRAD"), dnew_mean = k.Input<T>("MeanOut@GRAD"),
          dnew_variance = k.Input<T>("VarianceOut@GRAD"), dx = WantedOutput<T>(k, "X@GRAD"),
          dscale = WantedOutput<T>(k, "Scale@GRAD"), dbias = WantedOutput<T>(k, "Bias@GRAD"),
          dold_mean = WantedOutput<T>(k, "Mean@GRAD"),
          dold_variance = WantedOutput<T>(k, "Variance@GRAD"), gain = k.Scratch<T>(s.channels),
          slope = k.Scratch<T>(s.channels), offset = k.Scratch<T>(s.channels),
          zeros = k.Scratch<T>(s.channels), shared = k.Scratch<double>(4 * s.channels + 1)] {
    const bool sums_needed = !s.fixed || dscale || dbias || dold_mean || dold_variance;
    if (sweep) sweep->Reduce(x.data(), dy.data(), mean.data(), sums_needed ? sweep->rows() : 0);
    // The gradients of the statistics that normalised X, whichever those were, and of the new
    // running ones. Every rank's X takes part in them.
    double *dmean = shared.data(), *dvariance = dmean + s.channels;
    double *dmean_out = dvariance + s.channels, *dvariance_out = dmean_out + s.channels;
    double& count = dvariance_out[s.channels] = s.count;
    for (int64_t c = 0; c < s.channels; ++c) {
      const double r = inverse_std[c], g = scale ? r * scale[c] : r;
      const double sum = sweep ? sweep->sums()[c] : 0, product = sweep ? sweep->products()[c] : 0;
      dmean[c] = -g * sum;
      dvariance[c] = -0.5 * g * r * r * product;
      dmean_out[c] = dnew_mean[c];
      dvariance_out[c] = dnew_variance[c];
      if (dscale) dscale[c] = r * product;
      if (dbias) dbias[c] = sum;
      gain[c] = g;
    }
    s.SumOverRanks(shared.data(), shared.size());
    const double kept = count == 0 ? 1 : s.kept;
    for (int64_t c = 0; c < s.channels; ++c) {
      if (dold_mean) dold_mean[c] = kept * dnew_mean[c] + (s.fixed ? dmean[c] : 0);
      if (dold_variance) dold_variance[c] = kept * dnew_variance[c] + (s.fixed ? dvariance[c] : 0);
      zeros[c] = 0;
      slope[c] = 2 * (dvariance[c] / count + (1 - kept) * dvariance_out[c] / s.Divisor(count));
      offset[c] = (dmean[c] + (1 - kept) * dmean_out[c]) / count;
    }
    if (!dx || !sweep) return;
    if (s.fixed) {
      sweep->Map(dy.data(), nullptr, {zeros.data(), gain.data(), zeros.data()}, dx.data());
    } else {
      sweep->Map(x.data(), dy.data(), {mean.data(), slope.data(), offset.data(), gain.data()},
                 dx.data());
    }
  };
}

template Call BindBatchNorm<float>(const KernelContext&);
template Call BindBatchNorm<double>(const KernelContext&);
template Call BindBatchNormGrad<float>(const KernelContext&);
template Call BindBatchNormGrad<double>(const KernelContext&);

}  // namespace opgrad
