// Turns a function of vectors into an ElementLoop. Compiled once for each Highway target:
//
//   #define HWY_TARGET_INCLUDE "opgrad/operators/math/square.cc"
//   #include <hwy/foreach_target.h>
//   #include "opgrad/framework/kernel/vector_loop-inl.h"
//
//   HWY_BEFORE_NAMESPACE();
//   namespace opgrad::HWY_NAMESPACE {
//   struct Square {
//     template <class D>
//     hn::Vec<D> operator()(D, hn::Vec<D> x) const { return hn::Mul(x, x); }
//   };
//   ElementLoop SquareLoop(DType dtype) { return FloatLoop<Square>(dtype); }
//   }
//   HWY_AFTER_NAMESPACE();
//
// and then, under HWY_ONCE, HWY_EXPORT(SquareLoop) and OPGRAD_DISPATCH(SquareLoop)(dtype).

#if defined(OPGRAD_VECTOR_LOOP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_VECTOR_LOOP_INL_H_
#undef OPGRAD_VECTOR_LOOP_INL_H_
#else
#define OPGRAD_VECTOR_LOOP_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "opgrad/framework/core/dtype.h"
#include "opgrad/framework/core/element_loop.h"
#include "opgrad/framework/kernel/dispatch.h"

// On x86, GCC does not otherwise interleave the dependency chains of an unrolled loop.
#if HWY_COMPILER_GCC_ACTUAL && HWY_ARCH_X86
#define OPGRAD_INTERLEAVE __attribute__((optimize("schedule-insns", "sched-pressure")))
#else
#define OPGRAD_INTERLEAVE
#endif

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Numbers travel as vectors, and bools as masks of the same lanes.

template <class D>
HWY_INLINE hn::Vec<D> LoadElements(D d, const hn::TFromD<D>* from) {
  return hn::LoadU(d, from);
}

template <class D>
HWY_INLINE hn::Mask<D> LoadElements(D d, const bool* from) {
  const hn::RebindToUnsigned<D> du;
  const auto bytes = hn::LoadU(hn::Rebind<uint8_t, D>(), reinterpret_cast<const uint8_t*>(from));
  const auto words = hn::PromoteTo(hn::Rebind<uint32_t, D>(), bytes);
  if constexpr (sizeof(hn::TFromD<D>) == sizeof(uint32_t)) {
    return hn::RebindMask(d, hn::Ne(words, hn::Zero(du)));
  } else {
    return hn::RebindMask(d, hn::Ne(hn::PromoteTo(du, words), hn::Zero(du)));
  }
}

template <class D>
HWY_INLINE void StoreElements(D d, hn::Vec<D> values, hn::TFromD<D>* to) {
  hn::StoreU(values, d, to);
}

template <class D>
HWY_INLINE void StoreElements(D, hn::Mask<D> mask, bool* to) {
  const hn::RebindToUnsigned<D> du;
  const hn::Rebind<uint8_t, D> bytes;
  const auto ones = hn::IfThenElseZero(hn::RebindMask(du, mask), hn::Set(du, 1));
  hn::StoreU(hn::TruncateTo(bytes, ones), bytes, reinterpret_cast<uint8_t*>(to));
}

// Vectors an iteration, where unrolling pays: for a function of so few instructions that the loop's
// own count, and for a long chain of dependent ones. It does not for one that calls or branches.
inline constexpr int kUnrolled = 4;

// VectorLoop<Function, Out(In...)>::Run is an ElementLoop that applies Function()(d, vectors...).
// The last input is float or double; the other inputs and the output are the same, or bool.
template <class Function, typename Signature, int kUnroll = 1>
class VectorLoop;

template <class Function, typename Out, typename... In, int kUnroll>
class VectorLoop<Function, Out(In...), kUnroll> {
 public:
  static void Run(const void* const* inputs, void* output, int64_t count) {
    RunTyped(std::index_sequence_for<In...>(), inputs, static_cast<Out*>(output), count);
  }

