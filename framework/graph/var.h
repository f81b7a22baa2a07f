#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/core/shape.h"

namespace opgrad {

class Graph;
class Program;
class Size;

using VarId = int;
using Sizes = std::vector<Size>;

// A variable of a program. It has a dtype and a shape now, and a value when the program runs. A Var
// is a handle, and keeps its program alive. Using an empty one is an Error.
class Var {
 public:
  Var();
  Var(std::shared_ptr<Graph> graph, VarId id);
  Var(const Var& other);
  Var& operator=(const Var& other);
  ~Var();

  explicit operator bool() const { return graph_ != nullptr; }

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  int rank() const { return shape().rank(); }

  // A size that is known only at run time is kUnknown here. To compute with sizes, use the next
  // three, which work either way.
  const Shape& shape() const { return type().shape; }
  Size size(int64_t axis) const;
  Sizes sizes() const;
  Size count() const;

  const std::string& name() const;

  // Renames the variable, for files, messages and fetching by name. In a body it does nothing.
  Var Named(std::string_view name) const;

  // No gradient flows to or through a variable with this mark.
  bool stop_gradient() const;
  void set_stop_gradient(bool stop) const;

  Program program() const;

  // For the framework.
  Graph& graph() const;
  VarId id() const { return id_; }

 private:
  std::shared_ptr<Graph> graph_;
  VarId id_ = -1;
};

using Vars = std::vector<Var>;

// An integer that is known now, or else an int64 scalar Var. Arithmetic on known sizes adds no op.
// Beside a Var of any dtype, a size takes that dtype.
class Size {
 public:
  template <std::integral T>
  Size(T value) : value_(value) {}
  explicit Size(const Var& scalar);

  bool known() const { return !var_; }

  // An Error unless known().
  int64_t value() const;

  // Empty if known().
  const Var& var() const { return var_; }

 private:
  int64_t value_ = 0;
  Var var_;
};

Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator*(const Size& a, const Size& b);
Size operator/(const Size& a, const Size& b);  // Rounds down.
Size operator-(const Size& a);

inline Sizes ToSizes(const std::vector<int64_t>& values) { return {values.begin(), values.end()}; }

}  // namespace opgrad
