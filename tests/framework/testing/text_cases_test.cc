#include "opgrad/framework/testing/text_cases.h"

#include "opgrad/tests/errors.h"

namespace opgrad::testing {
namespace {

using ::testing::HasSubstr;

TextCase Parse(const std::string& fields) {
  return ParseCases("# A comment.\ncases { " + fields + " }", "file.pbtxt").at(0);
}

// Empty if the case passes.
std::string Failure(const std::string& fields) {
  const OpReport report = CheckCase(Parse(fields));
  return report ? "" : report.failures[0].message;
}

const std::string kProduct = R"(type: "multiply"
  inputs { parameter: "X" shape: [2, 1] floats: [1, 2] }
  inputs { parameter: "Y" floats: [3, 5] } )";

TEST(TextCases, CompareOutputsAndNameTheLine) {
  const std::string out = R"(outputs { parameter: "Out" shape: [2, 2] floats: )";
  EXPECT_EQ(Failure(kProduct + out + "[3, 5, 6, 10] }"), "");
  EXPECT_THAT(Failure(kProduct + out + "[3, 5, 6, 10.01] }"), HasSubstr("file.pbtxt:2: multiply"));
  EXPECT_EQ(Failure(kProduct + out + "[3, 5, 6, 10.01] } tolerance: 1e-2"), "");
}

TEST(TextCases, CompareOnlyTheTypeOfAnOutputWithoutElements) {
  EXPECT_EQ(Failure(kProduct + R"(outputs { parameter: "Out" shape: [2, 2] })"), "");
  EXPECT_THAT(Failure(kProduct + R"(outputs { parameter: "Out" shape: 4 })"), HasSubstr("[4]"));
}

TEST(TextCases, CompareGradients) {
  const std::string dy = R"(output_grads { parameter: "Out" shape: [2, 2] floats: [1, 0, 0, 10] })";
  const std::string dx = R"(grads { parameter: "Y" floats: [1, 20] } check_second_order: true)";
  EXPECT_EQ(Failure(kProduct + dy + dx), "");
  EXPECT_THAT(Failure(kProduct + dx), HasSubstr("Y@GRAD"));
}

TEST(TextCases, DrawFromTheGivenRange) {
  const std::string log = R"(type: "log" check_grad: true inputs { parameter: "X" shape: 9 )";
  EXPECT_EQ(Failure(log + "uniform { low: 1 high: 2 } }"), "");
  EXPECT_NE(Failure(log + "uniform { low: -2 high: -1 } }"), "");
}

TEST(TextCases, KeepEveryDigitOfIntegersAndTakeAttributesAndDTypes) {
  EXPECT_NE(Failure(R"(type: "negative" inputs { parameter: "X" ints: 9007199254740993 }
                       outputs { parameter: "Out" ints: -9007199254740992 })"),
            "");
  EXPECT_EQ(Failure(R"(type: "cast" inputs { parameter: "X" floats: [1.5, -2.5] }
                       attrs { name: "dtype" dtype: int32 }
                       outputs { parameter: "Out" ints: [1, -2] dtype: int32 })"),
            "");
}

TEST(TextCases, ExpectErrors) {
  EXPECT_EQ(Failure(R"(type: "multiply" error: "X is missing")"), "");
  EXPECT_THAT(Failure(kProduct + R"(error: "")"), HasSubstr("but it ran"));
}

TEST(TextCases, RefuseMistakesWithTheirPlace) {
  EXPECT_ERROR(ParseCases("# Nothing.", "file.pbtxt"), "file.pbtxt: it holds no case");
  EXPECT_ERROR(Parse("kind: 1"), "file.pbtxt:2:");
  EXPECT_ERROR(Parse(kProduct), "file.pbtxt:2: it expects nothing");
  EXPECT_ERROR(Parse(kProduct + R"(check_grad: true error: "x")"), "nothing else");
  EXPECT_ERROR(Parse(kProduct + "check_grad: true tolerance: nan"), "the tolerance is");
  EXPECT_ERROR(Parse(kProduct + R"(outputs { parameter: "Out" shape: 3 floats: 1 })"),
               "3 elements, not 1");
  EXPECT_ERROR(Parse(kProduct + R"(outputs { parameter: "Out" shape: -1 })"), "negative size");
  EXPECT_ERROR(Parse(R"(type: "tanhh" check_grad: true)"), "no operator \"tanhh\"");
}

}  // namespace
}  // namespace opgrad::testing
