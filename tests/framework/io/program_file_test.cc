#include "opgrad/framework/io/program_file.h"

#include <cmath>
#include <filesystem>

#include "opgrad/framework/io/file.h"
#include "opgrad/framework/io/npy.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/tests/framework/io/temporary_folder.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

std::string Op(const std::string& type, const std::string& x, const std::string& out,
               const std::string& more = "") {
  return "ops { type: '" + type + "' inputs { parameter: 'X' arguments: '" + x +
         "' } outputs { parameter: 'Out' arguments: '" + out + "' } " + more + " }\n";
}

Program Parse(const std::string& rest) {
  return ParseProgram("vars { name: 'x' shape: [-1, 2] }\n" + rest, "p.txt");
}

TEST(ProgramFile, RoundTripsInBothFormats) {
  const Program program;
  program.set_seed(7);
  const Var x = program.Input("größe \"x\"", {-1, 100});
  const Var w = program.Parameter("w", {100}, Init::Normal(0.1, 2));
  const Var table = program.Parameter("table", Tensor::Full({100}, 1.0 / 3));
  const Var count = program.State("count", {}, Init::Constant(3), DType::kInt64);
  const Var frozen = Tanh(x * w) + table;
  frozen.set_stop_gradient(true);
  const Var loss = Mean(Reshape(frozen * w * 0.1, {x.size(0), -1}), {0, 1}).Named("loss");
  Assign(w, w - Grad(loss, {w})[0], "train");
  Assign(count, count + INT64_MAX / 2);

  const std::vector<Feed> feeds = {{x.name(), Tensor::Full({3, 100}, 0.5)}};
  const Tensor expected = Executor(program).Run(feeds, {"w@GRAD"})[0];
  for (const char* name : {"round_trip.pbtxt", "round_trip.pb"}) {
    const std::string path = ::testing::TempDir() + name;
    SaveProgram(path, program);
    const Program read = LoadProgram(path);
    std::filesystem::remove(path);
    EXPECT_EQ(ToString(read), ToString(program));
    EXPECT_TRUE(Identical(Executor(read).Run(feeds, {"w@GRAD"})[0], expected));
  }
}

TEST(ProgramFile, ReadsTextAsEditorsSaveIt) {
  const Program program = ParseProgram("\xEF\xBB\xBF# Größe\r\nvars {\r\n\tname: \"ä\"\r\n}\r\n");
  EXPECT_EQ(program.var("ä").rank(), 0);
  EXPECT_ERROR(ParseProgram(std::string("\xFF\xFEv\0", 4)), "UTF-16");
}

TEST(ProgramFile, SaysWhatIsNotProgramText) {
  EXPECT_ERROR(Parse("vars { name: “y” }"), "p.txt:2:14: Outside quotes and comments, only ASCII");
  EXPECT_ERROR(ParseProgram(EncodeNpyHeader({DType::kFloat32}), "x.npy"),
               "x.npy: it holds binary data");
}

TEST(ProgramFile, ReadsABinaryProgramUnderAnyName) {
  const TemporaryFolder folder;
  const Program program = Parse(Op("tanh", "x", "y"));
  SaveProgram(folder / "p.pb", program);
  std::filesystem::rename(folder / "p.pb", folder / "model.bin");
  EXPECT_EQ(ToString(LoadProgram(folder / "model.bin")), ToString(program));
}

TEST(ProgramFile, KeepsTheBitsOfEveryValue) {
  const std::vector<float> odd = {-0.0F, 1e-45F, -INFINITY, 0.1F}, nans = {-NAN, std::nanf("7")};
  const Program program;
  program.Parameter("odd", Tensor::FromVector(odd, {4}));
  program.Parameter("nans", Tensor::FromVector(nans, {2}));
  const Scope scope = Executor(ParseProgram(ToString(program))).scope();
  EXPECT_TRUE(Identical(scope.Get("odd"), Tensor::FromVector(odd, {4})));
  EXPECT_TRUE(Identical(scope.Get("nans"), Tensor::FromVector(nans, {2})));
}

