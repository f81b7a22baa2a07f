#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace opgrad {

// An element of any dtype, which need not be aligned.
template <size_t kSize>
struct [[gnu::may_alias]] Bytes {
  char bytes[kSize];
};

// Calls visit(Bytes<size>()).
template <typename Visitor>
void VisitElement(int64_t size, Visitor visit) {
  if (size == 1) visit(Bytes<1>{});
  if (size == 4) visit(Bytes<4>{});
  if (size == 8) visit(Bytes<8>{});
}

// Calls visit(copy), where copy(from, to) moves `bytes` bytes. A call of memcpy costs several times
// as much as moving a short row, so a loop over rows goes inside `visit`, and is compiled for each
// class of lengths.
template <typename Visitor>
void VisitRowCopy(int64_t bytes, const Visitor& visit) {
  const auto exactly = [&]<size_t kBytes>() {
    visit([](const void* from, void* to) { std::memcpy(to, from, kBytes); });
  };
  // Two moves that may overlap cover any length from kBytes to twice that.
  const auto from_both_ends = [&]<size_t kBytes>() {
    visit([last = bytes - kBytes](const void* from, void* to) {
      std::memcpy(to, from, kBytes);
      std::memcpy(static_cast<char*>(to) + last, static_cast<const char*>(from) + last, kBytes);
    });
  };
  if (bytes == 1) return exactly.template operator()<1>();
  if (bytes == 4) return exactly.template operator()<4>();
  if (bytes == 8) return exactly.template operator()<8>();
  if (bytes > 8 && bytes <= 16) return from_both_ends.template operator()<8>();
  if (bytes > 16 && bytes <= 32) return from_both_ends.template operator()<16>();
  if (bytes > 32 && bytes <= 64) return from_both_ends.template operator()<32>();
  visit([bytes](const void* from, void* to) { std::memcpy(to, from, bytes); });
}

// These two are for loops over rows inside RunWide, whose vectors have kBytes. They take the widest
// vector that the row fills, and the last one overlaps the one before.

template <int kBytes, typename T>
void FillRow(T value, T* to, int64_t length) {
  constexpr int64_t kLanes = kBytes / sizeof(T);
  if (length < kLanes) {
    if constexpr (kLanes > 1) FillRow<kBytes / 2>(value, to, length);
    return;
  }
  using Word = std::conditional_t<sizeof(T) == 1, uint8_t,
                                  std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;
  using Vector [[gnu::vector_size(kBytes)]] = Word;
  const Vector values = Vector{} + std::bit_cast<Word>(value);
  for (int64_t i = 0; i + kLanes < length; i += kLanes) std::memcpy(to + i, &values, kBytes);
  std::memcpy(to + length - kLanes, &values, kBytes);
}

template <int kBytes, typename T>
void MoveRow(const T* from, T* to, int64_t length) {
  constexpr int64_t kLanes = kBytes / sizeof(T), kWorthACall = 1024 / sizeof(T);
  if (length < kLanes) {
    if constexpr (kLanes > 1) MoveRow<kBytes / 2>(from, to, length);
  } else if (length >= kWorthACall) {
    std::memcpy(to, from, length * sizeof(T));
  } else {
    using Vector [[gnu::vector_size(kBytes), gnu::aligned(1), gnu::may_alias]] = uint8_t;
    const auto move = [=](int64_t i) {
      *reinterpret_cast<Vector*>(to + i) = *reinterpret_cast<const Vector*>(from + i);
    };
    for (int64_t i = 0; i + kLanes < length; i += kLanes) move(i);
    move(length - kLanes);
  }
}

// Copies `rows` rows of `bytes` bytes each, on this thread. Steps count bytes.
void CopyRows(const void* from, int64_t from_step, void* to, int64_t to_step, int64_t rows,
              int64_t bytes);

}  // namespace opgrad
