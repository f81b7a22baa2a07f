#include "opgrad/operators/nn/piecewise_loops.h"

#include "opgrad/framework/kernel/vector_export.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/piecewise_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/row_loops-inl.h"
#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

template <class D, class V>
HWY_INLINE V Gate(D d, V x) {
  return hn::Mul(AtMost(d, AtLeast(d, hn::Add(x, hn::Set(d, 3)), 0), 6), hn::Set(d, 1.0 / 6));
}

template <class D, class V>
HWY_INLINE V SwishSlope(D d, V x) {
  const V between = hn::MulAdd(x, hn::Set(d, 1.0 / 3), hn::Set(d, 0.5));
  return hn::IfThenZeroElse(hn::Le(x, hn::Set(d, -3)),
                            hn::IfThenElse(hn::Ge(x, hn::Set(d, 3)), hn::Set(d, 1), between));
}

OPGRAD_DEFINE_LOOP(HardSigmoid, kUnrolled, Gate(d, x), V x)
OPGRAD_DEFINE_LOOP(HardSwish, kUnrolled, hn::Mul(x, Gate(d, x)), V x)
OPGRAD_DEFINE_LOOP(HardSwishSlope, kUnrolled, SwishSlope(d, x), V x)

template <typename T>
void LeakyRelu(double slope, const void* const* inputs, void* output, int64_t count) {
  const T* const in = static_cast<const T*>(inputs[0]);
  row::ForEach<T>(0, count, [=, slopes = row::Splat<T>(slope)](auto at) OPGRAD_LAMBDA {
    const auto x = at.Load(in);
    at.Store(hn::IfThenElse(hn::Gt(x, row::Splat<T>(0)), x, hn::Mul(slopes, x)),
             static_cast<T*>(output));
  });
}

template <typename T>
void Huber(double delta, const void* const* inputs, void* output, int64_t count) {
  const T *x = static_cast<const T*>(inputs[0]), *target = static_cast<const T*>(inputs[1]);
  row::ForEach<T>(0, count, [=, bound = static_cast<T>(delta)](auto at) OPGRAD_LAMBDA {
    const auto error = hn::Abs(hn::Sub(at.Load(x), at.Load(target)));
    const auto slope = AtMost(hn::ScalableTag<T>(), error, bound);
    at.Store(hn::Mul(slope, hn::NegMulAdd(row::Splat<T>(0.5), slope, error)),
             static_cast<T*>(output));
  });
}

vectorized::SettingLoop LeakyReluLoop(DType dtype) {
  return LoopFor(dtype, LeakyRelu<float>, LeakyRelu<double>);
}

vectorized::SettingLoop HuberLoop(DType dtype) {
  return LoopFor(dtype, Huber<float>, Huber<double>);
}

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

OPGRAD_EXPORT_LOOP(HardSigmoid)
OPGRAD_EXPORT_LOOP(HardSwish)
OPGRAD_EXPORT_LOOP(HardSwishSlope)

HWY_EXPORT(LeakyReluLoop);
HWY_EXPORT(HuberLoop);

vectorized::SettingLoop vectorized::LeakyRelu(DType dtype) {
  return OPGRAD_DISPATCH(LeakyReluLoop)(dtype);
}

vectorized::SettingLoop vectorized::Huber(DType dtype) { return OPGRAD_DISPATCH(HuberLoop)(dtype); }

}  // namespace opgrad
#endif
