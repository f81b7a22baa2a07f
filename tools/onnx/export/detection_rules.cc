// The export rule for nms.

#include <cmath>

#include "opgrad/tools/onnx/export/rule.h"

namespace opgrad::onnx::exporting {
namespace {

// ONNX lists the kept boxes of all images and classes in turn, as (image, class, box).
Value Suppress(const Op& op) {
  const auto single = [&](const char* slot) { return Cast(op.Input(slot), DType::kFloat32); };
  const Value scores = single("Scores"), most = op.Sizes("most")[0];
  const Value kept =
      EmitAll("NonMaxSuppression",
              {single("Boxes"), Where(Emit("IsNaN", {scores}), -INFINITY, scores), most,
               Flat(single("IouThreshold")), op.graph().Constant(Tensor::Full({1}, -INFINITY))},
              {}, {DType::kInt64})[0];
  const auto column = [&](int64_t i) {
    return Squeeze(Emit("Slice", {kept, Ints{i}, Ints{i + 1}, Ints{1}}), {1});
  };
  const Value images = SizeOf(op.Input("Scores"), 0), classes = SizeOf(op.Input("Scores"), 1);
  const Value row = column(0) * classes + column(1), count = Emit("Shape", {row});
  const Value counts =
      Emit("ScatterElements",
           {op.Full({images * classes}, 0, DType::kInt64), row, op.Full({count}, 1, DType::kInt64)},
           {{"reduction", NodeAttr::String("add")}});
  const Value starts = Emit("CumSum", {counts, 0.0}) - counts;
  const Value places = row * most + Places(count) - Gather(starts, row);
  const Value none = op.Full({images * classes * most}, -1, DType::kInt64);
  return Reshape(Emit("ScatterElements", {none, places, column(2)}), {images, classes, most});
}

const Rules kRules = {{"nms", Suppress}};

}  // namespace
}  // namespace opgrad::onnx::exporting
