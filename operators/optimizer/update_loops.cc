#include "opgrad/operators/optimizer/update_loops.h"

#include "opgrad/framework/kernel/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/optimizer/update_loops.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Updates as many whole vectors as fit in [i, end), and returns where they stop.
template <UpdateRule kRule, class D>
HWY_INLINE int64_t UpdateVectors(D d, const UpdateCoefficients& c, const UpdateArrays arrays,
                                 int64_t i, int64_t end) {
  using T = hn::TFromD<D>;
  const auto rate = hn::Set(d, c.rate), weight_decay = hn::Set(d, c.weight_decay);
  const auto keep_mean = hn::Set(d, c.mean.keep), gain_mean = hn::Set(d, c.mean.gain);
  const auto keep_square = hn::Set(d, c.square.keep), gain_square = hn::Set(d, c.square.gain);
  const auto epsilon = hn::Set(d, c.epsilon), shrink = hn::Set(d, c.shrink);
  const bool decays = c.weight_decay != 0;
  const auto from = [&](int array) { return static_cast<const T*>(arrays.from[array]) + i; };
  const auto to = [&](int array) { return static_cast<T*>(arrays.to[array]) + i; };

  for (const int64_t lanes = hn::Lanes(d); i + lanes <= end; i += lanes) {
    auto p = hn::LoadU(d, from(0));
    auto g = hn::LoadU(d, static_cast<const T*>(arrays.gradient) + i);
    if (decays) g = hn::MulAdd(weight_decay, p, g);
    auto direction = g;
    if constexpr (kRule == UpdateRule::kMomentum || kRule == UpdateRule::kNesterov) {
      const auto m = hn::MulAdd(keep_mean, hn::LoadU(d, from(1)), g);
      hn::StoreU(m, d, to(1));
      direction = kRule == UpdateRule::kNesterov ? hn::MulAdd(keep_mean, m, g) : m;
    } else if constexpr (kRule != UpdateRule::kPlain) {
      constexpr int kSquares = kRule == UpdateRule::kAdam ? 2 : 1;
      const auto v = hn::MulAdd(keep_square, hn::LoadU(d, from(kSquares)),
                                hn::Mul(gain_square, hn::Mul(g, g)));
      if constexpr (kRule == UpdateRule::kAdam) {
        direction = hn::MulAdd(keep_mean, hn::LoadU(d, from(1)), hn::Mul(gain_mean, g));
        hn::StoreU(direction, d, to(1));
        p = hn::Mul(shrink, p);
      }
      hn::StoreU(v, d, to(kSquares));
      direction = hn::Div(direction, hn::Add(hn::Sqrt(v), epsilon));
    }
    hn::StoreU(hn::NegMulAdd(rate, direction, p), d, to(0));
  }
  return i;
}

template <UpdateRule kRule, typename T>
void UpdateRange(const UpdateCoefficients& c, const UpdateArrays& arrays, int64_t begin,
                 int64_t end) {
  const int64_t rest = UpdateVectors<kRule>(hn::ScalableTag<T>(), c, arrays, begin, end);
  UpdateVectors<kRule>(hn::CappedTag<T, 1>(), c, arrays, rest, end);
}

template <typename T>
UpdateLoop LoopOf(UpdateRule rule) {
  using enum UpdateRule;
  constexpr UpdateLoop kLoops[] = {UpdateRange<kPlain, T>, UpdateRange<kMomentum, T>,
                                   UpdateRange<kNesterov, T>, UpdateRange<kAdaptive, T>,
                                   UpdateRange<kAdam, T>};
  return kLoops[static_cast<int>(rule)];
}

UpdateLoop FindLoop(UpdateRule rule, DType dtype) {
  return dtype == DType::kFloat32 ? LoopOf<float>(rule) : LoopOf<double>(rule);
}

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(FindLoop);

UpdateLoop FindUpdateLoop(UpdateRule rule, DType dtype) {
  return OPGRAD_DISPATCH(FindLoop)(rule, dtype);
}

}  // namespace opgrad
#endif
