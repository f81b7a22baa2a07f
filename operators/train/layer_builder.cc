#include "opgrad/operators/train/layer_builder.h"

namespace opgrad {

LayerBuilder::LayerBuilder(std::string_view kind, const Operand& x, std::string_view name)
    : site_(x),
      x_(x.var()),
      transaction_(x_.graph()),
      name_(name.empty() ? x_.program().FreshName(kind) : std::string(name)),
      place_(StrCat(x.at(), ": the ", kind, " layer ", Quoted(name_))) {
  OPGRAD_REQUIRE(IsFloat(x_.dtype()), place_, " needs floats, but ", Quoted(x_.name()), " is ",
                 x_.dtype(), ". Cast it.");
}

std::string LayerBuilder::Name(std::string_view part) const { return StrCat(name_, ".", part); }

Var LayerBuilder::Parameter(std::string_view part, const Shape& shape, const Init& init) const {
  return x_.program().Parameter(Name(part), shape, init, x_.dtype());
}

int64_t LayerBuilder::KnownSize(const Var& var, int64_t axis) const {
  OPGRAD_REQUIRE(axis >= -var.rank() && axis < var.rank() && var.shape()[axis] != kUnknown, place_,
                 " needs a known size along axis ", axis, ", but ", Quoted(var.name()), " is ",
                 var.shape(), ".");
  return var.shape()[axis];
}

}  // namespace opgrad
