#include "opgrad/framework/core/tensor.h"

#include <sys/mman.h>

#include <cstring>
#include <new>

#include "opgrad/framework/core/convert.h"
#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/core/strided.h"
#include "opgrad/framework/core/window.h"

namespace opgrad {
namespace {

// Scattered reads of a large table otherwise miss the TLB on every row. Only the huge pages that
// lie wholly inside the block are asked for, and a refusal does no harm.
void PreferHugePages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20;
  if (bytes >= 2 * kHugePage && std::align(kHugePage, kHugePage, memory, bytes) != nullptr) {
    madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
}

// The addresses [first, last) that a tensor's elements lie within.
std::pair<intptr_t, intptr_t> Extent(const Tensor& tensor) {
  const int64_t size = SizeOf(tensor.dtype());
  auto first = reinterpret_cast<intptr_t>(tensor.raw_data());
  intptr_t last = first + size;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t reach = (tensor.shape()[axis] - 1) * tensor.strides()[axis] * size;
    (reach < 0 ? first : last) += reach;
  }
  return {first, last};
}

template <typename T>
void AppendElements(const T* data, const Shape& shape, bool abridge, std::string& text) {
  constexpr int64_t kShownAtEachEnd = 3;
  if (shape.rank() == 0) {
    text += std::is_same_v<T, bool> ? (*data ? "true" : "false") : StrCat(*data);
    return;
  }
  const Shape inner = shape.Slice(1, shape.rank());
  text += '[';
  for (int64_t i = 0; i < shape[0]; ++i) {
    if (i > 0) text += ", ";
    if (abridge && i == kShownAtEachEnd && shape[0] > 2 * kShownAtEachEnd) {
      text += "..., ";
      i = shape[0] - kShownAtEachEnd;
    }
    AppendElements(data + i * inner.count(), inner, abridge, text);
  }
  text += ']';
}

}  // namespace

std::shared_ptr<void> Allocate(int64_t bytes) {
  constexpr std::align_val_t kAligned{kAlignment};
  RequireMemory(bytes, "a tensor");
  void* memory = ::operator new(bytes, kAligned, std::nothrow);
  OPGRAD_REQUIRE(memory != nullptr, "out of memory: cannot allocate ", bytes, " bytes.");
  PreferHugePages(memory, bytes);
  CountMemory(bytes);
  return {memory, [bytes](void* p) {
            ::operator delete(p, kAligned);
            CountMemory(-bytes);
          }};
}

Tensor::Tensor(DType dtype, const Shape& shape) {
  const TensorType type{dtype, shape};
  const std::shared_ptr<void> memory = Allocate(type.bytes());
  *this = Wrap(type, memory.get(), {}, true, memory);
}

Tensor Tensor::Of(const Literal& values, DType dtype) { return values.ToTensor(dtype); }

Tensor Tensor::Full(const Shape& shape, double value, DType dtype) {
  const Tensor element = Of(value, dtype);
  Tensor tensor(dtype, shape);
  tensor.CopyFrom(Wrap(tensor.type(), element.data_, BroadcastStrides({}, shape), false));
  return tensor;
}

Tensor Tensor::Wrap(const TensorType& type, const void* data, const std::optional<Strides>& strides,
                    bool writable, std::shared_ptr<void> owner) {
  OPGRAD_REQUIRE(kAnyDType.contains(type.dtype), type.dtype, " is not a dtype.");
  OPGRAD_REQUIRE(type.bytes() == 0 || data != nullptr, "the data of a ", type, " tensor is null.");
  Tensor tensor;
  tensor.type_ = type;
  tensor.strides_ = strides ? *strides : PackedStrides(type.shape);
  OPGRAD_REQUIRE(tensor.strides_.rank() == type.shape.rank(), "the shape ", type.shape,
                 " needs one stride an axis, not ", tensor.strides_, ".");
  tensor.count_ = type.shape.count();
  tensor.data_ = const_cast<void*>(data);
  tensor.owner_ = std::move(owner);
  tensor.defined_ = true;
  tensor.writable_ = writable;
  tensor.packed_ = reinterpret_cast<uintptr_t>(data) % SizeOf(type.dtype) == 0 &&
                   (tensor.count_ == 0 || Window(type.shape, tensor.strides_).packed());
  return tensor;
}

