#include "opgrad/framework/io/checkpoint.h"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "opgrad/framework/io/file.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/errors.h"
#include "opgrad/tests/framework/io/temporary_folder.h"

namespace opgrad {
namespace {

// Has every kind of state: parameters, running statistics, moments, a count and random masks.
struct Model {
  explicit Model(bool trains = true) {
    const Var x = program.Constant({{1, 2}, {3, 5}, {-1, 4}}, DType::kFloat32);
    loss = Mean(Square(Dropout(BatchNorm(Linear(x, 3, "fc"), "norm"), 0.25) - 1));
    if (trains) Minimize(loss, Adam{.learning_rate = 0.1});
  }

  Scope Train(int steps, const Scope& scope = {}) const {
    Executor executor(program, scope);
    for (int i = 0; i < steps; ++i) executor.Run({}, {loss});
    return scope;
  }

  Program program;
  Var loss;
};

bool Same(const Scope& a, const Scope& b) {
  return a.step() == b.step() && a.Names() == b.Names() &&
         std::ranges::all_of(a.Names(),
                             [&](auto& name) { return Identical(a.Get(name), b.Get(name)); });
}

class Checkpoint : public ::testing::Test {
 protected:
  TemporaryFolder folder_;
  std::string path_ = folder_ / "model.safetensors";
  Model model_;
};

TEST_F(Checkpoint, ResumesWithTheBitsOfAnUnbrokenRun) {
  const Metadata position = {{"batch", "3"}, {"note", "\"größe\"\n"}};
  SaveCheckpoint(path_, model_.Train(3), position);
  const Scope resumed;
  EXPECT_EQ(LoadCheckpoint(path_, model_.program, resumed), position);
  EXPECT_TRUE(Same(model_.Train(4, resumed), model_.Train(7)));
}

TEST_F(Checkpoint, ReachesAnExecutorThatHasAlreadyPlanned) {
  SaveCheckpoint(path_, model_.Train(3));
  Executor executor(model_.program);
  executor.Run({}, {model_.loss});
  LoadCheckpoint(path_, model_.program, executor.scope());
  executor.Run({}, {model_.loss});
  EXPECT_TRUE(Same(executor.scope(), model_.Train(4)));
}

TEST_F(Checkpoint, NamesEveryMismatchAndChangesNothing) {
  TensorsByName tensors = model_.Train(5).GetAll();
  tensors.erase("fc.b");
  tensors.erase("norm.mean");
  tensors["fc.w"] = Tensor::Full({3, 2}, 1);
  tensors["norm.b"] = Tensor::Full({3}, 1, DType::kFloat64);
  tensors["one"] = tensors["two"] = Tensor::Of(1);
  SaveTensors(path_, tensors, {{"opgrad.step", "5"}});
  const Scope scope = model_.Train(1);
  EXPECT_ERROR(LoadCheckpoint(path_, model_.program, scope), R"(does not match the program's state.
  "fc.w" is float32 [3, 2] in the file, but float32 [2, 3] in the program.
  "norm.b" is float64 [3] in the file, but float32 [3] in the program.
  Missing from the file: "fc.b", "norm.mean".
  Extra in the file: "one", "two".)");
  EXPECT_ERROR(LoadCheckpoint(path_, model_.program, scope, {true, true}), "\"fc.w\" is");
  EXPECT_TRUE(Same(scope, model_.Train(1)));
}

TEST_F(Checkpoint, LeavesOutAnOptimizersStateOnlyWhenAsked) {
  const Scope trained = model_.Train(2), scope;
  SaveCheckpoint(path_, trained);
  const Program forward = Model(false).program;
  EXPECT_ERROR(LoadCheckpoint(path_, forward, scope), "Extra in the file");
  LoadCheckpoint(path_, forward, scope, {.allow_extra = true});
  EXPECT_EQ(scope.Names().size(), 6);
  EXPECT_TRUE(Identical(scope.Get("fc.w"), trained.Get("fc.w")));
  forward.Parameter("head", Tensor::Of(1));
  EXPECT_ERROR(LoadCheckpoint(path_, forward, scope, {.allow_extra = true}),
               "Missing from the file: \"head\".");
}

TEST_F(Checkpoint, LoadsPartOfAPlainFileButNeverNothing) {
  for (const std::string& path : {path_, folder_ / "weights.npz"}) {
    const Scope scope = model_.Train(2);
    SaveTensors(path, {{"fc.b", Tensor::Of({7, 8, 9})}});
    LoadCheckpoint(path, model_.program, scope, {.allow_missing = true});
    EXPECT_EQ(ToString(scope.Get("fc.b")), "[7, 8, 9]");
    EXPECT_EQ(scope.step(), 2);
    SaveTensors(path, {{"module.fc.b", Tensor::Of({7, 8, 9})}});
    EXPECT_ERROR(LoadCheckpoint(path, model_.program, scope, {true, true}), "\"module.fc.b\"");
  }
}

TEST_F(Checkpoint, WidensFloatsToTheStatesDType) {
  const Program program;
  program.State("mean", {}, {}, DType::kFloat64);
  SaveTensors(path_, {{"mean", Tensor::Of(0.5)}});
  const Scope scope;
  LoadCheckpoint(path_, program, scope);
  EXPECT_TRUE(Identical(scope.Get("mean"), Tensor::Of(0.5, DType::kFloat64)));
}

TEST_F(Checkpoint, RefusesANewerVersionByName) {
  SaveTensors(path_, {}, {{"opgrad.version", "2"}});
  EXPECT_ERROR(LoadCheckpoint(path_, model_.program, {}), "a checkpoint of version 2");
  SaveTensors(path_, {}, {{"opgrad.step", "-1"}});
  EXPECT_ERROR(LoadCheckpoint(path_, {}, {}), "not a count");
  EXPECT_ERROR(SaveCheckpoint(path_, {}, {{"opgrad.step", "1"}}), "the checkpoint's own");
  EXPECT_ERROR(SaveCheckpoint(folder_ / "model.npz", {}), "is a safetensors file");
}

TEST_F(Checkpoint, KeepsThePreviousOneWhenTheNextDoesNotFit) {
  SaveCheckpoint(path_, model_.Train(1));
  const Scope later = model_.Train(2), loaded;
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small = {std::filesystem::file_size(path_) - 1, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_ERROR(SaveCheckpoint(path_, later), "File too large");
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  LoadCheckpoint(path_, model_.program, loaded);
  EXPECT_TRUE(Same(loaded, model_.Train(1)));
}

}  // namespace
}  // namespace opgrad
