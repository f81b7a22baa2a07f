#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// The attribute `name`, or `dim_idx` in its place.
int64_t DimIndex(const OpInfo& op, std::string_view name, size_t rank) {
  OPGRAD_REQUIRE(!op.Given("dim_idx") || !op.Given(name), "dim_idx sets both input_dim_idx and ",
                 "output_dim_idx, so ", name, " cannot be given with it.");
  if (op.Given("dim_idx")) name = "dim_idx";
  OPGRAD_REQUIRE(op.Int(name) < rank, name, " is ", op.Int(name),
                 ", which is out of range for rank ", rank, ".");
  return op.Int(name);
}

}  // namespace

OPGRAD_REGISTER_OP(fill_constant_batch_size_like)
    .Doc(
        "A tensor with `value` everywhere. It has `shape`, with entry `output_dim_idx` taken from "
        "the input's dimension `input_dim_idx`. The input's values are not read.")
    .Input("Input", kAnyDType, kShapeOnly)
    .Output("Out")
    .RequiredAttr("shape", ListOf(AttrType::kInt),
                  "Only the entry that is replaced may be negative.")
    .Attr("value", 0.0, "It must fit the dtype.")
    .Attr("dtype", DType::kFloat32, "The result's dtype.")
    .Attr("input_dim_idx", 0, "The input's dimension that is copied.")
    .Range(0)
    .Attr("output_dim_idx", 0, "The entry of `shape` that it replaces.")
    .Range(0)
    .OptionalAttr("dim_idx", AttrType::kInt, "Sets both, and may not be given with either.")
    .Range(0)
    .Accepts(kAnyDType)
    .Body([](const OpContext& op, Var input) {
      Sizes shape = ToSizes(op.Ints("shape"));
      OPGRAD_REQUIRE(!shape.empty(), "`shape` is empty, so it has no entry for the batch size.");
      const Size batch = input.size(DimIndex(op, "input_dim_idx", input.rank()));
      shape[DimIndex(op, "output_dim_idx", shape.size())] = batch;
      return FillConstant(op.program(), shape, op.Float("value"), op.DTypeAttr("dtype"));
    })
    .NotDifferentiable()
    .Example({{"Input", Draw({2, 5})}}, {{"Out", {{3.5}, {3.5}}}},
             {{"shape", {-1, 1}}, {"value", 3.5}})
    .Sample({{"Input", Draw({2, 5})}}, {{"shape", {3, -1}}, {"dim_idx", 1}})
    .Invalid({{"Input", Draw({2, 5})}}, {{"shape", {-1, -1}}}, "negative size")
    .Invalid({{"Input", Draw({2, 5})}}, {{"shape", {-1}}, {"input_dim_idx", 2}}, "out of range");

}  // namespace opgrad
