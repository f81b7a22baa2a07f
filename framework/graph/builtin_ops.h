#pragma once

#include <string_view>

// The operators that the framework itself emits. It knows no others.
namespace opgrad::builtin {

// Numbers, sizes and arithmetic on Vars.
inline constexpr std::string_view kConstant = "constant";
inline constexpr std::string_view kCast = "cast";
inline constexpr std::string_view kSizeOf = "size_of";
inline constexpr std::string_view kGather = "gather";
inline constexpr std::string_view kAdd = "add";
inline constexpr std::string_view kSubtract = "subtract";
inline constexpr std::string_view kMultiply = "multiply";
inline constexpr std::string_view kDivide = "divide";
inline constexpr std::string_view kFloorDivide = "floor_divide";
inline constexpr std::string_view kNegative = "negative";
inline constexpr std::string_view kLess = "less";
inline constexpr std::string_view kLessEqual = "less_equal";
inline constexpr std::string_view kGreater = "greater";
inline constexpr std::string_view kGreaterEqual = "greater_equal";

// The chores of the backward pass.
inline constexpr std::string_view kAddN = "add_n";
inline constexpr std::string_view kIdentity = "identity";
inline constexpr std::string_view kZerosLike = "zeros_like";
inline constexpr std::string_view kBroadcastLike = "broadcast_like";
inline constexpr std::string_view kSumToLike = "sum_to_like";

// Changes of layout.
inline constexpr std::string_view kReshape = "reshape";
inline constexpr std::string_view kTranspose = "transpose";

// The key of a random op, and the slot that takes it.
inline constexpr std::string_view kRandomKey = "random_key";
inline constexpr std::string_view kKeySlot = "Key";

// The bool attribute, of any operator, that Program::ForInference clears.
inline constexpr std::string_view kTrainingAttr = "training";

}  // namespace opgrad::builtin
