#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/wide_loop.h"
#include "opgrad/operators/math/wrapping.h"

namespace opgrad {
namespace {

void TwoIntegers(OpBuilder& record) {
  record.Input("X").Input("Y").Output("Out").NotDifferentiable();
}

// Only wide instruction sets shift each lane by a count of its own.
template <bool kLeft>
Loop ShiftLoop(const OpInfo& op) {
  Loop loop;
  VisitDType<kIntegers>(op.dtype(), [&]<typename T>() {
    loop = WideLoop<T>([](T x, T y) -> T {
      constexpr int kLast = 8 * sizeof(T) - 1;
      const T moved = kLeft ? T(Wrapping(x) << (y & kLast)) : T(x >> (y & kLast));
      return (y & ~kLast) == 0 ? moved : kLeft || x >= 0 ? 0 : -1;
    });
  });
  return loop;
}

}  // namespace

OPGRAD_REGISTER_OP(bitwise_and)
    .Doc("The bits that are set in both x and y.")
    .With(TwoIntegers)
    .Elementwise<kIntegers>([]<typename T>(T x, T y) -> T { return x & y; })
    .Example({{"X", {12, -1}}, {"Y", 10}}, {{"Out", {8, 10}}});

OPGRAD_REGISTER_OP(bitwise_or)
    .Doc("The bits that are set in x or y.")
    .With(TwoIntegers)
    .Elementwise<kIntegers>([]<typename T>(T x, T y) -> T { return x | y; })
    .Example({{"X", {12, -1}}, {"Y", 10}}, {{"Out", {14, -1}}});

OPGRAD_REGISTER_OP(bitwise_xor)
    .Doc("The bits that are set in exactly one of x and y.")
    .With(TwoIntegers)
    .Elementwise<kIntegers>([]<typename T>(T x, T y) -> T { return x ^ y; })
    .Example({{"X", {12, -1}}, {"Y", 10}}, {{"Out", {6, -11}}});

OPGRAD_REGISTER_OP(left_shift)
    .Doc(
        "The bits of x, moved up by y places. A negative y, or one of the dtype's width or more, "
        "gives 0.")
    .With(TwoIntegers)
    .ElementwiseLoop(kIntegers, ShiftLoop<true>)
    .Example({{"X", {3, -3, 3}}, {"Y", {2, 2, 64}}}, {{"Out", {12, -12, 0}}});

OPGRAD_REGISTER_OP(right_shift)
    .Doc(
        "The bits of x, moved down by y places, with its sign shifted in. A negative y, or one of "
        "the dtype's width or more, leaves only the sign.")
    .With(TwoIntegers)
    .ElementwiseLoop(kIntegers, ShiftLoop<false>)
    .Example({{"X", {13, -13, -13}}, {"Y", {2, 2, 64}}}, {{"Out", {3, -4, -1}}});

}  // namespace opgrad
