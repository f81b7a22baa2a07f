#pragma once

#include <functional>

#include "opgrad/framework/graph/program.h"
#include "opgrad/framework/registry/op_def.h"
#include "opgrad/proto/framework.pb.h"

// Programs and operators to and from their protobuf descriptions.
namespace opgrad {

struct OpNode;

inline constexpr uint32_t kFormatVersion = 1;

// An Error that names the version, if it is newer than that.
void RequireKnownVersion(const ProgramDesc& desc);

ProgramDesc ToDesc(const Program& program);
OpDesc ToDesc(const Graph& graph, const OpNode& op);
OpProto ToDesc(const OpDef& def);

// Where entry `index` of the repeated field with this number stands in a file.
using DescLocator = std::function<Location(int field, int index)>;

// Checks everything that building the program in C++ would.
Program FromDesc(const ProgramDesc& desc, const DescLocator& locate = {});

// Appends one op, whose inputs `program` has. If it throws, the program is unchanged.
void AppendOp(const Program& program, const OpDesc& desc, Location at = Here::current());

}  // namespace opgrad
