// The loops of vector_math.h that take an instruction or a few.

#include "opgrad/framework/kernel/vector_export.h"
#include "opgrad/framework/kernel/vector_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/framework/kernel/vector_arithmetic.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

OPGRAD_DEFINE_LOOP(Add, kUnrollCheap, hn::Add(a, b), V a, V b)
OPGRAD_DEFINE_LOOP(Subtract, kUnrollCheap, hn::Sub(a, b), V a, V b)
OPGRAD_DEFINE_LOOP(Multiply, kUnrollCheap, hn::Mul(a, b), V a, V b)
OPGRAD_DEFINE_LOOP(Divide, 1, hn::Div(a, b), V a, V b)
OPGRAD_DEFINE_LOOP(MultiplyAdd, kUnrollCheap, hn::MulAdd(a, b, c), V a, V b, V c)
OPGRAD_DEFINE_LOOP(Negative, kUnrollCheap, hn::Neg(x), V x)
OPGRAD_DEFINE_LOOP(Abs, kUnrollCheap, hn::Abs(x), V x)
OPGRAD_DEFINE_LOOP(Sqrt, 1, hn::Sqrt(x), V x)
OPGRAD_DEFINE_LOOP(Floor, kUnrollCheap, hn::Floor(x), V x)
OPGRAD_DEFINE_LOOP(Ceil, kUnrollCheap, hn::Ceil(x), V x)
OPGRAD_DEFINE_LOOP(Trunc, kUnrollCheap, hn::Trunc(x), V x)
OPGRAD_DEFINE_LOOP(Round, kUnrollCheap, hn::Round(x), V x)
OPGRAD_DEFINE_LOOP(Maximum, kUnrollCheap, Maximum(d, a, b), V a, V b)
OPGRAD_DEFINE_LOOP(Minimum, kUnrollCheap, Minimum(d, a, b), V a, V b)

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

OPGRAD_EXPORT_LOOP(Add)
OPGRAD_EXPORT_LOOP(Subtract)
OPGRAD_EXPORT_LOOP(Multiply)
OPGRAD_EXPORT_LOOP(Divide)
OPGRAD_EXPORT_LOOP(MultiplyAdd)
OPGRAD_EXPORT_LOOP(Negative)
OPGRAD_EXPORT_LOOP(Abs)
OPGRAD_EXPORT_LOOP(Sqrt)
OPGRAD_EXPORT_LOOP(Floor)
OPGRAD_EXPORT_LOOP(Ceil)
OPGRAD_EXPORT_LOOP(Trunc)
OPGRAD_EXPORT_LOOP(Round)
OPGRAD_EXPORT_LOOP(Maximum)
OPGRAD_EXPORT_LOOP(Minimum)

}  // namespace opgrad
#endif
