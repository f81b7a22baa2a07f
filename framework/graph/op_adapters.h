#pragma once

#include <type_traits>
#include <utility>
#include <vector>

#include "opgrad/framework/graph/op_context.h"

// Let a record give its functions in whichever form is shortest.
namespace opgrad::adapters {

template <size_t, typename T>
using Repeat = T;

// Calls `f` with as many Vars as it takes, after the context if it takes that too.
template <typename F, typename Context, size_t... kIndex>
auto CallWithVars(const F& f, const Context& context, std::index_sequence<kIndex...> = {}) {
  if constexpr (std::is_invocable_v<const F&, const Context&, Repeat<kIndex, Var>...>) {
    return f(context, context.Positional(kIndex)...);
  } else if constexpr (std::is_invocable_v<const F&, Repeat<kIndex, Var>...>) {
    return f(context.Positional(kIndex)...);
  } else if constexpr (sizeof...(kIndex) < 12) {
    return CallWithVars(f, context, std::make_index_sequence<sizeof...(kIndex) + 1>());
  } else {
    static_assert(sizeof(F) == 0, "The function must take a context, Vars, or both.");
  }
}

Vars ToVars(const Var& var);
inline Vars ToVars(Vars vars) { return vars; }

std::vector<TensorType> ToTypes(const OpInfo& op, const Shape& shape);
std::vector<TensorType> ToTypes(const OpInfo& op, const std::vector<Shape>& shapes);
std::vector<TensorType> ToTypes(const OpInfo& op, const TensorType& type);
std::vector<TensorType> ToTypes(const OpInfo& op, std::vector<TensorType> types);

// A scalar function over arrays of T. The result is bool if the function's is, and T otherwise.
template <typename T, typename F, size_t... kIndex>
struct ScalarLoop {
  static constexpr size_t kArity = sizeof...(kIndex);
  static constexpr bool kPredicate =
      std::is_same_v<std::invoke_result_t<const F&, Repeat<kIndex, T>...>, bool>;
  using Result = std::conditional_t<kPredicate, bool, T>;

  void operator()(const void* const* inputs, void* output, int64_t count) const {
    Run(static_cast<Result*>(output), count, static_cast<const T*>(inputs[kIndex])...);
  }

  void Run(Result* __restrict out, int64_t count, const Repeat<kIndex, T>*... in) const {
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Result>(f(in[i]...));
  }

  F f;
};

template <typename T, typename F, size_t... kIndex>
auto MakeScalarLoop(const F& f, std::index_sequence<kIndex...> = {}) {
  if constexpr (std::is_invocable_v<const F&, Repeat<kIndex, T>...>) {
    return ScalarLoop<T, F, kIndex...>{f};
  } else if constexpr (sizeof...(kIndex) < 8) {
    return MakeScalarLoop<T>(f, std::make_index_sequence<sizeof...(kIndex) + 1>());
  } else {
    static_assert(sizeof(F) == 0, "The function must take one number for each input.");
  }
}

}  // namespace opgrad::adapters
