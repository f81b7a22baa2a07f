#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/registry/kernel.h"
#include "opgrad/framework/registry/op_def.h"

namespace opgrad {

// The registry is safe to use from several threads. Nothing in it is ever moved or freed.

// The operator of this type, or null.
const OpDef* FindOp(std::string_view type);

// The same, but an unknown type is an Error that suggests the nearest.
const OpDef& GetOp(std::string_view type);

// In order of type.
std::vector<const OpDef*> RegisteredOps();

// The kernels to offer an op to, in order: the back end's own, the latest first, then the plain
// one.
std::vector<const KernelDef*> KernelsFor(const OpDef& def, Backend backend, DType dtype);

bool HasKernels(const OpDef& def);

// What one OPGRAD_REGISTER_OP or OPGRAD_REGISTER_KERNEL gives.
struct OpRecord {
  OpDef def;
  std::vector<KernelDef> kernels;
  bool kernels_only = false;  // Adds to an operator that another record defines.
  std::string mistake;        // The first that was noticed while the record was built.
};

// Holds a record until the registry is next used. It never throws, so that a static initialiser may
// call it: one that throws would kill the host.
void QueueRecord(const OpRecord& record) noexcept;

// Validates the queued records and registers them, all or none. Returns the operators that they
// define or add kernels to. Every other function here does this first.
std::vector<const OpDef*> RegisterQueued();

// Registers one record now.
const OpDef& Register(const OpRecord& record);

// Loads a shared library of operators, all or none, and returns them as RegisterQueued does.
// Loading it again returns the same.
std::vector<const OpDef*> LoadPlugin(const std::string& path);

}  // namespace opgrad
