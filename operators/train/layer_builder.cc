#include "opgrad/operators/train/layer_builder.h"

#include <cmath>

namespace opgrad {

LayerBuilder::LayerBuilder(std::string_view kind, const Operand& x, std::string_view name,
                           std::optional<DType> dtype)
    : site_(x),
      program_(x.var().program()),
      dtype_(dtype.value_or(x.var().dtype())),
      transaction_(program_.graph()),
      place_(StrCat(x.at(), ": the ", kind, " layer", name.empty() ? "" : " " + Quoted(name))),
      name_(name.empty() ? program_.FreshName(kind) : std::string(name)) {
  OPGRAD_REQUIRE(dtype || IsFloat(dtype_), place_, " needs floats, but ", Quoted(x.var().name()),
                 " is ", dtype_, ". Cast it.");
}

std::string LayerBuilder::Name(std::string_view part) const { return StrCat(name_, ".", part); }

Var LayerBuilder::Parameter(std::string_view part, const Shape& shape, const Init& init) const {
  return program_.Parameter(Name(part), shape, init, dtype_);
}

Var LayerBuilder::State(std::string_view part, const Shape& shape, const Init& init,
                        std::optional<DType> dtype) const {
  return program_.State(Name(part), shape, init, dtype.value_or(dtype_));
}

int64_t LayerBuilder::KnownSize(const Var& var, int64_t axis) const {
  OPGRAD_REQUIRE(axis >= -var.rank() && axis < var.rank() && var.shape()[axis] != kUnknown, place_,
                 " needs a known size along axis ", axis, ", but ", Quoted(var.name()), " is ",
                 var.shape(), ".");
  return var.shape()[axis];
}

Init WithinFanIn(int64_t fan_in) {
  const double bound = fan_in == 0 ? 0 : 1 / std::sqrt(fan_in);
  return Init::Uniform(-bound, bound);
}

}  // namespace opgrad