TEST(ProgramFile, RefusesNamesThatAreNotUtf8BothWays) {
  EXPECT_TRUE(Parse("# Gr\xF6\xDF, as Windows-1252 has it\n").Has("x"));
  EXPECT_ERROR(Parse("vars { name: 'gr\xF6\xDF' }"), "is not in UTF-8");
  const TemporaryFolder folder;
  const Program program;
  program.Input("gr\xF6\xDF", {});
  EXPECT_ERROR(SaveProgram(folder / "p.pb", program), "is not in UTF-8");
  WriteFile(folder / "p.pb", "\x1a\x03\x0a\x01\xF6");
  EXPECT_ERROR(LoadProgram(folder / "p.pb"), "is not in UTF-8");
}

TEST(ProgramFile, NamesANewerVersionRatherThanItsNewFields) {
  EXPECT_ERROR(ParseProgram("version: 2 loops { }", "p.txt"),
               "p.txt: the program has format version 2");
  const TemporaryFolder folder;
  WriteFile(folder / "p.pb", "\x08\x03\x78\x01");
  EXPECT_ERROR(LoadProgram(folder / "p.pb"), "p.pb: the program has format version 3");
  WriteFile(folder / "p.pb", "\x08\x01\x78\x01");
  EXPECT_ERROR(LoadProgram(folder / "p.pb"), "p.pb: it is not a binary program");
}

TEST(ProgramFile, GivesLineAndColumnOfASyntaxError) {
  EXPECT_ERROR(Parse("ops {\n  type 'tanh'\n}"), "p.txt:3:8: Expected \":\"");
  EXPECT_ERROR(Parse("ops { typ: 'tanh' }"), "no field named \"typ\"");
}

TEST(ProgramFile, SuggestsTheNearestName) {
  EXPECT_ERROR(Parse(Op("tahn", "x", "y")),
               "op 0 (tahn, made at p.txt:2): there is no operator \"tahn\". Did you mean");
  EXPECT_ERROR(Parse(Op("tanh", "xx", "y")), "no variable \"xx\". Did you mean \"x\"?");
  EXPECT_ERROR(Parse(Op("add", "x", "y", "inputs { parameter: 'y' arguments: 'x' }")),
               "no input slot \"y\". Did you mean \"Y\"?");
  EXPECT_ERROR(Parse(Op("sum", "x", "y", "attrs { name: 'axes' i: 0 }")), "Did you mean \"axis\"?");
}

TEST(ProgramFile, RefusesANameWrittenTwiceAndNamesBothOps) {
  EXPECT_ERROR(
      Parse(Op("tanh", "x", "v") + Op("square", "v", "v")),
      "op 1 (square, made at p.txt:3): it writes \"v\", which op 0 (tanh, made at p.txt:2) "
      "also writes");
  EXPECT_ERROR(Parse("vars { name: 'v' }\n" + Op("square", "v", "v")),
               "it reads \"v\" before op 0");
  EXPECT_ERROR(Parse("vars { name: 'w' init {} }\n" + Op("square", "w", "w")), "add an update");
}

TEST(ProgramFile, RefusesWhatMakesNoSense) {
  EXPECT_ERROR(Parse("version: 2"), "format version 2");
  EXPECT_ERROR(Parse(Op("tanh", "y", "z") + Op("tanh", "x", "y")), "before op 1 writes it");
  EXPECT_ERROR(Parse("vars { name: 'x' }"), "p.txt:2: \"x\" is declared twice");
  EXPECT_ERROR(Parse("vars { name: 'y' shape: [3] }" + Op("tanh", "x", "y")), "but its op gives");
  EXPECT_ERROR(Parse("vars { name: 'w' shape: 3 init { values { floats: [1] } } }"),
               "3 elements, not 1");
  EXPECT_ERROR(Parse("vars { name: 'w' dtype: 9 }"), "9 is not a dtype");
  EXPECT_ERROR(Parse("vars { name: 'w' trainable: true }"), "needs an init");
  EXPECT_ERROR(Parse(Op("sum", "x", "y", "attrs { name: 'axis' i: 0 ints: 1 }")), "more than one");
  EXPECT_ERROR(Parse(Op("tanh", "x", "y", "inputs { parameter: 'X' }")), "given twice");
  EXPECT_ERROR(Parse(Op("tanh", "x", "y' arguments: 'z")), "has 1 variables, but 2 are named");
  EXPECT_ERROR(Parse("updates { state: 'x' value: 'x' }"), "is not state");
  EXPECT_ERROR(LoadProgram("no/such/file"), "no/such/file");
}

}  // namespace
}  // namespace opgrad
