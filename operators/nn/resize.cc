#include <algorithm>

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/kernel/resample.h"
#include "opgrad/operators/nn/window.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

void ResizeAttrs(OpBuilder& record) {
  record.SizesAttr("size", "Size", "The new spatial sizes: one for all, or one an axis.", false)
      .OptionalAttr("scale_factor", ListOf(AttrType::kFloat),
                    "In place of `size`: an axis of size L gives floor(L * scale_factor).")
      .Attr("mode", "nearest", "How values between pixels are found.")
      .OneOf({"nearest", "bilinear"})
      .Attr("align_corners", false,
            "For bilinear: whether the centres of the end pixels meet, rather than their edges.")
      .With(LayoutAttr);
}

// How one spatial axis of X is resized.
struct Stretch {
  Stretch(const OpInfo& op, int64_t axis)
      : nearest(op.String("mode") == "nearest"), align_corners(op.Bool("align_corners")) {
    const Shape spatial = Images(op, "X").spatial;
    const bool by_size = op.Given("size");
    OPGRAD_REQUIRE(by_size != op.Given("scale_factor"), "give either `size` or `scale_factor`.");
    OPGRAD_REQUIRE(!(nearest && align_corners), "`align_corners` is only for bilinear mode.");
    const size_t given = by_size ? op.PartialInts("size").size() : op.Floats("scale_factor").size();
    OPGRAD_REQUIRE(given == 1 || given == spatial.rank(), op.Describe("X"),
                   "; give one size or scale, or one for each spatial axis, not ", given, ".");
    input = spatial[axis];
    const int64_t entry = given == 1 ? 0 : axis;
    if (by_size) {
      output = op.ShapeAttr("size")[entry];
    } else {
      scale = op.Floats("scale_factor")[entry];
      OPGRAD_REQUIRE(scale > 0 && scale * std::max<int64_t>(input, 1) < 0x1p62,
                     "`scale_factor` is ", scale,
                     "; it must be positive, and give a size that can be counted.");
      output = input == kUnknown ? kUnknown : static_cast<int64_t>(input * scale);
    }
    OPGRAD_REQUIRE(input != 0 || output <= 0, op.Describe("X"), "; an empty axis cannot grow.");
  }

  // Where output pixel i lies, counted in input pixels. Multiplying first keeps whole numbers
  // exact.
  double Source(double i) const {
    const auto scaled = [&](double at) { return scale > 0 ? at / scale : at * input / output; };
    if (align_corners) return output > 1 ? i * (input - 1) / (output - 1) : 0;
    return std::clamp<double>(nearest ? scaled(i) : scaled(i + 0.5) - 0.5, 0, input - 1);
  }

  struct Taps {
    int64_t low, high;
    double share;
  };

  Taps TapsOf(int64_t i) const {
    const double source = Source(i);
    const auto low = static_cast<int64_t>(source);
    return {low, std::min(low + 1, input - 1), nearest ? 0 : source - low};
  }

  AxisMap Map() const {
    AxisMap map{input, {}};
    for (int64_t i = 0; i < output; ++i) {
      const auto [low, high, share] = TapsOf(i);
      map.outputs.push_back({{low, 1 - share}});
      if (share > 0) map.outputs.back().push_back({high, share});
    }
    return map;
  }

  bool nearest, align_corners;
  int64_t input, output;
  double scale = 0;  // If one was given.
};

Var ResizeEachAxis(const OpContext& op, const Var& x) {
  const Images images(op, "X");
  Var y = x;
  // The last axis goes first: it is gathered an element at a time, best done before the rest grow.
  for (int i = images.spatial.rank() - 1; i >= 0; --i) {
    const int axis = images.first_spatial_axis() + i;
    const Vars taps = ApplyAll("resize_taps", {x, op.Has("Size") ? op.Inputs("Size") : Operands()},
                               Attrs(op.attrs()).Set("spatial_axis", i));
    const Var low = Gather(y, taps[0], axis);
    if (op.String("mode") == "nearest") {
      y = low;
      continue;
    }
    Sizes along(x.rank() - axis, 1);
    along[0] = taps[2].size(0);
    const Var share = Reshape(taps[2], along);
    y = Where(share > 0, low * (1 - share) + Gather(y, taps[1], axis) * share, low);
  }
  return y;
}

