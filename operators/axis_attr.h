#pragma once

#include <cstdint>
#include <vector>

#include "opgrad/framework/registry/op_info.h"
#include "opgrad/operators/reduce/lines.h"

// Reading an op's attribute `axis`. One out of range is an Error.
namespace opgrad {

// The axis of the first X that it names, from 0 up, and that X's lines along it.
int AxisOf(const OpInfo& op);
Lines LinesAlongAxis(const OpInfo& op);

// The axes that an op's optional "axis" list names, from 0 up and in the given order. All of them
// if the attribute is absent.
std::vector<int64_t> AxesOf(const OpInfo& op, int rank);

}  // namespace opgrad
