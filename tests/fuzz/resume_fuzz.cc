// What training reads when it resumes: the position and history in its checkpoint, and its log.

#include <fstream>

#include "opgrad/framework/io/file.h"
#include "opgrad/operators/train/history.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/fuzz/fuzz.h"

namespace opgrad::fuzz {
namespace {

constexpr char kKey[] = "opgrad.train";

struct Run {
  Run() {
    Minimize(Mean(Square(Linear(program.Input("x", {-1, 1}), 1))).Named("loss"), Sgd{});
    std::remove(checkpoint.c_str());
  }

  void TrainUpTo(int64_t step) const {
    const Dataset data = {{"x", Tensor::Of({{1}, {2}, {3}, {4}, {5}})}};
    Train(program, scope, "loss", data,
          {.steps = step,
           .batch_size = 2,
           .validation = data,
           .checkpoint = checkpoint,
           .log = log,
           .curve = ScratchPath("curve.svg"),
           .progress = false,
           .executor = {.threads = 1}});
  }

  Program program;
  Scope scope;
  std::string checkpoint = ScratchPath("run.safetensors"), log = ScratchPath("log.jsonl");
};

}  // namespace

// The first line is the checkpoint's entry, and the rest the log.
void Use(std::string_view bytes) {
  const size_t end = std::min(bytes.find('\n'), bytes.size());
  const std::string entry(bytes.substr(0, end));
  const int64_t step = ParseHistory(entry).position.step;
  const Run run;
  SaveCheckpoint(run.checkpoint, Executor(run.program).scope(), {{kKey, entry}});
  std::ofstream(run.log) << bytes.substr(std::min(end + 1, bytes.size()));
  run.TrainUpTo(step + 3);
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const int64_t steps : {0, 3, 7}) {
    const Run run;
    run.TrainUpTo(steps);
    seeds.push_back(LoadMetadata(run.checkpoint).at(kKey) + "\n" + ReadFile(run.log));
  }
  return seeds;
}

}  // namespace opgrad::fuzz
