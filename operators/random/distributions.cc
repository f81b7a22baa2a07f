#include <limits>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/random/draw.h"

namespace opgrad {
namespace {

// offset + scale * a standard draw, and at most `most`.
template <typename T>
struct Stretch {
  T offset;
  T scale;
  T most = std::numeric_limits<T>::infinity();
};

template <typename T, typename DrawTile>
Call BindDraw(const KernelContext& k, Stretch<T> stretch, DrawTile draw) {
  return BindRandomTiles(
      k, [=, out = k.Output<T>("Out")](RandomKey key, int64_t tile, int64_t first, int64_t count) {
        T standard[kRandomTile];
        draw(key, tile, standard, count);
        std::transform(standard, standard + count, &out[first], [stretch](T value) {
          return std::min(stretch.offset + stretch.scale * value, stretch.most);
        });
      });
}

template <typename T, void (*kDraw)(RandomKey, int64_t, int64_t, T*)>
void PlainTile(RandomKey key, int64_t tile, T* out, int64_t count) {
  kDraw(key, tile * kRandomTile, count, out);
}

// Rounding must not reach `high`.
template <typename T>
Stretch<T> UniformStretch(const OpInfo& op) {
  const auto low = static_cast<T>(op.Float("low")), high = static_cast<T>(op.Float("high"));
  return {low, high - low, std::nextafter(high, low)};
}

template <typename T>
Stretch<T> NormalStretch(const OpInfo& op) {
  return {static_cast<T>(op.Float("loc")), static_cast<T>(op.Float("scale"))};
}

// `extent` is the largest magnitude that the attributes imply.
TensorType DrawnType(const OpInfo& op, double extent) {
  CheckKey(op);
  const DType dtype = op.DTypeAttr("dtype");
  const double largest = dtype == DType::kFloat32 ? std::numeric_limits<float>::max()
                                                  : std::numeric_limits<double>::max();
  OPGRAD_REQUIRE(extent <= largest, "the distribution spans ", extent, ", which ", dtype,
                 " cannot hold.");
  return {dtype, op.ShapeAttr("shape")};
}

void Distribution(OpBuilder& record) {
  record.Output("Out")
      .SizesAttr("shape", "Shape", "The result's shape.")
      .Attr("dtype", DType::kFloat32, "The result's dtype, a float.")
      .Random()
      .NotDifferentiable()
      .Invalid({}, {{"shape", {2}}, {"dtype", DType::kInt64}}, "int64");
}

}  // namespace

OPGRAD_REGISTER_OP(uniform)
    .Doc(
        "Independent numbers, uniform in [low, high). Each follows from the key and its position "
        "alone. float32 has 24 random bits, and float64 32.")
    .With(Distribution)
    .Attr("low", 0.0, "The least value.")
    .Attr("high", 1.0, "Never reached, unless it equals `low`.")
    .Shape([](const OpInfo& op) {
      const double low = op.Float("low"), high = op.Float("high");
      OPGRAD_REQUIRE(low <= high, "low is ", low, " and high is ", high,
                     "; low must not be above high.");
      return DrawnType(op, std::max({-low, high, high - low}));
    })
    .Kernel([]<typename T>(const KernelContext& k) {
      return BindDraw(k, UniformStretch<T>(k), PlainTile<T, DrawUniform<T>>);
    })
    .FastKernel([]<typename T>(const KernelContext& k) {
      return BindDraw(k, UniformStretch<T>(k), [](RandomKey key, int64_t tile, T* out, int64_t) {
        DrawUniformTile(key, tile, out);
      });
    })
    .Example({}, {{"Out", Draw({2, 3})}}, {{"shape", {2, 3}}})
    .Sample({}, {{"shape", {3, 3001}}, {"low", -2.0}, {"dtype", DType::kFloat64}})
    .Invalid({}, {{"shape", {2}}, {"low", 2.0}}, "above high")
    .Invalid({}, {{"shape", {2}}, {"high", 1e39}}, "cannot hold");

OPGRAD_REGISTER_OP(normal)
    .Doc(
        "Independent normal numbers, by Box and Muller's transform of uniform ones. None lies more "
        "than 6.7 standard deviations from the mean.")
    .With(Distribution)
    .Attr("loc", 0.0, "The mean.")
    .Attr("scale", 1.0, "The standard deviation.")
    .Range(0)
    .Shape([](const OpInfo& op) {
      return DrawnType(op, std::abs(op.Float("loc")) + op.Float("scale"));
    })
    .Kernel([]<typename T>(const KernelContext& k) {
      return BindDraw(k, NormalStretch<T>(k), PlainTile<T, DrawNormal<T>>);
    })
    .FastKernel([]<typename T>(const KernelContext& k) {
      return BindDraw(k, NormalStretch<T>(k), DrawNormalTile<T>);
    })
    .Example({}, {{"Out", Draw({2, 3})}}, {{"shape", {2, 3}}})
    .Sample({}, {{"shape", {3, 3001}}, {"loc", 5.0}, {"scale", 0.5}, {"dtype", DType::kFloat64}});

OPGRAD_REGISTER_OP(bernoulli)
    .Doc(
        "1 with probability P and otherwise 0, for each element, in P's dtype. Where PyTorch "
        "refuses, a probability above 1 gives 1, and a negative one or NaN gives 0.")
    .Input("P")
    .Output("Out")
    .Random()
    .Body([](const OpContext& op, Var p, Var key) {
      return Cast(Apply("uniform", {p.sizes(), key}, {{"dtype", op.dtype()}}) < p, op.dtype());
    })
    .NotDifferentiable()
    .Domain("P", 0, 1)
    .Example({{"P", {0.0, 1.0}}}, {{"Out", {0.0, 1.0}}})
    .Sample({{"P", Draw({5, 7})}});

}  // namespace opgrad
