#include "opgrad/framework/core/literal.h"

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/tensor.h"

namespace opgrad {

class LiteralReader {
 public:
  explicit LiteralReader(const Literal& literal) {
    for (const Literal* at = &literal; at->is_list_; at = at->items_.begin()) {
      shape_.push_back(static_cast<int64_t>(at->items_.size()));
      if (at->items_.size() == 0) break;
    }
    Collect(literal, 0);
  }

  Tensor Read() const {
    DTypes seen;
    for (const Literal* number : numbers_) seen = seen | number->dtype_;
    const bool real = seen.empty() || seen.contains(DType::kFloat64);
    Tensor tensor(real ? DType::kFloat64 : DType::kInt64, shape_);
    for (size_t i = 0; i < numbers_.size(); ++i) {
      const Literal& number = *numbers_[i];
      if (real) {
        tensor.mutable_data<double>()[i] =
            IsFloat(number.dtype_) ? number.real_ : static_cast<double>(number.integer_);
      } else {
        tensor.mutable_data<int64_t>()[i] = number.integer_;
      }
    }
    return seen == DType::kBool ? tensor.As(DType::kBool) : tensor;
  }

 private:
  void Collect(const Literal& literal, int depth) {
    OPGRAD_REQUIRE(literal.tensor_ == nullptr, "a list of numbers cannot hold a Tensor.");
    const bool fits = depth == shape_.rank()
                          ? !literal.is_list_
                          : literal.is_list_ && literal.items_.size() == shape_[depth];
    OPGRAD_REQUIRE(fits, "the nested lists are ragged: the first ones give the shape ", shape_,
                   ".");
    if (!literal.is_list_) numbers_.push_back(&literal);
    for (const Literal& item : literal.items_) Collect(item, depth + 1);
  }

  Shape shape_;
  std::vector<const Literal*> numbers_;
};

Tensor Literal::ToTensor(std::optional<DType> dtype) const {
  const Tensor tensor = tensor_ != nullptr ? tensor_->Clone() : LiteralReader(*this).Read();
  return dtype ? tensor.Exactly(*dtype) : tensor;
}

}  // namespace opgrad
