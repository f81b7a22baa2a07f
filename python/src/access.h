// A program may be run by several threads, or changed by one. In C++ that is the caller's promise;
// here it is enforced, since a run gives up the GIL and so may a change that calls back to Python.
//
// A thread waits for access without the GIL and before it takes any of the library's locks, and the
// library never asks for the GIL while it holds one. So none of them can deadlock with the GIL.

#pragma once

#include "opgrad/framework/graph/apply.h"

namespace opgrad::python {

// While it lives, no other thread changes the program. Make and destroy it with the GIL.
class Reading {
 public:
  explicit Reading(const Program& program);
  Reading(const Reading&) = delete;
  ~Reading();

 private:
  const Graph* graph_;
};

// While it lives, no other thread runs or changes the program, and ops count as made at the user's
// line. Make and destroy it with the GIL.
class Editing {
 public:
  explicit Editing(const Program& program);
  explicit Editing(const Var& var) : Editing(var.program()) {}
  Editing(const Editing&) = delete;
  ~Editing();

 private:
  Program program_;
  Location outer_site_;
};

}  // namespace opgrad::python
