// The main function of opgrad::testing_main. It adds two flags to GoogleTest's:
//
//   --seed=N                        The seed of every check, in place of OPGRAD_SEED or 0.
//   --list_lesser_instruction_sets  Prints the values of OPGRAD_MAX_ISA that would run other code.

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/instruction_set.h"
#include "opgrad/framework/testing/tensors.h"

namespace opgrad::testing {
namespace {

class SeedPrinter : public ::testing::EmptyTestEventListener {
  void OnTestEnd(const ::testing::TestInfo& test) override {
    if (!test.result()->Failed()) return;
    std::cout << "To repeat it: OPGRAD_MAX_ISA=" << InstructionSet()
              << " with --seed=" << DefaultSeed() << " --gtest_filter=" << test.test_suite_name()
              << "." << test.name() << "\n";
  }
};

void ListLesserInstructionSets() {
  const std::vector<std::string> names = AvailableInstructionSets();
  std::for_each(std::ranges::find(names, InstructionSet()) + 1, names.end(),
                [](const std::string& name) { std::cout << name << "\n"; });
}

int Main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  constexpr std::string_view kSeedFlag = "--seed=";
  for (std::string_view word : std::vector<std::string_view>(argv + 1, argv + argc)) {
    if (word.starts_with(kSeedFlag)) {
      SetDefaultSeed(ParseSeed(word.substr(kSeedFlag.size()), "--seed"));
    } else if (word == "--list_lesser_instruction_sets") {
      ListLesserInstructionSets();
      return 0;
    } else {
      OPGRAD_REQUIRE(word == "--help" || word == "-h", "there is no flag ", Quoted(word),
                     ". There are --seed=N and those that --help lists.");
    }
  }
  ::testing::UnitTest::GetInstance()->listeners().Append(new SeedPrinter);
  return RUN_ALL_TESTS();
}

}  // namespace
}  // namespace opgrad::testing

int main(int argc, char** argv) try {
  return opgrad::testing::Main(argc, argv);
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << "\n";
  return 1;
}