// The gradient is the transposed map.
template <bool kBackward>
Call BindResize(const KernelContext& k) {
  const Images images(k, "X");
  const int axes = images.spatial.rank();
  const char* const from = kBackward ? "Out@GRAD" : "X";
  if (axes > 2 || k.shape(from).count() == 0) return {};
  const auto map = [&](int axis) {
    const AxisMap forward = axis < 0 ? AxisMap() : Stretch(k, axis).Map();
    return kBackward ? forward.Transposed() : forward;
  };
  return BindResample(k, from, kBackward ? "X@GRAD" : "Out", map(axes - 2), map(axes - 1),
                      images.pixel_stride());
}

}  // namespace

OPGRAD_REGISTER_OP(resize_taps)
    .Doc(
        "What `resize` reads along one spatial axis: pixel i of the result is X at Low[i], moved "
        "by Share[i] towards X at High[i]. Only X's shape is read.")
    .Input("X", kShapeOnly)
    .With(ResizeAttrs)
    .Attr("spatial_axis", 0, "Counted among the spatial axes.")
    .Range(0)
    .Output("Low")
    .Output("High")
    .Output("Share")
    .Shape([](const OpInfo& op) {
      const Shape size = {Stretch(op, op.Int("spatial_axis")).output};
      return std::vector<TensorType>{
          {DType::kInt64, size}, {DType::kInt64, size}, {op.dtype(), size}};
    })
    .Kernel<kNumbers>([]<typename T>(const KernelContext& k) {
      const Stretch stretch(k, k.Int("spatial_axis"));
      const auto low = k.Output<int64_t>("Low"), high = k.Output<int64_t>("High");
      const auto share = k.Output<T>("Share");
      for (int64_t i = 0; i < stretch.output; ++i) {
        const Stretch::Taps taps = stretch.TapsOf(i);
        low[i] = taps.low, high[i] = taps.high, share[i] = static_cast<T>(taps.share);
      }
    })
    .NotDifferentiable()
    .Example({{"X", Draw({1, 1, 2})}},
             {{"Low", {0, 0, 1}}, {"High", {1, 1, 1}}, {"Share", {0.0, 0.5, 0.0}}},
             {{"size", 3}, {"mode", "bilinear"}});

OPGRAD_REGISTER_OP(resize)
    .Doc(
        "PyTorch's interpolate, for X of [N, C, ...] with any number of spatial axes. With s the "
        "scale factor, or else the ratio of sizes, nearest reads pixel floor(i / s). Bilinear "
        "interpolates along each axis at (i + 0.5) / s - 0.5, held within the ends; a pixel with "
        "no share is not read. Positions are found in float64, where PyTorch may use float32. "
        "A scale factor counts even where the size stays as it is, which PyTorch may just copy. "
        "Nearest also takes integers.")
    .Input("X")
    .With(ResizeAttrs)
    .Output("Out", kNotInGradient)
    .Accepts(kNumbers)
    .Body([](const OpContext& op, Var x) {
      OPGRAD_REQUIRE(Stretch(op, 0).nearest || IsFloat(x.dtype()), "X is ", x.dtype(),
                     "; bilinear mode needs floats. Cast it.");
      return ResizeEachAxis(op, x);
    })
    .FastKernel(BindResize<false>)
    .Example({{"X", {{{1.0, 5.0}}}}}, {{"Out", {{{1.0, 2.0, 4.0, 5.0}}}}},
             {{"size", 4}, {"mode", "bilinear"}})
    .Sample({{"X", Draw({2, 2, 3, 5})}}, {{"scale_factor", {2.0, 0.7}}})
    .Sample({{"X", Draw({2, 3, 5, 2})}}, {{"size", {7, 3}},
                                          {"mode", "bilinear"},
                                          {"align_corners", true},
                                          {"channels_last", true}})
    .Sample({{"X", Draw({2, 2, 9, 4})}}, {{"size", {3, 19}}, {"mode", "bilinear"}})
    .Sample({{"X", Draw({1, 2, 3, 2, 4})}}, {{"size", 3}, {"mode", "bilinear"}})
    .Invalid({{"X", Draw({1, 1, 2})}}, {}, "either `size` or `scale_factor`")
    .Invalid({{"X", Draw({1, 1, 2})}}, {{"scale_factor", -1.0}}, "must be positive")
    .Invalid({{"X", Draw({1, 1, 0})}}, {{"size", 2}}, "cannot grow");

OPGRAD_REGISTER_OP(resize_grad).Body(GradientOfBody).FastKernel(BindResize<true>);

}  // namespace opgrad
