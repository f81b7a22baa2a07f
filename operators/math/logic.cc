#include <functional>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/wide_loop.h"

namespace opgrad {
namespace {

// Compilers vectorise loops over bytes, but not over bools.
template <typename OnBytes>
Loop ByteLoop(const OpInfo&) {
  return WideLoop<uint8_t>(OnBytes());
}

struct Flip {
  uint8_t operator()(uint8_t x) const { return x ^ 1; }
};

}  // namespace

OPGRAD_REGISTER_OP(logical_and)
    .Doc("Whether both x and y are true.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<DType::kBool>([](bool x, bool y) -> bool { return x & y; })
    .ElementwiseLoop(DType::kBool, ByteLoop<std::bit_and<uint8_t>>, Backend::kCpu)
    .NotDifferentiable()
    .Example({{"X", {false, true, true}}, {"Y", {false, false, true}}},
             {{"Out", {false, false, true}}});

OPGRAD_REGISTER_OP(logical_or)
    .Doc("Whether x or y is true.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<DType::kBool>([](bool x, bool y) -> bool { return x | y; })
    .ElementwiseLoop(DType::kBool, ByteLoop<std::bit_or<uint8_t>>, Backend::kCpu)
    .NotDifferentiable()
    .Example({{"X", {false, true, true}}, {"Y", {false, false, true}}},
             {{"Out", {false, true, true}}});

OPGRAD_REGISTER_OP(logical_xor)
    .Doc("Whether exactly one of x and y is true.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<DType::kBool>([](bool x, bool y) -> bool { return x != y; })
    .ElementwiseLoop(DType::kBool, ByteLoop<std::bit_xor<uint8_t>>, Backend::kCpu)
    .NotDifferentiable()
    .Example({{"X", {false, true, true}}, {"Y", {false, false, true}}},
             {{"Out", {false, true, false}}});

OPGRAD_REGISTER_OP(logical_not)
    .Doc("Whether x is false.")
    .Input("X")
    .Output("Out")
    .Elementwise<DType::kBool>([](bool x) { return !x; })
    .ElementwiseLoop(DType::kBool, ByteLoop<Flip>, Backend::kCpu)
    .NotDifferentiable()
    .Example({{"X", {false, true}}}, {{"Out", {true, false}}});

}  // namespace opgrad