 private:
  using D = hn::ScalableTag<std::tuple_element_t<sizeof...(In) - 1, std::tuple<In...>>>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  // One vector's worth of elements. The filler is 1, which no function has a slow path for.
  template <typename T>
  struct Padded {
    Padded(const T* from, int64_t count) {
      for (int64_t i = 0; i < kLanes; ++i) elements[i] = i < count ? from[i] : T{1};
    }
    T elements[kLanes];
  };

  template <size_t... kIndex>
  static HWY_INLINE void RunTyped(std::index_sequence<kIndex...>, const void* const* inputs,
                                  Out* output, int64_t count) {
    const int64_t rest = count & (kLanes - 1);
    const int64_t whole = count - rest;
    RunWholeVectors(static_cast<const In*>(inputs[kIndex])..., output, whole);
    if (rest != 0) RunRest(static_cast<const In*>(inputs[kIndex]) + whole..., output + whole, rest);
  }

  // Goes through the same machine code as the body, and so gives the same bits.
  static HWY_NOINLINE void RunRest(const In*... inputs, Out* output, int64_t count) {
    Out results[kLanes];
    RunWholeVectors(Padded<In>(inputs, count).elements..., results, kLanes);
    std::copy_n(results, count, output);
  }

  static HWY_NOINLINE HWY_FLATTEN OPGRAD_INTERLEAVE void RunWholeVectors(const In*... inputs,
                                                                         Out* output,
                                                                         int64_t count) {
    int64_t i = 0;
    if constexpr (kUnroll > 1) {
      for (; i + kUnroll * kLanes <= count; i += kUnroll * kLanes) {
        RunVectors(std::make_index_sequence<kUnroll>(), inputs + i..., output + i);
      }
    }
    for (; i < count; i += kLanes) RunVectors(std::index_sequence<0>(), inputs + i..., output + i);
  }

  // The stores come last. Since they may alias the inputs, the compiler could otherwise not
  // interleave the vectors' instructions.
  template <size_t... kVector>
  static HWY_INLINE void RunVectors(std::index_sequence<kVector...>, const In*... inputs,
                                    Out* output) {
    const decltype(Compute(inputs..., 0)) results[] = {Compute(inputs..., kVector * kLanes)...};
    (StoreElements(D(), results[kVector], output + kVector * kLanes), ...);
  }

  static HWY_INLINE auto Compute(const In*... inputs, int64_t i) {
    return Function()(D(), LoadElements(D(), inputs + i)...);
  }
};

// The loop of a Function of one to three vectors of T. If it returns a mask, the output is bool.
template <class Function, int kUnroll, typename T, typename... In>
constexpr ElementLoop DeduceLoop() {
  using D = hn::ScalableTag<T>;
  if constexpr (std::is_invocable_v<Function, D, hn::Vec<hn::ScalableTag<In>>...>) {
    using Result = std::invoke_result_t<Function, D, hn::Vec<hn::ScalableTag<In>>...>;
    using Out = std::conditional_t<std::is_same_v<Result, hn::Mask<D>>, bool, T>;
    return &VectorLoop<Function, Out(In...), kUnroll>::Run;
  } else {
    static_assert(sizeof...(In) < 3, "Function must take a tag and one to three vectors");
    return DeduceLoop<Function, kUnroll, T, T, In...>();
  }
}

// Picks the loop for `dtype`, which must be float32 or float64.
template <typename Function>
Function LoopFor(DType dtype, Function float32, Function float64) {
  if (!IsFloat(dtype)) FailOnDType(dtype, kFloats);
  return dtype == DType::kFloat32 ? float32 : float64;
}

template <class Function, int kUnroll = 1>
ElementLoop FloatLoop(DType dtype) {
  return LoopFor(dtype, DeduceLoop<Function, kUnroll, float, float>(),
                 DeduceLoop<Function, kUnroll, double, double>());
}

}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // OPGRAD_VECTOR_LOOP_INL_H_
