#include <fmt/core.h>

#include <filesystem>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/io/tensor_file.h"
#include "opgrad/tools/cli/command.h"
#include "opgrad/tools/cli/feed_argument.h"

DEFINE_string(fetch, "",
              "The variables to compute. By default, run takes those that nothing reads.");
DEFINE_string(out, "", "A folder to write each result to as NAME.npy, instead of printing it.");
DEFINE_bool(inference, false, "Runs dropout, batch norm and the like in test mode.");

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

int RunProgram(const Invocation& invocation) {
  const auto [program, feeds] = LoadProgramAndFeeds(invocation);
  const Vars fetches = FLAGS_fetch.empty() ? Unread(program) : VarsNamed(program, FLAGS_fetch);
  OPGRAD_REQUIRE(!fetches.empty(), "the program has no result. Name one with --fetch=NAME.");

  Executor executor(FLAGS_inference ? program.ForInference() : program, {}, ExecutorFlags());
  const std::vector<Tensor> results = executor.Run(feeds, fetches, Updates({}));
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
    .summary = "Runs a program once on .npy or IDX files, or on numbers, and applies no update.",
    .example = "opgrad run backward.pbtxt x=x.npy y='[[1], [0]]' --fetch=loss,w@GRAD",
    .flags = {"fetch", "out", "inference", "check_finite", "backend", "threads"},
    .run = RunProgram,
});

}  // namespace
}  // namespace opgrad::cli
