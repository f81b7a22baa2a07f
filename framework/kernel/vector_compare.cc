// The loops of vector_math.h that write or read bools.

#include "opgrad/framework/kernel/vector_export.h"
#include "opgrad/framework/kernel/vector_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/framework/kernel/vector_compare.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

OPGRAD_DEFINE_LOOP(Equal, 1, hn::Eq(a, b), V a, V b)
OPGRAD_DEFINE_LOOP(Less, 1, hn::Lt(a, b), V a, V b)
OPGRAD_DEFINE_LOOP(LessEqual, 1, hn::Le(a, b), V a, V b)
OPGRAD_DEFINE_LOOP(Greater, 1, hn::Gt(a, b), V a, V b)
OPGRAD_DEFINE_LOOP(GreaterEqual, 1, hn::Ge(a, b), V a, V b)
// Highway's Ne is false for NaN on some targets.
OPGRAD_DEFINE_LOOP(NotEqual, 1, hn::Not(hn::Eq(a, b)), V a, V b)

struct SelectFunction {
  template <class D, class V>
  HWY_INLINE V operator()(D, hn::Mask<D> condition, V a, V b) const {
    return hn::IfThenElse(condition, a, b);
  }
};

ElementLoop SelectLoop(DType dtype) {
  return LoopFor(dtype, &VectorLoop<SelectFunction, float(bool, float, float)>::Run,
                 &VectorLoop<SelectFunction, double(bool, double, double)>::Run);
}

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

OPGRAD_EXPORT_LOOP(Equal)
OPGRAD_EXPORT_LOOP(Less)
OPGRAD_EXPORT_LOOP(LessEqual)
OPGRAD_EXPORT_LOOP(Greater)
OPGRAD_EXPORT_LOOP(GreaterEqual)
OPGRAD_EXPORT_LOOP(NotEqual)
OPGRAD_EXPORT_LOOP(Select)

}  // namespace opgrad
#endif
