#include "opgrad/operators/shape/indexing.h"

#include <algorithm>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/core/wide.h"
#include "opgrad/operators/axis_attr.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {

void FailOnIndex(int64_t index, int64_t size) {
  Fail("index ", index, " is out of range for an axis of size ", size, ".");
}

Var NormalizedIndex(const OpContext& op) {
  return Apply("normalize_index", {op.Input("X"), op.Input("Index")}, {{"axis", op.Int("axis")}});
}

int IndexedAxis(const OpInfo& op) {
  const int axis = AxisOf(op);
  const int64_t size = op.shape("X")[axis];
  const Argument& index = op.input_arguments()[op.def().InputIndex("Index")][0];
  if (index.value && size != kUnknown) {
    for (int64_t entry : index.value->ToVector<int64_t>()) NormalizeIndex(entry, size);
  }
  OPGRAD_REQUIRE(size != 0 || index.type.shape.count() <= 0, op.Describe("X"), " and ",
                 op.Describe("Index"), "; every index is out of range for an empty axis.");
  return axis;
}

Shape GatheredShape(const OpInfo& op, int axis) {
  const Shape& x = op.shape("X");
  Shape shape = x.Slice(0, axis);
  for (int64_t size : op.shape("Index")) shape.push_back(size);
  for (int64_t size : x.Slice(axis + 1, x.rank())) shape.push_back(size);
  return shape;
}

Var PlacesAlong(const Var& x, int64_t axis) {
  Sizes shape(x.rank() - NormalizeAxis(axis, x.rank()), 1);
  shape[0] = x.size(axis);
  return Reshape(Arange(x.program(), 0, shape[0]), shape);
}

OPGRAD_REGISTER_OP(normalize_index)
    .Doc(
        "Index as int64 places along an axis of X, whose values are not read. A negative index "
        "counts from the end, and one out of range is an error.")
    .Input("X", kAnyDType, kShapeOnly)
    .Input("Index")
    .Output("Out")
    .Attr("axis", 0, "The axis of X that is indexed.")
    .Attr("from_end", true, "If false, a negative index is an error too.")
    .Shape([](const OpInfo& op) {
      IndexedAxis(op);
      return TensorType{DType::kInt64, op.shape("Index")};
    })
    .Kernel<kIndices>([]<typename T>(const KernelContext& k) -> Call {
      return [size = k.shape("X")[k.Int("axis")], from_end = k.Bool("from_end"),
              index = k.Input<T>("Index"), out = k.Output<int64_t>("Out")] {
        ParallelFor(index.size(), kCheapGrain, [&](int64_t begin, int64_t end) {
          // Most lists need only a copy, which can be vectorised.
          uint64_t largest = 0;
          RunWide([&, from = &index[begin], to = &out[begin], count = end - begin] {
            uint64_t most = 0;
#pragma omp simd reduction(max : most)
            for (int64_t i = 0; i < count; ++i) {
              const auto place = static_cast<uint64_t>(to[i] = from[i]);
              most = place > most ? place : most;
            }
            largest = most;
          });
          if (largest < static_cast<uint64_t>(size)) return;
          std::transform(index.data() + begin, index.data() + end, out.data() + begin,
                         [size, from_end](T entry) {
                           if (!from_end && entry < 0) FailOnIndex(entry, size);
                           return NormalizeIndex(entry, size);
                         });
        });
      };
    })
    .NotDifferentiable()
    .Example({{"X", Draw({3})}, {"Index", {-1, 1}}}, {{"Out", {2, 1}}})
    .Invalid({{"X", Draw({3})}, {"Index", {3}}}, {}, "index 3 is out of range")
    .Invalid({{"X", Draw({3})}, {"Index", {-1}}}, {{"from_end", false}}, "index -1 is out");

}  // namespace opgrad
