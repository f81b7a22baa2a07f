// Test cases written as text. proto/testing.proto describes them.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/testing/op_check.h"
#include "opgrad/framework/testing/scenario.h"

namespace opgrad::testing {

struct TextCase {
  std::string name;
  Scenario scenario;
  GradChoice choice;
  bool check_grad = false;
  bool check_second_order = false;
  std::optional<std::string> error;
};

// A mistake is an Error that starts with `file` and the line. So is a text without cases.
std::vector<TextCase> ParseCases(std::string_view text, std::string_view file);

// Runs each check that the case asks for, in each setting that applies, up to its first failure.
// The reference back end runs beside the one under test. With `kernels_only`, it does not.
OpReport CheckCase(const TextCase& text_case, const OpCheckOptions& options = {});

}  // namespace opgrad::testing
