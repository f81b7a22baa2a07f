#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/random/draw.h"

namespace opgrad {
namespace {

bool Drops(const OpInfo& op) { return op.Bool("training") && op.Float("p") > 0; }

double KeptScale(const OpInfo& op) { return op.Float("p") == 1 ? 0 : 1 / (1 - op.Float("p")); }

}  // namespace

OPGRAD_REGISTER_OP(dropout)
    .Doc(
        "In training, 0 for each element with probability p, and x / (1 - p) for the others; "
        "otherwise x. Unlike in PyTorch, a dropped NaN or infinity gives 0 too.")
    .Input("X")
    .Output("Out")
    .Random()
    .Attr("p", 0.5, "The probability of a 0.")
    .Range(0, 1)
    .Attr("training", true, "Whether to drop anything.")
    .Shape([](const OpInfo& op) {
      CheckKey(op);
      return op.shape("X");
    })
    .Body([](const OpContext& op, Var x, Var key) {
      if (!Drops(op)) return Identity(x);
      const Var uniform = Apply("uniform", {x.sizes(), key}, {{"dtype", op.dtype()}});
      return Where(uniform >= op.Float("p"), x * KeptScale(op), 0);
    })
    .FastKernel([]<typename T>(const KernelContext& k) -> Call {
      if (!Drops(k)) return {};
      const auto p = static_cast<T>(k.Float("p")), scale = static_cast<T>(KeptScale(k));
      return BindRandomTiles(k, [=, x = k.Input<T>("X"), out = k.Output<T>("Out")](
                                    RandomKey key, int64_t tile, int64_t first, int64_t count) {
        DropTile(key, tile, p, scale, &x[first], &out[first], count);
      });
    })
    // The key gives the mask again, so none is kept for the backward pass.
    .Gradient([](const GradContext& op, Var dy) {
      return Apply("dropout", {dy, op.Input("Key")}, op.attrs());
    })
    .Example({{"X", {1.0, 2.0}}}, {{"Out", {1.0, 2.0}}}, {{"training", false}})
    .Sample({{"X", Draw({3, 701})}}, {{"p", 0.3}})
    .Sample({{"X", Draw({5})}}, {{"p", 1.0}})
    .Invalid({{"X", Draw({5})}, {"Key", {1, 2, 3}}}, {}, "a key is [2]");

}  // namespace opgrad
