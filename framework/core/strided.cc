#include "opgrad/framework/core/strided.h"

#include <cstring>

#include "opgrad/framework/core/threads.h"

namespace opgrad {
namespace {

// An element of any dtype, which need not be aligned.
template <size_t kSize>
struct [[gnu::may_alias]] Bytes {
  char bytes[kSize];
};

template <typename T>
void CopyRow(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t length) {
  if (from_step == 1 && to_step == 1) {
    std::memcpy(to, from, length * sizeof(T));
  } else if (from_step == 0 && to_step == 1) {
    const T value = *from;
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) std::memcpy(to + i, &value, sizeof(T));
  } else {
    for (int64_t i = 0; i < length; ++i) to[i * to_step] = from[i * from_step];
  }
}

template <typename Visitor>
void VisitElement(int64_t size, Visitor visit) {
  if (size == 1) visit(Bytes<1>{});
  if (size == 4) visit(Bytes<4>{});
  if (size == 8) visit(Bytes<8>{});
}

}  // namespace

StridedCopy::StridedCopy(const TensorType& type, const Strides& from, const Strides& to)
    : element_size_(SizeOf(type.dtype)), walk_(type.shape, {from, to}) {}

void StridedCopy::operator()(const void* from, void* to) const {
  VisitElement(element_size_, [&]<typename T>(T) {
    ParallelFor(walk_.count(), kCheapGrain, [&](int64_t begin, int64_t end) {
      walk_.ForEachRow(begin, end, [&](const auto& at, int64_t length) {
        CopyRow(static_cast<const T*>(from) + at[0], walk_.steps()[0], static_cast<T*>(to) + at[1],
                walk_.steps()[1], length);
      });
    });
  });
}

void StridedCopy::Gather(const void* from, int64_t begin, int64_t end, void* to) const {
  VisitElement(element_size_, [&]<typename T>(T) {
    T* next = static_cast<T*>(to);
    walk_.ForEachRow(begin, end, [&](const auto& at, int64_t length) {
      CopyRow(static_cast<const T*>(from) + at[0], walk_.steps()[0], next, 1, length);
      next += length;
    });
  });
}

}  // namespace opgrad
