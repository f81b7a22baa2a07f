#pragma once

#include <string_view>

#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

// An output's buffer, or an empty one if the slot is empty or nothing reads it.
template <typename T>
Buffer<T> WantedOutput(const KernelContext& k, std::string_view slot) {
  return k.Wanted(slot) ? k.Output<T>(slot) : Buffer<T>(nullptr, 0);
}

}  // namespace opgrad
