#include <cstring>

#include "opgrad/framework/graph/op.h"

namespace opgrad {
namespace {

// Broadcasting is what every elementwise op does to its inputs, so only the copy is left to do.
Loop Copy(const OpInfo& op) {
  return [size = SizeOf(op.dtype())](const void* const* inputs, void* output, int64_t count) {
    std::memcpy(output, inputs[0], count * size);
  };
}

Shape Stretched(const OpInfo& op, const Shape& to) {
  OPGRAD_REQUIRE(BroadcastsTo(op.shape("X"), to), op.Describe("X"),
                 ", which does not broadcast to ", to, ".");
  return to;
}

std::vector<Window> Repeated(const OpInfo& op) {
  return {Window(op.shape("Out"), BroadcastStrides(op.shape("X"), op.shape("Out")))};
}

}  // namespace

OPGRAD_REGISTER_OP(broadcast_to)
    .Doc("X, repeated along new leading axes and axes of size 1 until it has `shape`.")
    .Input("X")
    .Output("Out")
    .SizesAttr("shape", "Shape", "The result's shape.")
    .Shape([](const OpInfo& op) { return Stretched(op, op.ShapeAttr("shape")); })
    .ElementwiseLoop(kAnyDType, Copy)
    .Windows(Repeated)
    .Gradient([](Var dy) { return dy; })
    .Example({{"X", {1.0, 2.0}}}, {{"Out", {{1.0, 2.0}, {1.0, 2.0}}}}, {{"shape", {2, 2}}})
    .Sample({{"X", Draw({3, 1})}}, {{"shape", {2, 3, 5}}})
    .Invalid({{"X", Draw({3})}}, {{"shape", {3, 1}}}, "does not broadcast");

OPGRAD_REGISTER_OP(broadcast_like)
    .Doc("X, broadcast to the shape of Like, whose values are not read.")
    .Input("X")
    .Input("Like", kAnyDType, kShapeOnly)
    .Output("Out")
    .Shape([](const OpInfo& op) { return Stretched(op, op.shape("Like")); })
    .ElementwiseLoop(kAnyDType, Copy)
    .Windows(Repeated)
    .Gradient([](Var dy) { return dy; })
    .Example({{"X", 7.0}, {"Like", {0.0, 0.0}}}, {{"Out", {7.0, 7.0}}})
    .Sample({{"X", Draw({3, 1})}, {"Like", Draw({2, 3, 5})}})
    .Invalid({{"X", Draw({3})}, {"Like", Draw({3, 1})}}, {}, "does not broadcast");

}  // namespace opgrad
