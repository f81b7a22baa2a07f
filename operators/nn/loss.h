#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "opgrad/framework/graph/apply.h"

// Loss functions, and accuracy. `reduction` is "mean", "sum" or "none". docs/operators.md describes
// each operator.
namespace opgrad {

struct CrossEntropyOptions {
  Var weight;  // Of each class.
  int64_t ignore_index = -100;
  std::string reduction = "mean";
  double label_smoothing = 0;
  std::optional<int64_t> axis;  // Of the classes: by default the second, or a vector's only one.
};

// `label` holds class numbers, and has the shape of `logits` without the class axis.
inline Var CrossEntropy(const Operand& logits, const Operand& label,
                        const CrossEntropyOptions& options = {}) {
  Attrs attrs = {{"ignore_index", options.ignore_index},
                 {"reduction", options.reduction},
                 {"label_smoothing", options.label_smoothing}};
  if (options.axis) attrs.Set("axis", *options.axis);
  return Apply("cross_entropy", {logits, label, options.weight}, attrs);
}

// The share of the labels whose class has the largest logit. `axis` is as for CrossEntropy.
inline Var Accuracy(const Operand& logits, const Operand& label, std::optional<int64_t> axis = {},
                    int64_t ignore_index = -100) {
  Attrs attrs = {{"ignore_index", ignore_index}};
  if (axis) attrs.Set("axis", *axis);
  return Apply("accuracy", {logits, label}, attrs);
}

struct BinaryCrossEntropyOptions {
  Var weight;      // Of each element's loss.
  Var pos_weight;  // Of its positive term.
  std::string reduction = "mean";
};

inline Var BinaryCrossEntropyWithLogits(const Operand& logits, const Operand& target,
                                        const BinaryCrossEntropyOptions& options = {}) {
  return Apply("binary_cross_entropy_with_logits",
               {logits, target, options.weight, options.pos_weight},
               {{"reduction", options.reduction}});
}

inline Var MseLoss(const Operand& x, const Operand& target, std::string_view reduction = "mean") {
  return Apply("mse_loss", {x, target}, {{"reduction", reduction}});
}

struct HuberOptions {
  std::string reduction = "mean";
  double delta = 1;
};

inline Var HuberLoss(const Operand& x, const Operand& target, const HuberOptions& options = {}) {
  return Apply("huber_loss", {x, target},
               {{"reduction", options.reduction}, {"delta", options.delta}});
}

}  // namespace opgrad
