#include "opgrad/framework/core/instruction_set.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "opgrad/framework/core/error.h"

namespace opgrad {
namespace {

// The limit is read once, so each is tried in a fresh process.
void ExpectOutcome(const std::string& limit, const std::string& pattern) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto print_outcome = [&] {
    setenv("OPGRAD_MAX_ISA", limit.c_str(), 1);
    try {
      LimitOneDnnInstructionSet();
      std::cerr << InstructionSet();
    } catch (const Error& error) {
      std::cerr << error.what();
    }
    std::exit(0);
  };
  EXPECT_EXIT(print_outcome(), testing::ExitedWithCode(0), pattern);
}

TEST(InstructionSetTest, IsTheBestAvailableWithoutALimit) {
  ExpectOutcome("", "^" + AvailableInstructionSets().front() + "$");
}

TEST(InstructionSetTest, FollowsTheLimit) {
  for (const std::string& name : AvailableInstructionSets()) ExpectOutcome(name, "^" + name + "$");
}

TEST(InstructionSetTest, NamesTheChoicesForAnUnknownLimit) {
  ExpectOutcome("mmx", "OPGRAD_MAX_ISA is \"mmx\"; unset it or choose one of .*baseline");
}

}  // namespace
}  // namespace opgrad
