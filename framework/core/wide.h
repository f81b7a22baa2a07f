#pragma once

#include <type_traits>

#include "opgrad/framework/core/instruction_set.h"

namespace opgrad {
namespace wide {

template <int kBytes, typename Work>
void Call(const Work& work) {
  if constexpr (std::is_invocable_v<const Work&>) {
    work();
  } else {
    work.template operator()<kBytes>();
  }
}

#ifdef __x86_64__
template <typename Work>
[[gnu::target("avx512f,avx512vl,avx512bw,avx512dq"), gnu::flatten]] void OnAvx512(Work work) {
  Call<64>(work);
}

template <typename Work>
[[gnu::target("avx2"), gnu::flatten]] void OnAvx2(Work work) {
  Call<32>(work);
}
#endif

}  // namespace wide

// Fewer elements gain nothing. Leaving them out also keeps the small constants of records, which
// are made before main, from settling the instruction set.
inline constexpr int kFewestForWide = 128;

// Calls work(), or work<bytes in a vector>(), compiled for InstructionSet(). It is for plain loops
// that the compiler vectorises by itself. All that `work` calls is compiled into it, so it should
// be small, and should capture by value, which stores cannot be suspected of changing.
template <typename Work>
void RunWide(const Work& work) {
#ifdef __x86_64__
  const int bytes = VectorBytes();
  if (bytes == 64) return wide::OnAvx512(work);
  if (bytes == 32) return wide::OnAvx2(work);
#endif
  wide::Call<16>(work);
}

}  // namespace opgrad
