#include "opgrad/framework/graph/var.h"

#include "opgrad/framework/graph/apply.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/graph.h"

namespace opgrad {
namespace {

bool Is(const Size& size, int64_t value) { return size.known() && size.value() == value; }

// `fold` computes the result of known sizes, and returns whether it overflows.
template <typename Fold>
Size Combine(std::string_view type, const Size& a, const Size& b, Fold fold) {
  if (!a.known() || !b.known()) return Size(Apply(type, {a, b}));
  int64_t result = 0;
  OPGRAD_REQUIRE(!fold(a.value(), b.value(), &result), "cannot ", type, " the sizes ", a.value(),
                 " and ", b.value(), ".");
  return result;
}

}  // namespace

Var::Var() = default;
Var::Var(std::shared_ptr<Graph> graph, VarId id) : graph_(std::move(graph)), id_(id) {}
Var::Var(const Var&) = default;
Var& Var::operator=(const Var&) = default;
Var::~Var() = default;

Graph& Var::graph() const {
  OPGRAD_REQUIRE(graph_ != nullptr, "the Var is empty.");
  OPGRAD_REQUIRE(graph_->vars[id_].kind != VarNode::kRemoved,
                 "the Var belongs to an op that was taken back.");
  return *graph_;
}

const TensorType& Var::type() const { return graph().vars[id_].type; }
const std::string& Var::name() const { return graph().vars[id_].name; }
bool Var::stop_gradient() const { return graph().vars[id_].stop_gradient; }
void Var::set_stop_gradient(bool stop) const { graph().vars[id_].stop_gradient = stop; }
Program Var::program() const { return Program(graph().shared_from_this()); }

Var Var::Named(std::string_view name) const {
  // A body's ops may be added to one program many times, and its inputs are not its own.
  if (graph().in_definition()) return *this;
  OPGRAD_REQUIRE(graph().vars[id_].kind != VarNode::kState, Quoted(this->name()),
                 " is state, which a scope finds by name, so it cannot be renamed.");
  graph_->Rename(id_, name);
  return *this;
}

Size Var::size(int64_t axis) const {
  if (shape()[axis] != kUnknown) return shape()[axis];
  return Size(Apply(builtin::kSizeOf, {*this}, {{"axis", NormalizeAxis(axis, rank())}}));
}

Sizes Var::sizes() const {
  Sizes all;
  for (int axis = 0; axis < rank(); ++axis) all.push_back(size(axis));
  return all;
}

Size Var::count() const {
  Size product = 1;
  for (const Size& size : sizes()) product = product * size;
  return product;
}

Size::Size(const Var& scalar) {
  OPGRAD_REQUIRE(kIndices.contains(scalar.dtype()) && scalar.rank() == 0, Quoted(scalar.name()),
                 " is ", scalar.type(), ", but a size is an integer scalar.");
  if (const auto& value = scalar.graph().vars[scalar.id()].value) {
    value_ = value->item<int64_t>();
  } else if (scalar.dtype() == DType::kInt64) {
    var_ = scalar;
  } else {
    var_ = Apply(builtin::kCast, {scalar}, {{"dtype", DType::kInt64}});
  }
}

int64_t Size::value() const {
  OPGRAD_REQUIRE(known(), "this size is not known until the program runs. Compute with the Size ",
                 "itself instead of its value.");
  return value_;
}

Size operator+(const Size& a, const Size& b) {
  if (Is(a, 0) || Is(b, 0)) return Is(a, 0) ? b : a;
  return Combine(builtin::kAdd, a, b,
                 [](int64_t x, int64_t y, int64_t* z) { return __builtin_add_overflow(x, y, z); });
}

Size operator-(const Size& a, const Size& b) {
  if (Is(b, 0)) return a;
  return Combine(builtin::kSubtract, a, b,
                 [](int64_t x, int64_t y, int64_t* z) { return __builtin_sub_overflow(x, y, z); });
}

Size operator*(const Size& a, const Size& b) {
  if (Is(a, 1) || Is(b, 1)) return Is(a, 1) ? b : a;
  return Combine(builtin::kMultiply, a, b,
                 [](int64_t x, int64_t y, int64_t* z) { return __builtin_mul_overflow(x, y, z); });
}

Size operator/(const Size& a, const Size& b) {
  if (Is(b, 1)) return a;
  return Combine(builtin::kFloorDivide, a, b, [](int64_t x, int64_t y, int64_t* z) {
    if (y == 0 || (x == INT64_MIN && y == -1)) return true;
    *z = x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
    return false;
  });
}

Size operator-(const Size& a) { return Size(0) - a; }

}  // namespace opgrad
