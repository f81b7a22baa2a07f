// The code of docs/files.md.

#include <cstdio>
#include <filesystem>

#include "opgrad/opgrad.h"

namespace opgrad {
namespace {

void Save() {
  Program program;
  Var x = program.Input("x", {-1, 3});
  Minimize(Mean(Square(Linear(x, 1, "fc") - 1)), Adam{});
  SaveTensor("batch.npy", Tensor::Full({2, 3}, 1));

  Scope scope;
  Executor(program, scope).Run({{x, LoadTensor("batch.npy")}});
  SaveProgram("model.pbtxt", program);
  SaveCheckpoint("model.safetensors", scope, {{"note", "one step"}});
  SaveTensors("weights.npz", scope.GetAll("fc."));
}

void Load() {
  Program program = LoadProgram("model.pbtxt");
  Scope scope;
  Metadata metadata = LoadCheckpoint("model.safetensors", program, scope);

  const Tensor weights = LoadTensors("weights.npz").at("fc.w");
  OPGRAD_REQUIRE(Identical(scope.Get("fc.w"), weights) && scope.step() == 1, "the state differs.");
  std::printf("loaded the state after %s\n", metadata.at("note").c_str());
}

void LoadIntoAnotherModel() try {
  Program program;
  Linear(Linear(program.Input("x", {-1, 4}), 1, "fc"), 1, "head");
  LoadCheckpoint("weights.npz", program, Scope());
} catch (const Error& error) {
  std::puts(error.what());
}

}  // namespace
}  // namespace opgrad

int main() try {
  std::filesystem::create_directory("saved");
  std::filesystem::current_path("saved");
  opgrad::Save();
  opgrad::Load();
  opgrad::LoadIntoAnotherModel();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
