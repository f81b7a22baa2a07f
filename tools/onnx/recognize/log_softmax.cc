// log_softmax, as ONNX's own function spelled it before opset 29.

#include "opgrad/tools/onnx/import/softmax.h"
#include "opgrad/tools/onnx/recognize/recognize.h"

namespace opgrad::onnx::recognize {

Var FindLogSoftmax(const Source& source, const std::string& name, Match& match) {
  static const Pattern kLogSoftmax = {
      "Sub", {"shifted", {"Log", {{"ReduceSum", {{"Exp", {"shifted"}}}, "sum"}}}}};
  if (!source.Fits(name, kLogSoftmax, match)) return {};
  const std::vector<int64_t> axes = KeptAxes(source, *source.Producer(match["sum"], "ReduceSum"));
  return axes.size() == 1 ? PreciseLogSoftmax(source.var(match["shifted"]), axes[0]) : Var();
}

}  // namespace opgrad::onnx::recognize
