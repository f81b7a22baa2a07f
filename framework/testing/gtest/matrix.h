// A GoogleTest test that is written once and runs in every Setting, as separately named cases such
// as Roll.WrapsAround/cpu_float32_3_threads:
//
//   OPGRAD_TEST(Roll, WrapsAround) {
//     Executor executor(program, scope, CurrentSetting().executor());
//     ...
//   }

#pragma once

#include <gtest/gtest.h>

#include "opgrad/framework/testing/setting.h"

namespace opgrad::testing {

class MatrixTest : public ::testing::Test {
 public:
  static inline Setting current;

  static bool Register(const char* suite, const char* name, const char* file, int line,
                       void (*body)()) {
    for (const Setting& setting : EverySetting()) {
      ::testing::RegisterTest(suite, StrCat(name, "/", setting).c_str(), nullptr, nullptr, file,
                              line,
                              [=]() -> ::testing::Test* { return new MatrixTest(setting, body); });
    }
    return true;
  }

 private:
  MatrixTest(const Setting& setting, void (*body)()) : body_(body) { current = setting; }
  ~MatrixTest() override { current = {}; }

  void TestBody() override { body_(); }

  void (*body_)();
};

// That of the running OPGRAD_TEST. Elsewhere: cpu, float32 and one thread.
inline const Setting& CurrentSetting() { return MatrixTest::current; }

}  // namespace opgrad::testing

// Use it as TEST. The two may share a suite.
#define OPGRAD_TEST(suite, name)                                                 \
  static void suite##_##name##_Body();                                           \
  [[maybe_unused]] static const bool suite##_##name##_registered =               \
      ::opgrad::testing::MatrixTest::Register(#suite, #name, __FILE__, __LINE__, \
                                              suite##_##name##_Body);            \
  static void suite##_##name##_Body()
