#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {

OPGRAD_REGISTER_OP(sum_to_like)
    .Doc("Undoes a broadcast: sums X down to the shape of Like, whose values are not read.")
    .Input("X")
    .Input("Like", kAnyDType, kShapeOnly)
    .Output("Out")
    .Shape([](const OpInfo& op) {
      const Shape &x = op.shape("X"), &like = op.shape("Like");
      OPGRAD_REQUIRE(BroadcastsTo(like, x), op.Describe("X"), " and ", op.Describe("Like"),
                     "; Like must broadcast to X.");
      return like;
    })
    .Body([](Var x, Var like) {
      std::vector<int64_t> axes;
      for (int back = x.rank(); back > 0; --back) {
        const int64_t size = back <= like.rank() ? like.shape()[-back] : 1;
        if (size != x.shape()[-back]) axes.push_back(-back);
      }
      return Reshape(axes.empty() ? x : Sum(x, axes), like.sizes());
    })
    .Gradient([](Var dy, Var, Var x) { return BroadcastLike(dy, x); })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}, {"Like", {{0.0}, {0.0}}}}, {{"Out", {{3.0}, {7.0}}}})
    .Sample({{"X", Draw({2, 3, 4})}, {"Like", Draw({1, 4})}})
    .Invalid({{"X", Draw({2, 3})}, {"Like", Draw({2})}}, {}, "must broadcast");

}  // namespace opgrad
