#pragma once

#include "opgrad/framework/core/wide.h"
#include "opgrad/framework/graph/op.h"

namespace opgrad {

// The loop of a scalar function of T that the compiler can vectorise, with this machine's vectors.
template <typename T, typename F>
Loop WideLoop(F scalar) {
  return [loop = adapters::MakeScalarLoop<T>(scalar)](const void* const* inputs, void* output,
                                                      int64_t count) {
    RunWide([=] { loop(inputs, output, count); });
  };
}

}  // namespace opgrad
