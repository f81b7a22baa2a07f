#include <algorithm>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"

namespace opgrad {
namespace {

template <typename T, typename Index>
Call BindOneHot(const KernelContext& k) {
  return [depth = k.shape("Out")[-1], index = k.Input<Index>("Index"), out = k.Output<T>("Out")] {
    ParallelFor(index.size(), 4 * kCheapGrain / depth, [&](int64_t begin, int64_t end) {
      std::fill(out.data() + begin * depth, out.data() + end * depth, T{0});
      for (int64_t i = begin; i < end; ++i) {
        OPGRAD_REQUIRE(index[i] >= 0 && index[i] < depth, "index ", index[i],
                       " is out of range for depth ", depth, ".");
        out[i * depth + index[i]] = T{1};
      }
    });
  };
}

}  // namespace

OPGRAD_REGISTER_OP(one_hot)
    .Doc(
        "For each index, a row of `depth` zeros with a 1 at that place. The rows make a new last "
        "axis. As in PyTorch, an index outside [0, depth) is an error, also a negative one.")
    .Input("Index", kIndices)
    .Output("Out")
    .SizesAttr("depth", "Depth", "The number of classes: one size.")
    .Attr("dtype", DType::kFloat32, "The result's dtype.")
    .Shape([](const OpInfo& op) {
      const Shape depth = op.ShapeAttr("depth");
      OPGRAD_REQUIRE(depth.rank() == 1, "`depth` is ", depth, "; it must be one size.");
      Shape shape = op.shape("Index");
      OPGRAD_REQUIRE(depth[0] != 0 || shape.count() <= 0, op.Describe("Index"),
                     "; every index is out of range for depth 0.");
      shape.push_back(depth[0]);
      return TensorType{op.DTypeAttr("dtype"), shape};
    })
    .Kernel<kAnyDType>([]<typename T>(const KernelContext& k) {
      return k.type("Index").dtype == DType::kInt32 ? BindOneHot<T, int32_t>(k)
                                                    : BindOneHot<T, int64_t>(k);
    })
    .NotDifferentiable()
    .Example({{"Index", {2, 0}}}, {{"Out", {{0.0, 0.0, 1.0}, {1.0, 0.0, 0.0}}}}, {{"depth", 3}})
    .Sample({{"Index", {{1, 4}, {0, 1}}}}, {{"depth", 5}, {"dtype", DType::kBool}})
    .Invalid({{"Index", {3}}}, {{"depth", 3}}, "index 3 is out of range")
    .Invalid({{"Index", {-1}}}, {{"depth", 3}}, "index -1 is out of range");

}  // namespace opgrad
