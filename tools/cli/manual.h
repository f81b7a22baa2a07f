#pragma once

#include <string>
#include <vector>

#include "opgrad/framework/registry/op_def.h"

// Operators described for people, from their records alone.
namespace opgrad::cli {

// A line for each, by family.
std::string ListOps(const std::vector<const OpDef*>& ops);

// One operator, as plain text.
std::string DescribeOp(const OpDef& def);

// The whole manual, as Markdown.
std::string Manual(const std::vector<const OpDef*>& ops);

}  // namespace opgrad::cli