void* Tensor::mutable_raw_data() const {
  RequireDefined();
  OPGRAD_REQUIRE(writable_, "the tensor is read-only. Borrow memory that is not const.");
  return data_;
}

Tensor Tensor::Clone() const {
  RequireDefined();
  Tensor copy(type_);
  copy.CopyFrom(*this);
  return copy;
}

Tensor Tensor::As(DType dtype) const {
  if (!packed_) return Clone().As(dtype);
  if (dtype == type_.dtype) return *this;
  Tensor converted(dtype, shape());
  ConverterFor(type_.dtype, dtype)(data_, converted.data_, count_);
  return converted;
}

Tensor Tensor::Exactly(DType dtype) const {
  Tensor converted = As(dtype);
  if (IsFloat(dtype) || dtype == type_.dtype) return converted;
  const std::vector<double> before = ToVector(), after = converted.ToVector();
  for (int64_t i = 0; i < count_; ++i) {
    // 2^63 saturates to the largest int64, which as a double is 2^63 again.
    OPGRAD_REQUIRE(before[i] == after[i] && before[i] < 0x1p63, dtype, " cannot hold the value ",
                   before[i], ".");
  }
  return converted;
}

Tensor Tensor::Reshaped(const Shape& shape) const {
  const Tensor packed = Packed();
  RequireCount(shape, count_);
  return Wrap({dtype(), shape}, packed.data_, {}, packed.writable_, packed.owner_);
}

Tensor Tensor::Rows(int64_t begin, int64_t end) const {
  TensorType type = type_;
  OPGRAD_REQUIRE(0 <= begin && begin <= end && end <= type.shape[0], "rows ", begin, " to ", end,
                 " are out of range for the shape ", type.shape, ".");
  type.shape[0] = end - begin;
  const char* first = static_cast<const char*>(data_) + begin * strides_[0] * SizeOf(dtype());
  return Wrap(type, first, strides_, writable_, owner_);
}

void Tensor::CopyFrom(const Tensor& source) const {
  source.RequireDefined();
  void* target = mutable_raw_data();
  OPGRAD_REQUIRE(source.type_ == type_, "cannot copy ", source.type_, " into ", type_, ".");
  if (Overlaps(source)) return CopyFrom(source.Clone());
  StridedCopy(type_, source.strides_, strides_)(source.data_, target);
}

bool Tensor::Overlaps(const Tensor& other) const {
  if (count_ == 0 || other.count_ == 0) return false;
  const auto [first, last] = Extent(*this);
  const auto [other_first, other_last] = Extent(other);
  return first < other_last && other_first < last;
}

void Tensor::RequireCount(const Shape& shape, size_t count) {
  OPGRAD_REQUIRE(shape.count() == static_cast<int64_t>(count), "the shape ", shape, " holds ",
                 shape.count(), " elements, not ", count, ".");
}

void Tensor::RequireDefined() const { OPGRAD_REQUIRE(defined_, "the Tensor holds nothing."); }

void Tensor::RequirePacked(DType dtype) const {
  RequireDefined();
  if (dtype != type_.dtype) FailOnDType(type_.dtype, dtype);
  OPGRAD_REQUIRE(packed_, "the tensor is strided. Call Packed() first.");
}

bool Identical(const Tensor& a, const Tensor& b) {
  if (a.defined() != b.defined() || a.type() != b.type()) return false;
  return a.count() == 0 ||
         std::memcmp(a.Packed().raw_data(), b.Packed().raw_data(), a.bytes()) == 0;
}

std::string ToString(const Tensor& tensor, int64_t most) {
  if (!tensor.defined()) return "nothing";
  if (tensor.count() == 0) return "[]";
  std::string text;
  VisitDType(tensor.dtype(), [&]<typename T>() {
    AppendElements(tensor.Packed().data<T>(), tensor.shape(), tensor.count() > most, text);
  });
  return text;
}

}  // namespace opgrad
