#include <fmt/format.h>

#include <filesystem>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/io/tensor_file.h"
#include "opgrad/operators/train/batches.h"
#include "opgrad/tools/cli/command.h"
#include "opgrad/tools/cli/feed_argument.h"
#include "opgrad/tools/cli/predictions.h"
#include "opgrad/tools/cli/restored.h"

DECLARE_string(checkpoint);
DECLARE_int64(batch_size);
DEFINE_string(fetch, "",
              "The variables to compute. By default, run takes those that nothing reads.");
DEFINE_string(out, "", "A folder to write each result to as NAME.npy, instead of printing it.");
DEFINE_bool(inference, false,
            "Runs dropout, batch norm and the like in test mode. --checkpoint implies it.");

namespace opgrad::cli {
namespace {

Vars Unread(const Program& program) {
  Graph& graph = program.graph();
  std::vector<bool> read(graph.vars.size());
  for (const Update& update : graph.updates) read[update.value] = true;
  for (const OpNode& op : graph.ops) {
    for (VarId id : AllVars(op.inputs)) read[id] = true;
  }
  Vars unread;
  for (const OpNode& op : graph.ops) {
    for (VarId id : AllVars(op.outputs)) {
      if (!read[id] && !graph.vars[id].name.empty()) unread.push_back(graph.Handle(id));
    }
  }
  return unread;
}

// Distinct names give distinct files, all inside the folder.
std::string FileNameFor(std::string_view name) {
  std::string file;
  for (char c : name) {
    file += c == '/' || c == '%' || c == '\0' ? fmt::format("%{:02X}", c) : std::string(1, c);
  }
  return file + ".npy";
}

Vars Results(const Program& program, const std::vector<Feed>& feeds) {
  if (!FLAGS_fetch.empty()) return VarsNamed(program, FLAGS_fetch);
  Vars fed;
  for (const Feed& feed : feeds) fed.push_back(feed.var.var);
  const Vars predictions = FLAGS_checkpoint.empty() ? Vars() : Predictions(program, fed);
  return predictions.empty() ? Unread(program) : predictions;
}

std::vector<Tensor> RunInBatches(Executor& executor, Batches batches, const Vars& fetches) {
  OPGRAD_REQUIRE(FLAGS_batch_size > 0, "--batch_size must be at least 1.");
  std::vector<Tensor> joined;
  for (int64_t begin = 0, end = 0; begin < batches.rows(); begin = end) {
    end = begin + std::min(FLAGS_batch_size, batches.rows() - begin);
    const std::vector<Tensor> parts = executor.Run(batches.Take(begin, end), fetches, Updates({}));
    for (size_t i = 0; i < parts.size(); ++i) {
      Shape shape = parts[i].shape();
      OPGRAD_REQUIRE(shape.rank() > 0 && shape[0] == end - begin, Quoted(fetches[i].name()), " is ",
                     shape, " for ", end - begin, " rows, so its batches cannot be joined.");
      shape[0] = batches.rows();
      if (begin == 0) joined.emplace_back(parts[i].dtype(), shape);
      joined[i].Rows(begin, end).CopyFrom(parts[i]);
    }
  }
  return joined;
}

int RunProgram(const Invocation& invocation) {
  const auto [program, feeds] = LoadProgramAndFeeds(invocation);
  const Vars fetches = Results(program, feeds);
  OPGRAD_REQUIRE(!fetches.empty(), "the program has no result. Name one with --fetch=NAME.");

  const Restored restored = Restore(program);
  Executor executor(restored.program, restored.scope, ExecutorFlags());
  const std::vector<Tensor> results = FlagIsGiven("batch_size")
                                          ? RunInBatches(executor, {program, feeds}, fetches)
                                          : executor.Run(feeds, fetches, Updates({}));
  if (!FLAGS_out.empty()) std::filesystem::create_directories(FLAGS_out);
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string path = std::filesystem::path(FLAGS_out) / FileNameFor(fetches[i].name());
    if (!FLAGS_out.empty()) SaveTensor(path, results[i]);
    fmt::print("{}: {} {}\n", fetches[i].name(), ToString(results[i].type()),
               FLAGS_out.empty() ? "= " + ToString(results[i]) : "in " + path);
  }
  return 0;
}

const CommandRegistration kRun({
    .name = "run",
    .arguments = "PROGRAM [NAME=FILE | NAME='[1, 2]']...",
    .summary = "Runs a program on arrays from files, or on numbers, and applies no update.",
    .example = "opgrad run model.pbtxt x=x.npy --checkpoint=model.safetensors --out=predictions",
    .flags = {"checkpoint", "fetch", "out", "inference", "batch_size", "backend", "threads",
              "check_finite"},
    .run = RunProgram,
});

}  // namespace
}  // namespace opgrad::cli
