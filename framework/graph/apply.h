#pragma once

#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <vector>

#include "opgrad/framework/core/location.h"
#include "opgrad/framework/graph/program.h"
#include "opgrad/framework/graph/var.h"
#include "opgrad/framework/registry/attribute.h"

namespace opgrad {

template <typename T>
concept Number = std::is_arithmetic_v<T>;

// An input of an operator's function: a Var, or a number or Size that takes the dtype of the Vars
// beside it. It also notes the caller's line, which errors then name.
class Operand {
 public:
  Operand(const Var& var = {}, Location at = Here::current());
  Operand(const Size& size, Location at = Here::current());
  template <Number T>
  Operand(T number, Location at = Here::current()) : number_(number), kind_(kNumber), at_(at) {}

  // False for an empty Var, which leaves an optional slot empty.
  explicit operator bool() const { return kind_ == kNumber || var_; }

  // An Error if this is a number.
  const Var& var() const;

  // As a Var of `program`. A number or a size gets `dtype`; a Var keeps its own.
  Var In(const Program& program, DType dtype) const;

  const Location& at() const { return at_; }

 private:
  friend class Application;
  enum Kind : uint8_t { kVar, kSize, kNumber };

  Var var_;
  Literal number_ = 0;
  Kind kind_ = kVar;
  Location at_;
};

// What goes into one slot: nothing, one operand, or a list.
class Operands {
 public:
  Operands();
  Operands(const Operand& operand);
  Operands(const Var& var, Location at = Here::current());
  Operands(const Size& size, Location at = Here::current());
  template <Number T>
  Operands(T number, Location at = Here::current()) : Operands(Operand(number, at)) {}
  Operands(std::initializer_list<Operand> list);
  Operands(const Vars& vars, Location at = Here::current());
  Operands(const Sizes& sizes, Location at = Here::current());
  Operands(const Operands& other);
  ~Operands();

  const std::vector<Operand>& list() const { return list_; }

 private:
  friend class Application;

  std::vector<Operand> list_;
  bool given_ = true;  // An empty list of sizes is a value: a scalar's shape.
};

// Appends an op to the program that its inputs belong to, and infers its outputs. `inputs` go by
// the record's order of slots; later ones may be left out. If it throws, the program is unchanged.
//
// Apply returns the first output, and ApplyAll every variable of every output slot.
Var Apply(std::string_view type, std::initializer_list<Operands> inputs, const Attrs& attrs = {});
Vars ApplyAll(std::string_view type, const std::vector<Operands>& inputs, const Attrs& attrs = {});

// The same, for an op that may have no Var among its inputs.
Var Apply(const Program& program, std::string_view type, std::initializer_list<Operands> inputs,
          const Attrs& attrs = {}, Location at = Here::current());
Vars ApplyAll(const Program& program, std::string_view type, const std::vector<Operands>& inputs,
              const Attrs& attrs = {}, Location at = Here::current());

// While it lives, ops added to `program` count as made at `at`. The outermost one wins. A function
// that adds several ops uses it, so that their errors name its caller's line.
class CallSite {
 public:
  CallSite(const Program& program, Location at);
  explicit CallSite(const Operand& operand) : CallSite(operand.var().program(), operand.at()) {}
  CallSite(const CallSite&) = delete;
  ~CallSite();

 private:
  Program program_;
  Location previous_;
};

// Element by element, with NumPy's broadcasting.
Var operator+(const Operand& x, const Operand& y);
Var operator-(const Operand& x, const Operand& y);
Var operator*(const Operand& x, const Operand& y);
Var operator/(const Operand& x, const Operand& y);
Var operator-(const Operand& x);
Var operator<(const Operand& x, const Operand& y);
Var operator<=(const Operand& x, const Operand& y);
Var operator>(const Operand& x, const Operand& y);
Var operator>=(const Operand& x, const Operand& y);

}  // namespace opgrad
