#include "opgrad/framework/core/limits.h"

#include <filesystem>

#include "opgrad/framework/io/file.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/errors.h"
#include "opgrad/tests/framework/io/temporary_folder.h"

namespace opgrad {
namespace {

using namespace std::string_literals;

constexpr int64_t kMega = 1 << 20;

std::string Op(const std::string& type, const std::string& arguments, const std::string& out) {
  return StrCat("{ type: '", type, "' inputs { parameter: 'X' arguments: [", arguments,
                "] } outputs { parameter: 'Out' arguments: '", out, "' } }\n");
}

// The operators f0 to f<last>, where f0 is add_n, and `body` makes each from the one before.
std::string Tower(int last, std::string (*body)(const std::string& before)) {
  std::string text = "vars { name: 'x' }\n";
  for (int i = 0; i <= last; ++i) {
    text += StrCat("operators { type: 'f", i, "' inputs { name: 'X' duplicable: true } ",
                   "outputs { name: 'Out' } ", body(i == 0 ? "add_n" : StrCat("f", i - 1)), "}\n");
  }
  return text;
}

std::string Once(const std::string& before) { return "body " + Op(before, "'X'", "Out"); }
std::string Twice(const std::string& before) {
  return "body " + Op(before, "'X'", "half") + "body " + Op(before, "'half'", "Out");
}
std::string OnTwiceTheList(const std::string& before) {
  return "body " + Op(before, "'X', 'X'", "Out");
}

std::string Repeated(const std::string& text, int64_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

class Limits : public ::testing::Test {
 protected:
  ~Limits() override { SetMemoryLimit(0); }

  TemporaryFolder folder_;
  Program program_;
};

TEST_F(Limits, RefusesBodiesThatNestTooDeep) {
  const std::string use = "ops " + Op("f50", "'x'", "y");
  EXPECT_EQ(
      Executor(ParseProgram(Tower(50, Once) + use)).Run({{"x", Tensor::Of(3)}}, {"y"})[0].item(),
      3);
  EXPECT_ERROR(ParseProgram(Tower(64, Once)),
               "f64 (defined at program:130): bodies are nested more");
}

TEST_F(Limits, RefusesCompositesThatMultiplyWithoutExpandingThem) {
  EXPECT_ERROR(ParseProgram(Tower(60, Twice)), "its body comes to 2097150 ops, and the limit is");
  const std::string uses = "ops " + Op("f18", "'x'", "y") + "ops " + Op("f18", "'y'", "z");
  EXPECT_ERROR(ParseProgram(Tower(18, Twice) + uses), "the program comes to 2097150 ops");
  EXPECT_ERROR(ParseProgram(Tower(60, OnTwiceTheList) + "ops " + Op("f60", "'x'", "y")),
               "a list of more than 65536");
}

TEST_F(Limits, RefusesAProgramFileBeforeBuildingItsMessages) {
  const std::string binary = folder_ / "p.pb", empty_op = "\x22\0"s;
  WriteFile(binary, Repeated(empty_op, kMaxOps + 1));
  EXPECT_ERROR(LoadProgram(binary), "it has 2000001 ops, and the limit is 2000000");
  SetMemoryLimit(16 * kMega);
  WriteFile(binary, Repeated(empty_op, 100'000));
  EXPECT_ERROR(LoadProgram(binary), "p.pb: out of memory: reading it");
  EXPECT_ERROR(ParseProgram(Repeated("ops{}", 100'000)), "program: out of memory: reading it");
  std::filesystem::resize_file(binary, 2048 * kMega);
  EXPECT_ERROR(LoadProgram(binary), "it has 2147483648 bytes, and the limit is 2147483647");
}

TEST_F(Limits, RefusesTensorFilesByTheirHeadersAlone) {
  const std::string path = folder_ / "sparse";
  WriteFile(path, "\0\0\x08\x01\x40\0\0\0"s);  // IDX, of 2^30 bytes.
  std::filesystem::resize_file(path, 8 + 1024 * kMega);
  SetMemoryLimit(64 * kMega);
  EXPECT_ERROR(LoadTensor(path), "out of memory: a tensor needs 1073741824 bytes");
  EXPECT_ERROR(ReadFile(path), "the limit is 67108864");
}

TEST_F(Limits, RefusesAPlanThatDoesNotFitAndStillWorks) {
  const Var x = program_.Input("x", {-1, 1}), count = program_.State("count", {});
  const Var square = MatMul(x, Transpose(x)), total = Sum(MatMul(square, square));
  Assign(count, count + total);
  Executor executor(program_);
  SetMemoryLimit(20 * kMega);
  EXPECT_ERROR(executor.Run({{x, Tensor::Full({2000, 1}, 1)}}), "out of memory: the plan needs");
  EXPECT_ERROR(executor.Run({{x, Tensor::Full({9000, 1}, 1)}}),
               "its result, float32 [9000, 9000], needs");
  executor.Run({{x, Tensor::Full({2, 1}, 1)}});
  EXPECT_EQ(executor.scope().Get("count").item(), 8);
}

TEST_F(Limits, RefusesStateAsAWholeBeforeMakingAny) {
  for (const char* name : {"a", "b", "c"}) program_.State(name, {2 * kMega});
  SetMemoryLimit(20 * kMega);
  EXPECT_ERROR(Executor{program_}, "the program's state needs 25165824 bytes");
}

TEST_F(Limits, LoadsACheckpointThatFitsOnlyOnce) {
  const std::string path = folder_ / "large.safetensors";
  program_.State("large", {3 * kMega}, Init::Constant(2));
  SaveCheckpoint(path, Executor(program_).scope());
  SetMemoryLimit(20 * kMega);
  const Scope scope;
  LoadCheckpoint(path, program_, scope);
  EXPECT_EQ(Executor(program_, scope).Run({}, {Max(program_.var("large"))})[0].item(), 2);
}

TEST_F(Limits, CountsTensorsTogetherUntilTheyAreFreed) {
  SetMemoryLimit(20 * kMega);
  Tensor first(DType::kUint8, {12 * kMega});
  EXPECT_ERROR(Tensor(DType::kUint8, {12 * kMega}), "out of memory");
  first = {};
  EXPECT_TRUE(Tensor(DType::kUint8, {12 * kMega}).defined());
}

TEST_F(Limits, ReportsAnAllocationThatTheSystemRefuses) {
  SetMemoryLimit(INT64_MAX);
  EXPECT_ERROR(Tensor(DType::kUint8, {int64_t{1} << 60}), "out of memory: cannot allocate");
}

}  // namespace
}  // namespace opgrad
