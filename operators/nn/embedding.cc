#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {

OPGRAD_REGISTER_OP(embedding)
    .Doc(
        "The rows of Weight [R, D] that Ids name: Ids' shape, and then D. An id outside [0, R) is "
        "an error. The padding id gives zeros, where PyTorch reads a row that starts as zeros.")
    .Input("Ids", kIndices)
    .Input("Weight")
    .Output("Out")
    .OptionalAttr("padding_idx", AttrType::kInt,
                  "The id of no row. A negative one counts from the end.")
    .Body([](const OpContext& op, Var ids, Var weight) {
      OPGRAD_REQUIRE(weight.rank() == 2, op.Describe("Weight"), "; it must be a matrix.");
      ids = Apply("normalize_index", {weight, ids}, {{"from_end", false}});
      const Var rows = Gather(weight, ids);
      if (!op.Given("padding_idx")) return rows;
      const int64_t padding = op.Int("padding_idx"), count = weight.shape()[0];
      OPGRAD_REQUIRE(count == kUnknown || (padding >= -count && padding < count),
                     op.Describe("Weight"), "; padding_idx ", padding, " is out of range.");
      return Where(Unsqueeze(Equal(ids, padding < 0 ? weight.size(0) + padding : padding), -1), 0,
                   rows);
    })
    .Example({{"Ids", {1, 1}}, {"Weight", {{1.0, 2.0}, {3.0, 4.0}}}},
             {{"Out", {{3.0, 4.0}, {3.0, 4.0}}}})
    .Sample({{"Ids", {{4, 0, 2}, {2, 1, 4}}}, {"Weight", Draw({5, 3})}}, {{"padding_idx", -1}})
    .Invalid({{"Ids", -1}, {"Weight", Draw({5, 3})}}, {}, "out of range")
    .Invalid({{"Ids", 0}, {"Weight", Draw({5, 3})}}, {{"padding_idx", 5}}, "padding_idx 5");

}  // namespace opgrad
