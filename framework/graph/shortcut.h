#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "opgrad/framework/graph/graph.h"

namespace opgrad {

inline constexpr std::string_view kShortcutOp = "shortcut";

// If `op` is a shortcut, the input that its result is taken from: the fast one, unless a variable
// that this would skip `matters`.
std::optional<VarId> ShortcutSource(const OpNode& op, const std::function<bool(VarId)>& matters);

}  // namespace opgrad
