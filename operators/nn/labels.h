#pragma once

#include "opgrad/framework/graph/op.h"

// What operators on class labels share. Each has the inputs Logits and Label, and the attributes
// `axis` and `ignore_index`.
namespace opgrad {

// Declares those attributes.
void LabelAttrs(OpBuilder& record);

int ClassAxis(const OpInfo& op);

// Logits' shape without the class axis. It is an Error if Label has another.
Shape LabelShape(const OpInfo& op);

// `label_mask` with the attributes of `op`.
Var LabelMask(const OpInfo& op, const Var& label, const Var& logits);

// A kernel's view of Label, whichever integer type it has.
class Labels {
 public:
  static constexpr int64_t kIgnored = -1;

  explicit Labels(const KernelContext& k);

  // The class at a position, or kIgnored. Any other label is an Error.
  int64_t operator[](int64_t position) const {
    const std::byte* data = bytes_.data();
    const int64_t label = dtype_ == DType::kInt64 ? reinterpret_cast<const int64_t*>(data)[position]
                          : dtype_ == DType::kInt32
                              ? reinterpret_cast<const int32_t*>(data)[position]
                              : static_cast<int64_t>(data[position]);
    if (label == ignore_index_) return kIgnored;
    if (label < 0 || label >= classes_) Refuse(position, label);
    return label;
  }

 private:
  [[noreturn]] void Refuse(int64_t position, int64_t label) const;

  Buffer<const std::byte> bytes_;
  DType dtype_;
  int64_t classes_;
  int64_t ignore_index_;
};

}  // namespace opgrad
