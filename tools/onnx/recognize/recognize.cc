#include "opgrad/tools/onnx/recognize/recognize.h"

#include <set>

#include "opgrad/framework/graph/apply.h"
#include "opgrad/framework/graph/shortcut.h"

namespace opgrad::onnx::recognize {

Var Shorten(const Source& source, const std::string& name, const Var& slow) {
  if (!IsFloat(slow.dtype())) return slow;
  for (const auto find : {FindAttention, FindGelu, FindLogSoftmax, FindNorm}) {
    Graph::Transaction transaction(slow.graph());
    Match match;
    const Var fast = find(source, name, match);
    // A constant of one element may still add axes.
    if (!fast || fast.dtype() != slow.dtype() || !Compatible(fast.shape(), slow.shape())) continue;
    Vars between;
    for (const std::string& inner : std::set(match.inner.begin(), match.inner.end())) {
      if (const Var var = source.var(inner); var && inner != name) between.push_back(var);
    }
    const Var both = Apply(kShortcutOp, {fast, slow, between});
    transaction.Commit();
    return both;
  }
  return slow;
}

}  // namespace opgrad::onnx::recognize
