#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace opgrad {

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

// Copies `rows` rows of `bytes` bytes each, on this thread. Steps count bytes.
void CopyRows(const void* from, int64_t from_step, void* to, int64_t to_step, int64_t rows,
              int64_t bytes);

}  // namespace opgrad
