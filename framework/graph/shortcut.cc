#include "opgrad/framework/graph/shortcut.h"

#include <algorithm>

namespace opgrad {

std::optional<VarId> ShortcutSource(const OpNode& op, const std::function<bool(VarId)>& matters) {
  if (op.def->type != kShortcutOp) return std::nullopt;
  return op.inputs[std::ranges::any_of(op.inputs[2], matters) ? 1 : 0][0];
}

}  // namespace opgrad
