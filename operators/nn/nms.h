#pragma once

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

// Non-maximum suppression. docs/operators.md describes the operator.
inline Var Nms(const Operand& boxes, const Operand& scores, const Operand& iou_threshold,
               const Size& most) {
  return Apply("nms", {boxes, scores, iou_threshold, most});
}

}  // namespace opgrad
