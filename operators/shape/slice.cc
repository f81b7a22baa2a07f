#include <algorithm>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/axis_attr.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/operators/shape/window.h"

namespace opgrad {
namespace {

// The places that a slice takes along one axis.
struct Span {
  int axis;
  Stretch places;
};

Stretch Clamp(int64_t size, int64_t start, int64_t stop, int64_t step) {
  const int64_t back = step < 0 ? 1 : 0;
  const auto place = [&](int64_t bound) {
    return std::clamp(bound < 0 ? bound + size : bound, -back, size - back);
  };
  const int64_t first = place(start), distance = place(stop) - first;
  if (step < 0) return {first, distance < 0 ? (distance + 1) / step + 1 : 0, step};
  return {first, distance > 0 ? (distance - 1) / step + 1 : 0, step};
}

// A count is kUnknown until the bounds and the size are known.
std::vector<Span> Spans(const OpInfo& op, const Shape& whole) {
  const std::vector<int64_t> axes = NormalizeAxes(op.Ints("axes"), whole.rank());
  const auto starts = op.PartialInts("starts"), stops = op.PartialInts("stops");
  std::vector<int64_t> steps = op.Ints("steps");
  if (steps.empty()) steps.assign(axes.size(), 1);
  OPGRAD_REQUIRE(
      starts.size() == axes.size() && stops.size() == axes.size() && steps.size() == axes.size(),
      "there are ", axes.size(), " axes, ", starts.size(), " starts, ", stops.size(), " stops and ",
      steps.size(), " steps; each axis needs one of each.");
  std::vector<Span> spans;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<int>(axes[i]);
    OPGRAD_REQUIRE(steps[i] != 0, "the step along axis ", axis, " is 0.");
    const bool known = whole[axis] != kUnknown && starts[i] && stops[i];
    spans.push_back(
        {axis, known ? Clamp(whole[axis], *starts[i], *stops[i], steps[i]) : Stretch{0, kUnknown}});
  }
  return spans;
}

Shape SlicedShape(const OpInfo& op, const Shape& whole) {
  Shape shape = whole;
  for (const Span& span : Spans(op, whole)) shape[span.axis] = span.places.count;
  return shape;
}

Window SlicedWindow(const OpInfo& op, const Shape& whole) {
  Window window(whole);
  for (const auto& [axis, places] : Spans(op, whole)) {
    window = window.Narrow(axis, places.first, places.count, places.step);
  }
  return window;
}

void Bounds(OpBuilder& record) {
  record.RequiredAttr("axes", ListOf(AttrType::kInt), "The axes that are sliced.")
      .SizesAttr("starts", "Starts", "For each of `axes`, the first place.")
      .SizesAttr("stops", "Stops", "For each of `axes`, the place to stop before.")
      .Attr("steps", std::vector<int64_t>(), "For each of `axes`, and not 0. By default, all 1.");
}

}  // namespace

OPGRAD_REGISTER_OP(slice)
    .Doc(
        "X[start:stop:step] along each of `axes`, as in Python: a negative bound counts from the "
        "end, one beyond an end stops there, and a negative step goes backward.")
    .Input("X")
    .Output("Out")
    .With(Bounds)
    .Shape([](const OpInfo& op) { return SlicedShape(op, op.shape("X")); })
    .Kernel<kAnyDType>([](const KernelContext& k) -> Call {
      return WindowKernel(k).Copy(SlicedWindow(k, k.shape("X")), Window(k.shape("Out")));
    })
    .Windows([](const OpInfo& op) { return std::vector{SlicedWindow(op, op.shape("X"))}; })
    .Gradient([](const GradContext& op, Var dy, Var, Var x) {
      return Apply("unslice", {dy, x, op.SizesAttr("starts"), op.SizesAttr("stops")},
                   {{"axes", op.Ints("axes")}, {"steps", op.Ints("steps")}});
    })
    .Example({{"X", {1.0, 2.0, 3.0, 4.0}}}, {{"Out", {2.0, 3.0}}},
             {{"axes", {0}}, {"starts", {1}}, {"stops", {-1}}})
    .Sample({{"X", Draw({5, 3, 7})}},
            {{"axes", {-1, 0}}, {"starts", {-2, 1}}, {"stops", {-99, 99}}, {"steps", {-2, 3}}})
    .Sample({{"X", Draw({4, 3})}}, {{"axes", {0}}, {"starts", {3}}, {"stops", {1}}})
    .Invalid({{"X", Draw({4})}}, {{"axes", {0}}, {"starts", {0}}, {"stops", {4}}, {"steps", {0}}},
             "is 0")
    .Invalid({{"X", Draw({4})}}, {{"axes", {0}}, {"starts", {0, 1}}, {"stops", {4}}},
             "one of each");

OPGRAD_REGISTER_OP(unslice)
    .Doc(
        "Zeros in the shape of Like, whose values are not read, with X where `slice` would take "
        "its result from. It is the gradient of `slice`.")
    .Input("X")
    .Input("Like", kAnyDType, kShapeOnly)
    .Output("Out")
    .With(Bounds)
    .Shape([](const OpInfo& op) {
      const Shape part = SlicedShape(op, op.shape("Like"));
      OPGRAD_REQUIRE(Compatible(op.shape("X"), part), op.Describe("X"), " and ",
                     op.Describe("Like"), "; X must have the slice's shape, ", part, ".");
      return op.shape("Like");
    })
    .Kernel<kAnyDType>([](const KernelContext& k) -> Call {
      return BindEmbedding(k, SlicedWindow(k, k.shape("Out")), 0);
    })
    .Gradient([](const GradContext& op, Var dy) {
      return Slice(dy, op.Ints("axes"), op.SizesAttr("starts"), op.SizesAttr("stops"),
                   op.Ints("steps"));
    })
    .Example({{"X", {2.0, 3.0}}, {"Like", Draw({4})}}, {{"Out", {0.0, 2.0, 3.0, 0.0}}},
             {{"axes", {0}}, {"starts", {1}}, {"stops", {-1}}})
    .Sample({{"X", Draw({3, 2})}, {"Like", Draw({3, 5})}},
            {{"axes", {1}}, {"starts", {-1}}, {"stops", {0}}, {"steps", {-2}}})
    .Invalid({{"X", Draw({3})}, {"Like", Draw({4})}},
             {{"axes", {0}}, {"starts", {1}}, {"stops", {-1}}}, "the slice's shape");

OPGRAD_REGISTER_OP(flip)
    .Doc("X in reverse order along the axes.")
    .Input("X")
    .Output("Out")
    .OptionalAttr("axis", ListOf(AttrType::kInt), "The axes to reverse. By default, all.")
    .Accepts(kAnyDType)
    .Body([](const OpContext& op, Var x) {
      const std::vector<int64_t> axes = AxesOf(op, x.rank()), backward(axes.size(), -1);
      return Slice(x, axes, ToSizes(backward), Sizes(axes.size(), -kEnd), backward);
    })
    .Gradient([](const GradContext& op, Var dy) { return Apply("flip", {dy}, op.attrs()); })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {{2.0, 1.0}, {4.0, 3.0}}}}, {{"axis", 1}})
    .Sample({{"X", Draw({2, 3, 9})}})
    .Invalid({{"X", Draw({3})}}, {{"axis", 1}}, "out of range");

}  // namespace opgrad
