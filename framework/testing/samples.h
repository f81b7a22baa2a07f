// The inputs that an operator is checked on: its record's, and those derived from them.

#pragma once

#include <string>
#include <vector>

#include "opgrad/framework/testing/op_use.h"

namespace opgrad::testing {

struct Sample {
  enum Kind : uint8_t {
    kExample,  // As written. Its values may well lie on a kink.
    kGiven,    // A Sample, or one from the generator.
    kDerived,  // The operator may refuse this kind and the following ones.
    kEdge,     // Empty or 0-d.
    kSpecial,  // NaN, infinities and zeros, for kernels only.
    kLarge,    // Enough for several threads, for kernels only.
  };

  Kind kind;
  std::string label;  // "sample 2, emptied"
  OpCase written;
};

std::vector<Sample> SamplesOf(const OpDef& def, const OpCheckOptions& options);

}  // namespace opgrad::testing
