// The back-end matrix: the ways in which one test is run.

#pragma once

#include <string>
#include <vector>

#include "opgrad/framework/runtime/executor.h"

namespace opgrad::testing {

struct Setting {
  ExecutorOptions executor() const { return {.backend = backend, .threads = threads}; }

  Backend backend = Backend::kCpu;
  DType dtype = DType::kFloat32;
  int threads = 1;
};

// Each back end, in float32 and float64, on one thread and on three, which share work unevenly. The
// instruction set is the matrix's last axis, but belongs to the process: see OPGRAD_MAX_ISA.
std::vector<Setting> EverySetting();

// Fit for a test's name: "cpu_float32_3_threads".
std::string ToString(const Setting& setting);

}  // namespace opgrad::testing
