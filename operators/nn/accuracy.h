#pragma once

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

// The share of the labels whose class has the largest logit. The classes lie along `axis`.
inline Var Accuracy(const Operand& logits, const Operand& label, int64_t axis = 1,
                    int64_t ignore_index = -100) {
  return Apply("accuracy", {logits, label}, {{"axis", axis}, {"ignore_index", ignore_index}});
}

}  // namespace opgrad
