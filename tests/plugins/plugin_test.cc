#include <sys/wait.h>

#include "opgrad/framework/io/file.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/framework/io/temporary_folder.h"
#include "opgrad/tests/values.h"
#include "opgrad/version.h"

namespace opgrad {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

std::string Plugin(std::string_view name) { return StrCat(PLUGIN_FOLDER, "/lib", name, ".so"); }

TEST(LoadPlugin, GivesItsOperatorsAndThoseItAddsKernelsTo) {
  const std::vector<const OpDef*> ops = LoadPlugin(Plugin("sound"));
  EXPECT_THAT(ops, ElementsAre(&GetOp("doubled"), &GetOp("matmul")));
  EXPECT_EQ(LoadPlugin(Plugin("sound")), ops);
  EXPECT_EQ(GetOp("matmul").samples.back().inputs[0].shape, Shape({1, 7}));

  const Program program;
  const Var x = program.Input("x", {});
  const Var dx = Grad(Apply("doubled", {x}), {x})[0];
  EXPECT_THAT(Executor(program).Run({{x, Tensor::Of(5)}}, {dx})[0], Holds(2));
}

TEST(LoadPlugin, TakesNothingFromALibraryWithADuplicateType) {
  const auto kernels = [] { return KernelsFor(GetOp("gemm"), Backend::kCpu, DType::kFloat32); };
  const auto before = std::pair(RegisteredOps(), kernels());
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_ERROR(LoadPlugin(Plugin("duplicate")), "operator exp (registered at duplicate.cc:");
    EXPECT_ERROR(LoadPlugin(Plugin("duplicate")), "already registered at exponential.cc:");
  }
  EXPECT_EQ(std::pair(RegisteredOps(), kernels()), before);
  EXPECT_NO_THROW(LoadPlugin(Plugin("sound")));
}

TEST(LoadPlugin, ChecksAddedSamples) {
  EXPECT_ERROR(LoadPlugin(Plugin("misspelt_sample")), "names the input \"x\"");
}

TEST(LoadPlugin, RefusesALibraryBuiltForAnotherVersion) {
  const std::string message = "another version of opgrad. Rebuild it against " OPGRAD_VERSION;
  EXPECT_ERROR(LoadPlugin(Plugin("other_headers")), message);
  EXPECT_ERROR(LoadPlugin(Plugin("other_library")), message + ". (It needs libopgrad.so.0.0.)");
}

TEST(LoadPlugin, RefusesAFileThatIsNoLibrary) {
  const TemporaryFolder folder;
  EXPECT_ERROR(LoadPlugin(folder / "missing.so"), "missing.so: there is no such file");
  EXPECT_ERROR(LoadPlugin(folder.path()), "there is no such file");
  for (const std::string& contents : {std::string(), std::string(1000, 'x')}) {
    WriteFile(folder / "text.so", contents);
    EXPECT_ERROR(LoadPlugin(folder / "text.so"), "not a shared library");
  }
}

TEST(LoadPlugin, RefusesALibraryThatIsCutShort) {
  const TemporaryFolder folder;
  for (size_t bytes : {100, 5000}) {
    WriteFile(folder / "part.so", ReadFile(Plugin("sound")).substr(0, bytes));
    EXPECT_ERROR(LoadPlugin(folder / "part.so"), "cut short");
  }
}

TEST(LoadPlugin, RefusesALibraryWithoutOperators) {
  EXPECT_ERROR(LoadPlugin(PLUGIN_FOLDER "/../../libopgrad_testing.so"), "registers no operator");
}

class CommandInAFolder : public ::testing::Test {
 protected:
  // The exit status, and all that was printed.
  std::pair<int, std::string> Opgrad(const std::string& arguments) const {
    const int status = std::system(
        StrCat("cd '", folder_.path(), "' && '" OPGRAD_COMMAND "' ", arguments, " >printed 2>&1")
            .c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, ReadFile(folder_ / "printed")};
  }

  TemporaryFolder folder_;
};

TEST_F(CommandInAFolder, ChecksAPluginNamedWithoutAFolder) {
  WriteFile(folder_ / "copy.so", ReadFile(Plugin("sound")));
  EXPECT_THAT(Opgrad("check --plugin=copy.so"),
              Pair(0, AllOf(HasSubstr("doubled"), HasSubstr("matmul"), Not(HasSubstr("tanh")))));
}

TEST_F(CommandInAFolder, ReportsARefusedPlugin) {
  EXPECT_THAT(Opgrad("check '--plugin=" + Plugin("other_library") + "'"),
              Pair(1, HasSubstr("libother_library.so: it was built for another version")));
}

TEST_F(CommandInAFolder, RunsTextCasesAndGoesOnAfterAFailure) {
  WriteFile(folder_ / "cases.pbtxt", R"(
    cases { name: "wrong" type: "negative" inputs { parameter: "X" floats: 1 }
            outputs { parameter: "Out" floats: 1 } }
    cases { name: "right" type: "tanh" inputs { parameter: "X" shape: 3 } check_grad: true })");
  EXPECT_THAT(
      Opgrad("check --cases=cases.pbtxt"),
      Pair(1, AllOf(HasSubstr("cases.pbtxt:2: negative on"), HasSubstr("1 passed, 1 failed"))));
  EXPECT_THAT(Opgrad("check --cases=cases.pbtxt tanh"), Pair(1, HasSubstr("2 passed, 1 failed")));
  EXPECT_THAT(Opgrad("check --cases="), Pair(1, HasSubstr("names no file")));
}

TEST_F(CommandInAFolder, NewOpNeverOverwrites) {
  EXPECT_THAT(Opgrad("new-op my_op"), Pair(0, HasSubstr("--plugin=build/libmy_op.so")));
  WriteFile(folder_ / "my_op/my_op.cc", "edited");
  EXPECT_THAT(Opgrad("new-op my_op"), Pair(1, HasSubstr("exists")));
  EXPECT_EQ(ReadFile(folder_ / "my_op/my_op.cc"), "edited");
}

TEST_F(CommandInAFolder, NewOpRefusesANameThatWouldNotBuildOrLoad) {
  for (const char* name : {"my-op", "../up", "2x", "''", "tanh", "my_grad", "test"}) {
    EXPECT_THAT(Opgrad(StrCat("new-op ", name)), Pair(1, HasSubstr("name"))) << name;
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 1);
}

}  // namespace
}  // namespace opgrad
